package cascade

import (
	"context"
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/transform/schematest"
	"github.com/replicatord/replicatord/internal/withheld"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// recordingTarget answers each query with the same keys, and notes all that it is sent.
type recordingTarget struct {
	keys            []string
	writes, queries []string
}

func (r *recordingTarget) Write(_ context.Context, statements ...transform.RowStatement) error {
	for _, s := range statements {
		r.writes = append(r.writes, s.SQL)
	}
	return nil
}

func (r *recordingTarget) Select(_ context.Context, query string, _ int, visit func(change.Row)) error {
	r.queries = append(r.queries, query)
	for _, key := range r.keys {
		visit(change.Row(nil).Append([]byte(key)))
	}
	return nil
}

// family is a live child, and its parent, which is not chosen.
type family struct {
	*Repeater
	target        *recordingTarget
	parent, child *schema.Table
}

func newFamily(t *testing.T, keys ...string) family {
	t.Helper()
	const login = `"login" varchar(9) COLLATE utf8mb4_general_ci`
	f := family{target: &recordingTarget{keys: keys}, parent: schematest.Table(login, `PRIMARY KEY ("login")`)}
	f.parent.Name.Table = "users"
	f.child = schematest.Table(login, `CONSTRAINT "up" FOREIGN KEY ("login") REFERENCES "users" ("login") ON DELETE CASCADE`)
	pattern, err := filter.ParsePattern("shop.t", "")
	if err != nil {
		t.Fatal(err)
	}
	tables := &tableset.Set{Rules: &filter.Rules{Tables: []filter.Pattern{pattern}}, Ledger: &withheld.Ledger{}}
	tables.Load(nil, nil)
	record := tables.Unrecorded(f.child.Name)[0]
	record.Do(tablestate.Created{Definition: f.child, Plan: record.Plan})
	tables.Track(record)
	tables.LinkCascades(map[schema.Name]*schema.Table{f.parent.Name: f.parent})
	projection, err := record.Project(f.child)
	if err != nil {
		t.Fatal(err)
	}
	record.Binding = &tableset.Binding{Of: record, Projection: projection, Writer: apply.NewTarget(f.child, f.child)}
	f.Repeater = &Repeater{Graph: tables.Cascades, Target: f.target, Scans: &ScanCache{},
		Destinations: func(context.Context, *schema.Table) ([]*tableset.Binding, error) {
			return []*tableset.Binding{record.Binding}, nil
		}}
	return f
}

// deletes repeats the deletion of a parent in a batch of its own, and reports whether its key has reached the target.
func (f family) deletes(t *testing.T, login string, isWithheld bool) (named bool) {
	t.Helper()
	f.Scans.BeginBatch()
	f.target.writes = nil
	if err := f.Repeat(t.Context(), []*change.Change{{Table: f.parent, Before: change.Row(nil).Append([]byte(login)), Cascades: true}}, isWithheld); err != nil {
		t.Fatal(err)
	}
	sent := strings.Join(slices.Concat(f.target.writes, f.target.queries), "\n")
	return strings.Contains(sent, login) || strings.Contains(strings.ToLower(sent), hex.EncodeToString([]byte(login)))
}

func TestAWithheldKeyIsNamedOnlyIfTheTargetHasIt(t *testing.T) {
	f := newFamily(t, "ADA ")
	if !f.deletes(t, "bob", false) || len(f.target.queries) > 0 {
		t.Errorf("a key that is not withheld has led to %+v", f.target)
	}
	if f.deletes(t, "eve", true) || !f.deletes(t, "ada", true) {
		t.Errorf("got %+v", f.target)
	}
	f.Scans.NoteWritten(&change.Batch{Changes: []change.Change{{Table: f.child, After: change.Row(nil).Append([]byte("Eve"))}}})
	if !f.deletes(t, "eve", true) || len(f.target.queries) != 1 {
		t.Errorf("after a child was written: %+v", f.target)
	}

	f.target.keys = []string{"joe"} // A rollback has brought it back.
	f.Scans.NoteWritten(&change.Batch{Savepoints: []change.Savepoint{{Rollback: true}}})
	if !f.deletes(t, "joe", true) {
		t.Errorf("after a rollback: %+v", f.target)
	}
}
