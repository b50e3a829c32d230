package tableset

import (
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/support/logfield"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// ChecksOff is a value for target.Step.Session. It turns foreign key checks off and, like any session setting, marks the step
// as one that the target may refuse without that being an error.
const ChecksOff = "foreign_key_checks=0"

// SchemaChange is a change of tables that takes effect as a whole: DDL for the target, and the records
// that it leads to. It may have no DDL at all. Package schemachange commits it.
type SchemaChange struct {
	Steps []target.Step
	// Saved are the records that the change stores.
	Saved []*Table
	// Update holds what else commits with it.
	Update target.Update
	// Dropped are the target tables that the steps so far drop.
	Dropped []schema.Name
	// Commit is the source transaction that the change follows, or nil.
	Commit *change.Commit
	// Refusal is set once the change has been committed, if the target refused one of the source's statements.
	Refusal string

	set *Set
	// fallbacks are for the tables that a replayed statement changes.
	fallbacks []fallback
}

type fallback struct {
	table *Table
	was   target.Fallback
}

// NewChange returns an empty change.
func (s *Set) NewChange() *SchemaChange { return &SchemaChange{set: s} }

// Empty reports whether there is nothing to commit.
func (c *SchemaChange) Empty() bool {
	return len(c.Steps)+len(c.Saved)+len(c.Update.Forget)+len(c.Update.Served) == 0 && c.Update.Collations == nil
}

// AddRepeatable adds a statement that is harmless to run twice.
func (c *SchemaChange) AddRepeatable(sql string) { c.Steps = append(c.Steps, target.Step{SQL: sql}) }

// AddOnce adds a statement that changes the watched table's definition or existence. An empty statement is left out.
func (c *SchemaChange) AddOnce(sql string, watch schema.Name) { c.AddOnceUnder("", sql, watch) }

// AddOnceUnder is AddOnce for a statement that needs some settings of its session.
func (c *SchemaChange) AddOnceUnder(session, sql string, watch schema.Name) {
	if sql != "" {
		c.Steps = append(c.Steps, target.Step{SQL: sql, Watch: &watch, Session: session})
	}
}

// AddDrop adds a DROP TABLE.
func (c *SchemaChange) AddDrop(name schema.Name) {
	c.AddRepeatable("DROP TABLE IF EXISTS " + name.SQL())
}

// AddReplayed adds a statement that the target may refuse, in which case these tables are copied again. Call it before their records change.
func (c *SchemaChange) AddReplayed(step target.Step, tables ...*Table) {
	c.Steps = append(c.Steps, step)
	for _, t := range tables {
		if !slices.ContainsFunc(c.fallbacks, func(f fallback) bool { return f.table == t }) {
			c.fallbacks = append(c.fallbacks, fallback{t, target.Fallback{Definition: t.RowDefinition(), Mapping: t.Plan.Mapping, Inactive: t.Plan.Inactive}})
		}
	}
}

// Intent returns the change in the form that is stored while its DDL runs. Its records are the set's own, not copies.
func (c *SchemaChange) Intent() *target.Intent {
	intent := &target.Intent{Steps: c.Steps, Done: c.Update, Ask: c.set.Ask}
	intent.Done.Tables = Records(c.Saved)
	for _, f := range c.fallbacks {
		f.was.Slot = f.table.Slot()
		intent.Fallbacks = append(intent.Fallbacks, f.was)
	}
	return intent
}

// Refused notes that the target has refused a statement, and that the intent has restarted the tables concerned.
func (c *SchemaChange) Refused(why string) {
	c.Refusal = why
	for _, f := range c.fallbacks {
		if c.set.Tracks(f.table) {
			c.set.Log.Warn("a table must be copied again", f.table.LogField(), zap.String("why", why))
			c.set.Track(f.table)
		}
	}
}

// SaveCollations has the change store the source databases' default collations.
func (c *SchemaChange) SaveCollations() { c.Update.Collations = c.set.Collations }

// Save tracks a table under its present name and state, and has the change store its record.
func (c *SchemaChange) Save(t *Table) {
	c.set.Unbind(t)
	c.set.Track(t)
	if !slices.Contains(c.Saved, t) {
		c.Saved = append(c.Saved, t)
	}
}

// Forget removes a table's record. Saving it afterwards stores it under the name that it has then.
func (c *SchemaChange) Forget(t *Table) {
	c.set.Untrack(t)
	c.Saved = slices.DeleteFunc(c.Saved, func(other *Table) bool { return other == t })
	c.Update.Forget = append(c.Update.Forget, t.Slot())
}

// Restart forgets a table's copy, and that of the tables which share its read view. It never waits for `refresh`.
func (c *SchemaChange) Restart(t *Table) { c.restart(t, tablestate.Restarted{}) }

func (c *SchemaChange) restart(t *Table, event tablestate.Restarted) {
	tables := []*Table{t}
	if c.set.View.Has(t) {
		tables = c.set.View.Tables
		c.set.CloseView()
	}
	for _, t := range tables {
		t.Do(event)
		t.Copy.Absent = false
		c.Save(t)
	}
}

// RestartInPlace is Restart for a table that is to be repaired, if its definition can stay.
func (c *SchemaChange) RestartInPlace(t *Table) { c.restart(t, tablestate.Restarted{InPlace: true}) }

// Recopy has a table repaired in place or, if its definition cannot stay, copied again. It first waits for `refresh` if the
// configuration says so. Its rows stay readable meanwhile.
func (c *SchemaChange) Recopy(t *Table, why string) {
	if t.Definition != nil {
		c.set.Log.Warn("a table must be repaired or copied again", t.LogField(), zap.String("why", why))
	}
	c.restart(t, tablestate.Restarted{Ask: c.set.Ask, InPlace: true})
}

// GiveUpRepair has a table that is being repaired copied in full.
func (c *SchemaChange) GiveUpRepair(t *Table, why string) {
	c.set.Log.Warn("a table cannot be repaired in place, and is copied again", t.LogField(), zap.String("why", why))
	c.Restart(t)
	t.Do(tablestate.RepairGivenUp)
}

// RecopyAfterGap is Recopy for a table whose changes cannot be read or trusted until then, so that a history misses them.
func (c *SchemaChange) RecopyAfterGap(t *Table, why string) {
	c.Recopy(t, why)
	t.Do(tablestate.GapMarked)
}

// RecopyAll is RecopyAfterGap for each record of a source table whose rows no longer fit its definition.
func (c *SchemaChange) RecopyAll(name schema.Name, why string) {
	for _, t := range c.set.Of(name) {
		c.RecopyAfterGap(t, why)
	}
}

// DropHelper drops a table's shadow or stage, if it may have one. No copy may be writing to it.
func (c *SchemaChange) DropHelper(t *Table) {
	if t.Plan.Into != tablestate.InPlace {
		c.AddDrop(t.Helper())
		t.Do(tablestate.HelperDropped)
	}
}

// Discard removes a table's record, and what the target has of it unless that is irreplaceable.
func (c *SchemaChange) Discard(t *Table) {
	c.Restart(t)
	c.DropHelper(t)
	if t.Owned() && !t.Irreplaceable() {
		c.AddDrop(t.Target)
		c.Dropped = append(c.Dropped, t.Target)
	}
	c.Forget(t)
}

// Isolate quarantines one record. Its rows stay as they are.
func (c *SchemaChange) Isolate(t *Table, cause *fault.Error) {
	c.RestartInPlace(t)
	c.DropHelper(t)
	t.Do(tablestate.ErrorIsolated{Cause: cause})
}

// Quarantine isolates all records of a table's source, and the tables that a cascade joins to it.
func (c *SchemaChange) Quarantine(t *Table, cause *fault.Error) {
	records := c.set.Of(t.Source)
	for _, member := range slices.Concat(records, c.set.Groups.Of(records[0])) {
		if member.Plan.Quarantine != cause {
			c.Isolate(member, cause)
			c.set.Log.Error("quarantining a table", append(logfield.Fault(cause), zap.Stringer("quarantined", member.Source))...)
		}
	}
}

// Rename is one pair of a RENAME TABLE.
type Rename struct{ From, To schema.Name }

// RenameSQL returns the statement that makes these renames at once.
func RenameSQL(pairs ...Rename) string {
	return "RENAME TABLE " + server.List(pairs, func(r Rename) string { return r.From.SQL() + " TO " + r.To.SQL() })
}

// NetRenames reduces a statement's pairs of old and new name, which run from left to right, to where each table ends up.
func NetRenames(d translate.DDL, pairs []ddl.Ref) (moves []Rename) {
	for pair := range slices.Chunk(pairs, 2) {
		from, to := d.Table(pair[0]), d.Table(pair[1])
		if at := slices.IndexFunc(moves, func(m Rename) bool { return m.To == from }); at >= 0 {
			moves[at].To = to
		} else {
			moves = append(moves, Rename{from, to})
		}
	}
	return slices.DeleteFunc(moves, func(m Rename) bool { return m.From == m.To })
}
