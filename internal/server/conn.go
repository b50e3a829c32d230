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
	Info      Info
	pool      *sql.DB
	id        sessionID
	maxPacket int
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

func connect(ctx context.Context, e Endpoint, scripted bool) (_ *Conn, socket *watchedConn, err error) {
	config := mysql.NewConfig()
	config.Net, config.Addr = e.address()
	config.DialFunc = func(ctx context.Context, _, _ string) (_ net.Conn, err error) {
		if socket, err = dial(ctx, e); err != nil {
			return nil, err
		}
		return socket, nil
	}
	config.User = e.User
	config.AllowFallbackToPlaintext = e.SSLMode == Preferred
	config.InterpolateParams, config.MultiStatements = true, scripted
	config.MaxAllowedPacket = 0 // ask the server, so that an oversized statement fails before it is sent
	var hidden hiddenError
	config.Logger = &hidden
	config.ConnectionAttributes = "program_name:replicatord"
	if config.Passwd, err = e.password(); err != nil {
		return nil, nil, err
	}
	if config.TLS, err = e.tlsConfig(); err != nil {
		return nil, nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, nil, err
	}
	c := &Conn{pool: sql.OpenDB(connector)}
	if c.Conn, err = c.pool.Conn(ctx); err != nil {
		_ = c.pool.Close()
		if cause := hidden.Load(); cause != nil && errors.Is(err, mysql.ErrInvalidConn) {
			return nil, nil, *cause
		}
		return nil, nil, err
	}
	if c.Info, err = Describe(ctx, c.Conn); err == nil {
		err = c.settle(ctx, scripted)
	}
	if err != nil {
		c.Close()
		return nil, nil, err
	}
	return c, socket, nil
}

func (c *Conn) settle(ctx context.Context, scripted bool) error {
	query := "SELECT CONNECTION_ID(), @@session.max_allowed_packet"
	if c.id = (sessionID{server: c.Info.Identity, since: time.Now()}); scripted {
		query = c.Info.SessionSQL() + "; " + query
	} else if err := c.Reset(ctx); err != nil {
		return err
	}
	return c.QueryRowContext(ctx, query).Scan(&c.id.number, &c.maxPacket)
}

// hiddenError keeps what the driver only logs, such as a TLS 1.3 server's
// refusal of our certificate, which it returns as "invalid connection".
type hiddenError struct{ atomic.Pointer[error] }

func (h *hiddenError) Print(values ...any) {
	for _, v := range values {
		if err, ok := v.(error); ok {
			h.CompareAndSwap(nil, &err)
		}
	}
}

// Reset puts the pinned settings back.
func (c *Conn) Reset(ctx context.Context) error {
	return c.Exec(ctx, c.Info.SessionSQL())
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

// Record is one result row, by column name. NULL reads as "".
type Record map[string]string

// Records runs a query with a small result. It suits SHOW statements, whose
// columns differ between versions.
func Records(ctx context.Context, conn *sql.Conn, query string) ([]Record, error) {
	rows, err := conn.QueryContext(ctx, query)
	if err != nil {
		return nil, Explain(err)
	}
	defer rows.Close()
	result, err := collect(rows)
	if err != nil {
		return nil, Explain(err)
	}
	return result.Records(), nil
}

// Rows runs a query that may hold keys. The cells last only until visit returns.
func Rows(ctx context.Context, conn *sql.Conn, query string, visit func([]sql.RawBytes)) error {
	rows, err := conn.QueryContext(ctx, query)
	if err == nil {
		defer rows.Close()
		_, err = scan(rows, visit)
	}
	return ExplainData(err)
}

// scan reads one result set, and returns the names of its columns.
func scan(rows *sql.Rows, visit func([]sql.RawBytes)) ([]string, error) {
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells := make([]sql.RawBytes, len(names))
	pointers := make([]any, len(names))
	for i := range cells {
		pointers[i] = &cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(pointers...); err != nil {
			return nil, err
		}
		visit(cells)
	}
	return names, rows.Err()
}

// Value runs a query for one value. No row and NULL both give the zero value.
func Value[T string | int64 | float64 | bool](ctx context.Context, conn *sql.Conn, query string) (T, error) {
	var v sql.Null[T]
	if err := conn.QueryRowContext(ctx, query).Scan(&v); !errors.Is(err, sql.ErrNoRows) {
		return v.V, Explain(err)
	}
	return v.V, nil
}

// Variables reads global variables. Those that the server lacks are absent.
func Variables(ctx context.Context, conn *sql.Conn, names ...string) (Record, error) {
	records, err := Records(ctx, conn, "SHOW GLOBAL VARIABLES WHERE Variable_name IN ("+List(names, String)+")")
	values := Record{}
	for _, r := range records {
		values[r["Variable_name"]] = r["Value"]
	}
	return values, err
}
