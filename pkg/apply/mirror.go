package apply

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// NewWriter takes over a go-sql-driver session that has multiStatements=true. It turns off autocommit, foreign key
// checks and strict mode, and sets the time zone to UTC. So do not return the session to a pool that is in use.
func NewWriter(ctx context.Context, conn *sql.Conn) (*Writer, error) {
	session, err := server.Adopt(ctx, conn)
	if err != nil {
		return nil, err
	}
	w, err := NewSessionWriter(ctx, session)
	if err != nil {
		return nil, err
	}
	if err := session.Exec(ctx, "SET autocommit=0"); err != nil {
		return nil, err
	}
	return w, nil
}

// mirrors holds the target that Mirror has registered for each source definition.
type mirrors map[*schema.Table]*Target

// route is a Router that refuses a definition without a mirror.
func (m mirrors) route(source *schema.Table) (*Target, error) {
	if target := m[source]; target != nil {
		return target, nil
	}
	return nil, fault.New(fault.TableMissing, fmt.Sprintf("this definition of %s has no mirror", source.Name), "call Mirror first")
}

// Mirror names the table on the target to which Load and Apply write the rows of a source definition. That table
// must be InnoDB, and have the same columns and unique keys.
//
// A mirror's rows are upserted and deleted by key, so replaying a change over a newer row is harmless once the later
// changes follow. Mirror refuses a table for which that does not hold: one without a key, or with a cascading
// foreign key.
func (w *Writer) Mirror(ctx context.Context, source *schema.Table, name schema.Name) error {
	if !source.Keyed() || slices.ContainsFunc(source.ForeignKeys, schema.ForeignKey.Cascades) {
		return fault.New(fault.Unsupported, fmt.Sprintf("%s has no key, or has a cascading foreign key", source.Name), "replicate it with the daemon")
	}
	target, err := schema.Read(ctx, w.conn, name)
	if err != nil {
		return err
	}
	servers := translate.Servers{Source: w.server.Info, Target: w.server.Info}
	if err := servers.CheckMirror(source, target, nil); err != nil {
		return err
	}
	w.mirrors[source] = NewTarget(source, target)
	return nil
}

// Load writes a chunk to the mirror of its table. It replaces any rows that have the same keys.
func (w *Writer) Load(ctx context.Context, chunk *change.Chunk) error {
	target, err := w.mirrors.route(chunk.Table)
	if err != nil {
		return err
	}
	return w.LoadInto(ctx, target, chunk)
}

// Apply writes a batch to the mirrors of its tables. Do not commit after a batch that is Open. Apply refuses a
// Statement, and also the rows of an XA transaction, because its outcome may come later.
func (w *Writer) Apply(ctx context.Context, b *change.Batch) error {
	if b.Statement != nil || b.XA != "" && len(b.Changes) > 0 {
		return fault.New(fault.Unsupported, "the batch holds a statement or an XA transaction", "deal with it before Apply, or replicate with the daemon")
	}
	return w.ApplyTo(ctx, b, w.mirrors.route)
}
