package server

import (
	"context"
	"database/sql"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/replicatord/replicatord/internal/fault"
)

// SQLMode is every session's sql_mode. It is not strict, because a source can
// hold values that strict mode refuses; writers count warnings instead.
const SQLMode = "NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION"

// Conn is one session. It is never replaced behind the caller's back, so its
// locks and variables last until it fails.
type Conn struct {
	*sql.Conn
	Info Info
	// MaxPacket is the session's max_allowed_packet, which was fixed at its login.
	MaxPacket   int
	pool        *sql.DB
	id          sessionID
	lastOutcome *Outcome
}

// Connect opens a session with pinned settings.
func Connect(ctx context.Context, e Endpoint) (*Conn, error) { return watch(ctx, e, false) }

// ConnectScripted is Connect for a session that takes a Script. It must get no SQL
// that others wrote, such as the source's DDL, since that could hide a second statement.
func ConnectScripted(ctx context.Context, e Endpoint) (*Conn, error) { return watch(ctx, e, true) }

func watch(ctx context.Context, e Endpoint, scripted bool) (*Conn, error) {
	c, socket, err := connect(ctx, e, scripted)
	if err != nil {
		return nil, fault.At(e.String(), Explain(err))
	}
	socket.session.Store(&c.id)
	return c, nil
}

func connect(ctx context.Context, e Endpoint, scripted bool) (*Conn, *watchedConn, error) {
	socket, err := dial(ctx, e)
	if err != nil {
		return nil, nil, err
	}
	session, err := handOver(ctx, socket, e, scripted)
	if err != nil {
		return nil, nil, err
	}
	config := mysql.NewConfig()
	config.DialFunc = func(context.Context, string, string) (net.Conn, error) { return session, nil }
	config.InterpolateParams, config.MultiStatements = true, scripted
	config.MaxAllowedPacket = 0 // the driver asks, and refuses what the server would hang up on
	var hidden hiddenError
	config.Logger = &hidden
	connector, err := mysql.NewConnector(config)
	if err != nil {
		_ = socket.Close()
		return nil, nil, err
	}
	c := &Conn{pool: sql.OpenDB(guardedConnector{connector, session}), lastOutcome: &session.lastOutcome}
	if c.Conn, err = c.pool.Conn(ctx); err != nil {
		_ = c.pool.Close()
		_ = socket.Close() // the driver leaves it open if it has panicked
		if cause := hidden.Load(); cause != nil && errors.Is(err, mysql.ErrInvalidConn) {
			return nil, nil, *cause
		}
		return nil, nil, err
	}
	if err = c.settle(ctx, scripted); err != nil {
		c.Close()
		return nil, nil, err
	}
	return c, socket, nil
}

// Adopt is ConnectScripted for a session that the caller has opened with multiStatements=true, and will close.
func Adopt(ctx context.Context, conn *sql.Conn) (*Conn, error) {
	c := &Conn{Conn: conn}
	return c, Explain(c.settle(ctx, true))
}

func (c *Conn) settle(ctx context.Context, scripted bool) (err error) {
	if c.Info, err = Describe(ctx, c.Conn); err != nil {
		return err
	}
	query := "SELECT CONNECTION_ID(), @@session.max_allowed_packet"
	if c.id = (sessionID{server: c.Info.Identity, since: time.Now()}); scripted {
		query = c.Info.SessionSQL() + "; " + query
	} else if err := c.Exec(ctx, c.Info.SessionSQL()); err != nil {
		return err
	}
	return c.QueryRowContext(ctx, query).Scan(&c.id.number, &c.MaxPacket)
}

// hiddenError keeps what the driver only logs, such as a damaged
// TLS record, which it returns as "invalid connection".
type hiddenError struct{ atomic.Pointer[error] }

func (h *hiddenError) Print(values ...any) {
	for _, v := range values {
		if err, ok := v.(error); ok {
			h.CompareAndSwap(nil, &err)
		}
	}
}

// Close ends the session; the server rolls back and releases its locks.
func (c *Conn) Close() {
	_ = c.Conn.Close()
	_ = c.pool.Close()
}

// Exec runs statements in order and stops at the first that fails.
func (c *Conn) Exec(ctx context.Context, statements ...string) error {
	for _, s := range statements {
		if _, err := c.ExecContext(ctx, s); err != nil {
			return Explain(err)
		}
	}
	return nil
}
