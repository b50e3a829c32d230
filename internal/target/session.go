package target

import (
	"cmp"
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
	// ddlTag begins its DDL. It is "" unless a cutover has fenced the server, so that others' DDL must be told from ours.
	ddlTag string
}

// Each writing connection holds a slot, a lock by which the next leader finds it.
const (
	ddlSlot = iota
	writerSlot
	firstLoaderSlot
	// MaxLoaders is how many loaders a leader may have, and how many patchers.
	MaxLoaders = 64
	// MaxEarlyWriters is how many early writers a leader may have.
	MaxEarlyWriters = 16
	buildSlot       = firstLoaderSlot + 2*MaxLoaders
	firstEarlySlot  = buildSlot + 1
	slots           = firstEarlySlot + MaxEarlyWriters
)

// slot is the name of a lock. The token is SQL.
func slot(token string, n int) string {
	return fmt.Sprintf("CONCAT('replicatord ', CONVERT(%s USING ascii), ' %d')", token, n)
}

func (s session) slot(n int) string { return slot(server.String(s.token), n) }

// occupySQL takes a slot. Failing that is harmless: the timeouts end the session too, only later.
func (s session) occupySQL(n int) string { return "DO GET_LOCK(" + s.slot(n) + ", 1)" }

// limit makes the server drop this session, and with it its locks, if we
// freeze. It takes all of them: a client can stop between statements, inside
// one, or while the server sends.
func (s *Store) limit(ctx context.Context, lockWait time.Duration) error {
	return s.Exec(ctx, s.limitSQL(lockWait))
}

func (c Config) limitSQL(lockWait time.Duration) string {
	return fmt.Sprintf("SET wait_timeout=%[1]d, net_read_timeout=%[1]d, net_write_timeout=%[1]d,"+
		" innodb_lock_wait_timeout=%[2]d, lock_wait_timeout=%[2]d", c.LeaseTimeout/time.Second, lockWait/time.Second)
}

// sibling opens another session under the same token.
func (s session) sibling(ctx context.Context, connect connector) (_ session, err error) {
	if s.Store, err = open(ctx, s.Config, connect); err != nil {
		return session{}, err
	}
	if err := s.limit(ctx, s.LeaseTimeout); err != nil {
		s.Close()
		return session{}, at(err)
	}
	return s, nil
}

// failsUnless returns an SQL expression that ends its statement with server.ErrOutOfRange unless a condition is true. The server
// then runs nothing more of the script. A SIGNAL cannot be made to depend on a condition outside a stored program.
func failsUnless(condition string) string { return "~0 + IF(" + condition + ", 0, 1)" }

// enforceFenceSQL fails unless fenceSQL would let this session write.
func (s session) enforceFenceSQL() string {
	return "SELECT " + failsUnless("COUNT(*)=1") + " passed FROM " + s.table(leasesTable) + s.mine() + " AND token=" + server.String(s.token) +
		" AND NOT IS_FREE_LOCK(" + s.member + ")" + fmt.Sprintf(" AND (%t OR NOT paused) LOCK IN SHARE MODE", s.despitePause)
}

// explainFence says why enforceFenceSQL has failed, and ends its transaction.
func (s session) explainFence(ctx context.Context) error {
	verdict, err := server.Value[string](ctx, s.Conn.Conn, s.fenceSQL())
	if err = cmp.Or(err, s.Exec(ctx, "ROLLBACK")); err != nil { // The next leader waits for the share lock.
		return err
	}
	return cmp.Or(s.checkFence(verdict), ErrPaused()) // A pause may have ended since.
}

func (s session) fenceSQL() string {
	return "SELECT CASE WHEN token<>" + server.String(s.token) + " OR IS_FREE_LOCK(" + s.member +
		") THEN 'lost' WHEN paused THEN 'paused' ELSE 'leading' END verdict FROM " + s.table(leasesTable) + s.mine() + " LOCK IN SHARE MODE"
}

func (s session) checkFence(verdict string) error {
	switch {
	case verdict == "leading", verdict == "paused" && s.despitePause:
		return nil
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
