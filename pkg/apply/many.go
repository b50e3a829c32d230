package apply

import (
	"cmp"
	"context"
	"slices"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// manyTables is the most that a batch may have and still count as few.
const manyTables = 16

// writeMany writes the runs of many tables. Past the target's table cache, opening a table costs twice what
// its rows do. So it starts with those that were used last, and looks at each while that is still open.
func (s *stretch) writeMany(ctx context.Context) error {
	slices.Reverse(s.runs) // new tables were bound in the order of their first changes
	slices.SortStableFunc(s.runs, func(a, b *run) int { return cmp.Compare(b.target.turn.Load(), a.target.turn.Load()) })
	for _, r := range s.runs {
		before := s.turn
		if err := s.writeRun(ctx, r); err != nil {
			return err
		}
		if t := r.target; s.turn != before && s.seen[t.name] == "" {
			s.script.Try("SHOW CREATE TABLE "+t.name.SQL(), func(shown server.Result, err error) error {
				if err == nil {
					s.seen[t.name] = ddl.Fingerprint(shown.Text(1))
				}
				return t.at(err)
			})
		}
	}
	return nil
}

// Seen returns the fingerprint of a table as it was after a write, or "" if it was not looked at.
// The write's metadata lock keeps it so, for as long as that write stands.
func (w *Writer) Seen(table schema.Name) string { return w.seen[table] }

// Forget drops what was seen. Call it when a transaction begins.
func (w *Writer) Forget() { clear(w.seen) }

// rollBack returns to a savepoint, which may free metadata locks.
func (w *Writer) rollBack(savepoint string) {
	w.script.Exec("ROLLBACK TO " + server.Ident(savepoint))
	w.script.Then(func() error { w.Forget(); return nil })
}
