// Package apply writes rows to a target.
//
// Within a batch only each key's last image counts. Per table it writes one run
// of deletes, then one of upserts, both sorted by key. Only a change that
// sets off a cascade, or must keep the target's own columns, goes by itself.
//
// Invariants:
//  1. The caller holds a transaction open, and rolls it back on any error. A
//     failed LOAD DATA under autocommit would keep a part of its rows.
//  2. Every statement's row count and warning count are checked. The session is
//     not strict, so a warning is how the server says that it changed a value.
//  3. No error holds row content.
package apply

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/jsondoc"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Writer writes on one session.
type Writer struct {
	conn        *sql.Conn
	server      jsondoc.Target
	localInfile bool
	maxPacket   int

	net   net
	sql   []byte
	cells [][]byte
	text  []byte
}

// NewWriter takes over a go-sql-driver session, and pins its settings.
func NewWriter(ctx context.Context, conn *sql.Conn) (*Writer, error) {
	info, err := server.Describe(ctx, conn)
	if err != nil {
		return nil, err
	}
	w := &Writer{conn: conn, server: jsondoc.Target{Info: info}}
	if _, err := conn.ExecContext(ctx, info.SessionSQL()); err != nil {
		return nil, server.Explain(err)
	}
	if !info.MariaDB {
		if w.server.FoldsHours, err = server.Value[bool](ctx, conn, jsondoc.FoldsHoursSQL); err != nil {
			return nil, err
		}
	}
	err = conn.QueryRowContext(ctx, "SELECT @@global.local_infile, @@session.max_allowed_packet").Scan(&w.localInfile, &w.maxPacket)
	return w, server.Explain(err)
}

// Router says where a table's changes go; nil drops them.
type Router func(*schema.Table) (*Target, error)

// Apply writes a batch.
func (w *Writer) Apply(ctx context.Context, b *change.Batch, route Router) error {
	start := 0
	for _, s := range b.Savepoints {
		if err := w.applyRun(ctx, b.Changes[start:s.Before], route); err != nil {
			return err
		}
		// The server compares the names, by the same rules as the source did.
		statement := "SAVEPOINT "
		if s.Rollback {
			statement = "ROLLBACK TO "
		}
		if _, err := w.conn.ExecContext(ctx, statement+server.Ident(s.Name)); err != nil {
			return server.Explain(err)
		}
		start = s.Before
	}
	return w.applyRun(ctx, b.Changes[start:], route)
}

// run is the changes of one table that wait to be collapsed.
type run struct {
	target  *Target
	indexes []uint32
}

func (w *Writer) applyRun(ctx context.Context, changes []change.Change, route Router) error {
	var runs []*run
	byTable := map[*schema.Table]*run{}
	flush := func(chosen func(*run) bool) error {
		for _, r := range runs {
			if len(r.indexes) > 0 && chosen(r) {
				if err := w.writeRun(ctx, r, changes); err != nil {
					return r.target.at(err)
				}
			}
		}
		return nil
	}
	var last *run // of the ordered tables, only this one has changes waiting
	for i := range changes {
		c := &changes[i]
		r := byTable[c.Table]
		if r == nil {
			t, err := route(c.Table)
			if err != nil {
				return err
			}
			r = &run{target: t}
			runs, byTable[c.Table] = append(runs, r), r
		}
		if r.target == nil {
			continue
		}
		cascades := c.Cascades && w.setsOffCascade(r.target, c)
		ordered := r.target.ordered()
		if ordered && last != r {
			if err := flush(func(other *run) bool { return other == last }); err != nil {
				return err
			}
			last = r
		}
		if !cascades && (c.Before == nil || !ordered && (!r.target.inPlace || !r.target.Exact || c.After == nil)) {
			r.indexes = append(r.indexes, uint32(i))
			continue
		}
		// This change depends on the rows as they were just then.
		if err := flush(func(other *run) bool { return other == r || cascades && other.target.Group == r.target.Group }); err != nil {
			return err
		}
		r.target.Cascaded = r.target.Cascaded || cascades
		if err := w.writeOne(ctx, r.target, c, cascades); err != nil {
			return r.target.at(err)
		}
	}
	return flush(func(*run) bool { return true })
}

func (w *Writer) writeRun(ctx context.Context, r *run, changes []change.Change) (err error) {
	t, n := r.target, &w.net
	defer n.release()
	var deleted int
	switch {
	case t.Append || t.ordered(): // only inserts wait
		n.deletes, n.upserts, n.replaced = n.deletes[:0], n.upserts[:0], 0
		for _, i := range r.indexes {
			n.upserts = append(n.upserts, changes[i].After)
		}
	case t.source.Keyed():
		n.collapse(changes, r.indexes, t)
		deleted, err = w.delete(ctx, t, n.deletes)
	default:
		n.cancel(changes, r.indexes)
		deleted, err = w.deleteCopies(ctx, t, n.deletes)
	}
	r.indexes = r.indexes[:0]
	if err == nil {
		err = t.checkDeleted(deleted, len(n.deletes))
	}
	if err != nil {
		return err
	}
	return w.upsertOver(ctx, t, n.upserts, n.replaced)
}

func (t *Target) checkDeleted(deleted, logged int) error {
	// A statement on parent and child logs a child that the cascade has already taken.
	mayMiss := !t.Exact || t.Loose || slices.ContainsFunc(t.source.ForeignKeys, schema.ForeignKey.Cascades)
	if deleted > logged || deleted < logged && !mayMiss {
		return drift(fmt.Sprintf("the source deleted %d rows, and %d match them here", logged, deleted))
	}
	return nil
}

// upsertOver writes rows, of which this many may replace another.
func (w *Writer) upsertOver(ctx context.Context, t *Target, rows []change.Row, replaced int) error {
	evicted, err := w.upsert(ctx, t, rows)
	switch {
	case err != nil || !t.Exact || evicted <= replaced:
		return err
	case t.collides:
		return errCollision(evicted)
	case t.Loose:
		return nil
	}
	return drift(fmt.Sprintf("%d rows here have keys that were free on the source", evicted-replaced))
}

// Load writes a chunk over whatever rows have its keys.
func (w *Writer) Load(ctx context.Context, t *Target, chunk *change.Chunk) error {
	return t.at(w.upsertOver(ctx, t, chunk.Rows, 0))
}

func (t *Target) at(err error) error {
	return fault.About(t.source.Name, fault.At("writing "+t.name.String()+" on the target", err))
}

func drift(what string) error {
	return fault.New(fault.TargetDrift, what,
		"something else wrote to this table, or the source changed it without logging; stop that, then run `replicatord refresh` on the table")
}

func errCollision(rows int) error {
	return fault.New(fault.KeyCollision, fmt.Sprintf("%d keys that differ on the source are equal in the target's collation, or in a unique index of its own", rows),
		"nothing was merged; make the keys differ by more, drop that index, or use a target that has the source's collation")
}
