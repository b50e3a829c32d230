package target

import (
	"context"
	"fmt"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
)

// session is a connection that writes under one leader's token.
type session struct {
	*Store
	token string
	// member is the lock that shows the leader's Member to be connected to this server.
	member string
	// despitePause lets it write while the pipeline is paused.
	despitePause bool
}

// Each writing connection holds a slot, a lock by which the next leader finds it.
const (
	definerSlot = iota
	writerSlot
	firstLoaderSlot
	// MaxLoaders is how many loaders a leader may have.
	MaxLoaders = 64
)

func slot(token string, n int) string {
	return server.String(fmt.Sprintf("replicatord %s %d", token, n))
}

// occupy takes a slot. Failing that is harmless: the timeouts end the session too, only later.
func (s session) occupy(ctx context.Context, n int) error {
	return s.Exec(ctx, "DO GET_LOCK("+slot(s.token, n)+", 1)")
}

// limit makes the server drop this session, and with it its locks, if we
// freeze. It takes all of them: a client can stop between statements, inside
// one, or while the server sends.
func (s *Store) limit(ctx context.Context, lockWait time.Duration) error {
	return s.Exec(ctx, fmt.Sprintf("SET wait_timeout=%[1]d, net_read_timeout=%[1]d, net_write_timeout=%[1]d,"+
		" innodb_lock_wait_timeout=%[2]d, lock_wait_timeout=%[2]d", s.LeaseTimeout/time.Second, lockWait/time.Second))
}

// sibling opens another session under the same token.
func (s session) sibling(ctx context.Context) (_ session, err error) {
	if s.Store, err = Open(ctx, s.Config); err != nil {
		return session{}, err
	}
	if err := s.limit(ctx, s.LeaseTimeout); err != nil {
		s.Close()
		return session{}, at(err)
	}
	return s, nil
}

// begin opens a transaction that can commit only while we lead.
func (s session) begin(ctx context.Context) error {
	if err := s.Exec(ctx, "BEGIN"); err != nil {
		return err
	}
	return s.fence(ctx)
}

func (s session) fence(ctx context.Context) error {
	verdict, err := server.Value[string](ctx, s.Conn.Conn, "SELECT CASE WHEN token<>"+server.String(s.token)+" OR IS_FREE_LOCK("+s.member+
		") THEN 'lost' WHEN paused THEN 'paused' ELSE 'leading' END FROM "+s.table(leasesTable)+s.mine()+" LOCK IN SHARE MODE")
	switch {
	case err != nil, verdict == "leading", verdict == "paused" && s.despitePause:
		return err
	case verdict == "paused":
		return ErrPaused()
	}
	return fault.New(fault.LeaseLost, "this instance has lost the lease", "it becomes a standby by itself")
}

func errReplaced() error {
	return fault.New(fault.LeaseLost, "the state on the target was replaced while this instance led", "it goes on from that state by itself")
}

// await waits for a named lock for as long as it takes.
func (s *Store) await(ctx context.Context, lock string) error {
	for {
		if got, err := server.Value[bool](ctx, s.Conn.Conn, "SELECT GET_LOCK("+lock+", 1)"); got || err != nil {
			return err
		}
	}
}
