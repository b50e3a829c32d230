package target

import (
	"context"
	"fmt"
	"time"

	"github.com/replicatord/replicatord/internal/server"
)

// LockSwitch takes the lock without which no step of a switch may change this server. It kills the session that holds it, and
// waits until that session's statement has ended.
func (s *Store) LockSwitch(ctx context.Context) error {
	for seconds := 0; ; seconds = 1 {
		got, err := server.Value[bool](ctx, s.Conn.Conn, fmt.Sprintf("SELECT GET_LOCK(%s, %d)", s.lock(string(SwitchLock)), seconds))
		if got || err != nil {
			return err
		}
		holder, err := server.Value[int64](ctx, s.Conn.Conn, "SELECT IS_USED_LOCK("+s.lock(string(SwitchLock))+")")
		if holder != 0 {
			err = s.Exec(ctx, fmt.Sprintf("KILL %d", holder))
		}
		if err != nil && !server.NoSuchSession(err) {
			return err
		}
	}
}

// NamedLock is one of the locks of GET_LOCK that a cutover uses. The server releases it when its session ends.
type NamedLock string

// The named locks.
const (
	// SwitchLock is held by the session that takes the steps of a switch on this server. See LockSwitch.
	SwitchLock NamedLock = "switch"
	// RequestLock is held by the `cutover` command. The leader gives a switch up if no one holds it.
	RequestLock NamedLock = "switch request"
	// SearchLock is held by the instance that searches the fenced server's binlog.
	SearchLock NamedLock = "fence watch"
)

// TryLock takes a lock without waiting, and reports whether this session holds it now. It never takes one twice, since GET_LOCK
// counts, and one ReleaseLock would then not free it.
func (s *Store) TryLock(ctx context.Context, name NamedLock) (bool, error) {
	lock := s.lock(string(name))
	return server.Value[bool](ctx, s.Conn.Conn, "SELECT IF(IS_USED_LOCK("+lock+")=CONNECTION_ID(), TRUE, GET_LOCK("+lock+", 0))")
}

// ReleaseLock frees a lock that this session holds.
func (s *Store) ReleaseLock(ctx context.Context, name NamedLock) error {
	return s.Exec(ctx, "DO RELEASE_LOCK("+s.lock(string(name))+")")
}

// LockHeld reports whether any session holds a lock.
func (s *Store) LockHeld(ctx context.Context, name NamedLock) (bool, error) {
	return server.Value[bool](ctx, s.Conn.Conn, "SELECT NOT IS_FREE_LOCK("+s.lock(string(name))+")")
}

// LimitIdleTime makes the server drop this session, and with it its locks, if this process freezes.
func (s *Store) LimitIdleTime(ctx context.Context, idle time.Duration) error {
	return s.Exec(ctx, fmt.Sprintf("SET wait_timeout=%d", idle/time.Second))
}
