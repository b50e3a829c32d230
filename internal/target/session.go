package target

import (
	"context"
	"fmt"
	"math"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
)

// session is a connection that writes under one leader's token.
type session struct {
	*Store
	token string
}

// limit makes the server drop this session, and with it its locks, if we
// freeze. It takes all of them: a client can stop between statements, inside
// one, or while the server sends.
func (s session) limit(ctx context.Context) error {
	return s.Exec(ctx, fmt.Sprintf("SET wait_timeout=%[1]d, net_read_timeout=%[1]d, net_write_timeout=%[1]d,"+
		" innodb_lock_wait_timeout=%[1]d, lock_wait_timeout=%[1]d", int(math.Ceil(s.LeaseTimeout.Seconds()))))
}

// sibling opens another session under the same token.
func (s session) sibling(ctx context.Context) (session, error) {
	store, err := Open(ctx, s.Config)
	if err != nil {
		return session{}, err
	}
	other := session{Store: store, token: s.token}
	if err := other.limit(ctx); err != nil {
		store.Close()
		return session{}, at(err)
	}
	return other, nil
}

// begin opens a transaction that can commit only while we lead.
func (s session) begin(ctx context.Context) error {
	if err := s.Exec(ctx, "BEGIN"); err != nil {
		return err
	}
	return s.fence(ctx)
}

func (s session) fence(ctx context.Context) error {
	token, err := server.Value[string](ctx, s.Conn.Conn, "SELECT token FROM "+s.table(leasesTable)+s.mine()+" LOCK IN SHARE MODE")
	if err == nil && token != s.token {
		return fault.New(fault.LeaseLost, "another instance has taken the lease", "this one becomes a standby by itself")
	}
	return err
}

// await waits for a named lock for as long as it takes.
func (s session) await(ctx context.Context, lock string) error {
	for {
		if got, err := server.Value[bool](ctx, s.Conn.Conn, "SELECT GET_LOCK("+lock+", 1)"); got || err != nil {
			return err
		}
	}
}
