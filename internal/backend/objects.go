package backend

import (
	"context"
	"database/sql"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objects"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/schema"
)

// objectsConn is a session as package objects takes it.
type objectsConn struct{ *server.Conn }

// OpenForObjects opens a session that takes one statement at a time, and does not queue for long behind DDL.
func OpenForObjects(ctx context.Context, e server.Endpoint) (objects.Conn, error) {
	conn, err := server.Connect(ctx, e)
	if err != nil {
		return nil, err
	}
	if err := conn.Exec(ctx, "SET lock_wait_timeout=5"); err != nil {
		conn.Close()
		return nil, err
	}
	return objectsConn{conn}, nil
}

func (c objectsConn) Info() server.Info { return c.Conn.Info }

func (c objectsConn) Records(ctx context.Context, query string) ([]server.Record, error) {
	return server.Records(ctx, c.Conn.Conn, query)
}

func (c objectsConn) Values(ctx context.Context, query string) (values []string, err error) {
	err = server.Rows(ctx, c.Conn.Conn, query, 1, func(cells []sql.RawBytes) { values = append(values, string(cells[0])) })
	return values, err
}

func (c objectsConn) Parse(ctx context.Context, statement string) error {
	const errSyntax = 1064
	prepared, err := c.PrepareContext(ctx, statement)
	if err == nil {
		err = prepared.Close() //nolint:sqlclosecheck // it is not used
	}
	if err = server.Explain(err); server.Number(err) == errSyntax {
		return err
	}
	return fault.OnlyTransient(err)
}

func (s *sourceConn) OpenForObjects(ctx context.Context) (objects.Conn, error) {
	return OpenForObjects(ctx, s.Endpoint)
}

// HasObject reports whether the account sees a routine, a trigger or an event of this name.
func (s *sourceConn) HasObject(ctx context.Context, name schema.Name) (bool, error) {
	in := func(kind string) string {
		return "EXISTS (SELECT 1 FROM information_schema." + kind + "s WHERE " + kind + "_schema=" + server.String(name.Database) +
			" AND HEX(" + kind + "_name)=HEX(" + server.String(name.Table) + "))"
	}
	found, err := server.Value[bool](ctx, s.Conn.Conn, "SELECT "+in("routine")+" OR "+in("trigger")+" OR "+in("event"))
	return found, fault.At("source", err)
}

// OpenForObjects opens another session on the target.
func (s *Store) OpenForObjects(ctx context.Context) (objects.Conn, error) {
	return OpenForObjects(ctx, s.config.Target)
}

// Objects returns the stored ledger of objects, or nil.
func (s *Store) Objects(ctx context.Context) (*objectstate.Ledger, error) {
	return read(ctx, s, (*target.Store).Objects)
}

func (w *writer) DefineObjects(ctx context.Context, work func(objects.Conn) error) error {
	return w.DefineBriefly(ctx, func(s *target.DDLSession) error { return work(objectsConn{s.Conn}) })
}
