package apply

import (
	"cmp"
	"context"
	"slices"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// A batch with more tables than this is written by writeMany.
const manyTables = 16

// writeMany writes the runs of many tables. Once the target's table cache is full, opening a table costs twice as much
// as writing its rows. So it starts with the tables that were used last, and reads each table's definition while the
// table is still open.
func (s *segment) writeMany(ctx context.Context) error {
	slices.Reverse(s.runs) // new tables were bound in the order of their first changes
	slices.SortStableFunc(s.runs, func(a, b *run) int { return cmp.Compare(s.w.written[b.target.name], s.w.written[a.target.name]) })
	for _, r := range s.runs {
		before := s.w.statements
		if err := s.writeRun(ctx, r); err != nil {
			return err
		}
		if s.w.statements != before {
			s.w.queueDefinition(r.target)
		}
	}
	return nil
}

// queueDefinition has the definition of a table read that has just been written, once in a transaction.
func (w *Writer) queueDefinition(t *Target) {
	if _, asked := w.seen[t.name]; asked {
		return
	}
	w.seen[t.name] = ""
	w.script.Try("SHOW CREATE TABLE "+t.name.SQL(), func(shown server.Result, err error) error {
		if err == nil {
			w.seen[t.name] = ddl.Fingerprint(shown.Text(1))
		}
		return t.at(err)
	})
}

// Seen returns the fingerprint of a table's definition as it was after a write, or "" if it was not read. The write's
// metadata lock keeps the definition unchanged until that write is committed or rolled back.
func (w *Writer) Seen(table schema.Name) string { return w.seen[table] }

// Forget drops the fingerprints that Seen returns. Call it when a transaction ends.
func (w *Writer) Forget() {
	const mostTables = 100_000 // A source may make and drop tables without end.
	clear(w.seen)
	if len(w.written) > mostTables {
		clear(w.written)
	}
}

// rollBack returns to a savepoint, which may free metadata locks.
func (w *Writer) rollBack(savepoint string) {
	w.script.Exec("ROLLBACK TO " + server.Ident(savepoint))
	w.script.Then(func() error { w.Forget(); return nil })
}
