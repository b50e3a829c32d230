package contract

import (
	"fmt"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/schemachange"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// instance is one instance's connections to the target.
type instance struct {
	member session.Member
	store  session.Store
	writer session.Writer
}

func (c *check) join() *instance {
	servers := c.world.Instance()
	return &instance{member: must(servers.Join(c.Context()))(c), store: must(servers.OpenTarget(c.Context()))(c)}
}

func (i *instance) close() {
	i.store.Close()
	i.member.Close()
}

// lead waits for the lease, which a server frees a moment after its holder has disconnected.
func (c *check) lead(i *instance) *instance {
	equal(c, "a lease that no one holds is given", must(i.member.Acquire(10))(c), "true")
	i.writer = must(i.member.Lead(c.Context(), i.store, map[string]string{}))(c)
	return i
}

func at(offset uint64) target.Update {
	return target.Update{Position: &position.Position{Mode: position.File, File: "binlog.000001", Offset: offset}}
}

func (c *check) define(i *instance, statements ...string) error {
	return i.writer.Define(c.Context(), func(s schemachange.DDLSession) error { return s.Run(c.Context(), statements...) })
}

// exactWriter returns a writer that expects a target table to hold just the source's rows.
func (c *check) exactWriter(i *instance, of *schema.Table) *apply.Target {
	to := apply.NewTarget(of, must(i.store.Definition(c.Context(), of.Name))(c))
	to.Exact = true
	return to
}

func (c *check) apply(i *instance, to *apply.Target, changes ...change.Change) error {
	for n := range changes {
		changes[n].Table = to.Source()
	}
	return i.writer.Apply(c.Context(), &change.Batch{Changes: changes}, func(*schema.Table) (*apply.Target, error) { return to, nil })
}

func (c *check) targetHolds(what, table, want string) {
	c.Helper()
	equal(c, what, must(c.world.TargetRows(table))(c), want)
}

func (c *check) fencedCommits() {
	first, second := c.join(), c.join()
	defer first.close()
	defer second.close()
	equal(c, "a pipeline has no state before its first commit", must(first.store.Load(c.Context(), true))(c) == nil, "true")
	c.lead(first)
	equal(c, "a lease that is held is not given", must(second.member.Acquire(0))(c), "false")
	c.ok(c.define(first, fmt.Sprintf(createParents, c.parents.Name.SQL()), fmt.Sprintf(createChildren, c.children.Name.SQL())))

	to := c.exactWriter(first, c.parents)
	c.ok(c.apply(first, to, change.Change{After: encode(1, 10)}, change.Change{After: encode(2, 20)}))
	c.targetHolds("rows do not show before their commit", "parents", "[]")
	c.ok(first.writer.Commit(c.Context(), at(100), nil, nil))
	c.targetHolds("rows show after their commit", "parents", "[[1 10] [2 20]]")
	c.ok(first.writer.CheckNotReplaced(c.Context()))

	// The first leader loses its lease with a transaction open, and the second takes over.
	c.ok(c.apply(first, to, change.Change{After: encode(3, 30)}))
	first.member.Close()
	c.lead(second)
	equal(c, "a deposed leader cannot commit", fault.IsTransient(first.writer.Commit(c.Context(), at(200), nil, nil)), "true")
	c.fails("a deposed leader's DDL", c.define(first, "DROP TABLE "+c.children.Name.SQL()), fault.LeaseLost)
	chunks, early := first.writer.ChunkWriter(0), first.writer.EarlyWriter(0)
	defer chunks.Close()
	defer early.Close()
	late := &change.Chunk{Table: c.parents, Rows: []change.Row{encode(4, 40)}}
	c.fails("a deposed leader's chunk", chunks.Load(c.Context(), c.parents.Name, to, late, target.Writes{}, func() target.ChunkProgress { return target.ChunkProgress{} }), fault.LeaseLost)
	c.fails("a deposed leader's early rows", c.writeEarly(early, to, encode(5, 50)), fault.LeaseLost)
	c.targetHolds("its rows are gone", "parents", "[[1 10] [2 20]]")
	equal(c, "and so is its position", must(second.store.Load(c.Context(), true))(c).Position, "binlog.000001:100")
}

func (c *check) rowsAndDDL() {
	i := c.lead(c.join())
	defer i.close()
	parents, children := c.exactWriter(i, c.parents), c.exactWriter(i, c.children)
	c.fails("a delete that finds no row", c.apply(i, parents, change.Change{Before: encode(9, 90)}), fault.TargetDrift)
	c.ok(i.writer.Rollback(c.Context()))
	c.fails("an insert that finds a row", c.apply(i, parents, change.Change{After: encode(2, 21)}), fault.TargetDrift)
	c.ok(i.writer.Rollback(c.Context()))

	c.ok(c.apply(i, children, change.Change{After: encode(7, 1)}, change.Change{After: encode(8, 2)}))
	parents.Children, parents.Group = c.children.ForeignKeys, 1
	c.ok(c.apply(i, parents, change.Change{Before: encode(1, 10), Cascades: true}))
	c.ok(i.writer.StoreXA(c.Context(), "x", 0, &change.Batch{Changes: []change.Change{{Table: c.parents, After: encode(4, 40)}}}))
	c.ok(i.writer.Commit(c.Context(), at(300), &target.Intent{Steps: []target.Step{{SQL: "next"}}}, nil))
	c.targetHolds("the target repeats a cascade", "children", "[[8 2]]")
	equal(c, "an intent is stored", must(i.store.Load(c.Context(), true))(c).Intent.Steps[0].SQL, "next")
	stored := must(i.writer.StoredXA(c.Context(), "x", 0, func(schema.Name) *schema.Table { return c.parents }, nil))(c)
	equal(c, "an XA transaction is stored", fmt.Sprint(must(i.writer.PreparedXA(c.Context()))(c), text(stored.Changes[0].After)), "[x](4 40)")

	before := must(i.store.Fingerprints(c.Context(), c.parents.Name))(c)
	alter := "ALTER TABLE " + c.parents.Name.SQL() + " ADD COLUMN added int DEFAULT NULL"
	c.ok(c.define(i, alter))
	c.ok(i.writer.Rollback(c.Context()))
	equal(c, "DDL commits by itself, and changes the fingerprint", must(i.store.Fingerprints(c.Context(), c.parents.Name))(c)[0] != before[0], "true")
	c.fails("the same DDL again", c.define(i, alter), fault.ServerError)
	c.ok(c.define(i, "ALTER TABLE "+c.parents.Name.SQL()+" DROP COLUMN added", "RENAME TABLE "+c.parents.Name.SQL()+" TO "+c.name("elders").SQL()))
	equal(c, "a foreign key follows its parent's new name", must(i.store.Definition(c.Context(), c.children.Name))(c).ForeignKeys[0].Parent.Table, "elders")
	c.ok(c.define(i, "RENAME TABLE "+c.name("elders").SQL()+" TO "+c.parents.Name.SQL()))
}

func (c *check) chunks() {
	i := c.lead(c.join())
	defer i.close()
	record := tablestate.Table{Source: c.parents.Name, Target: c.parents.Name}
	record = must(record.Apply(tablestate.CopyPlanned{Definition: c.parents, Plan: tablestate.Plan{Ownership: tablestate.Owned}}))(c)
	c.ok(i.writer.Commit(c.Context(), target.Update{Tables: []*tablestate.Table{&record}}, nil, nil))
	writer := i.writer.ChunkWriter(0)
	defer writer.Close()
	to := apply.NewTarget(c.parents, must(i.store.Definition(c.Context(), c.parents.Name))(c))
	load := func(progress target.ChunkProgress, rows ...change.Row) string {
		c.ok(writer.Load(c.Context(), record.Slot(), to, &change.Chunk{Table: c.parents, Rows: rows}, target.Writes{}, func() target.ChunkProgress { return progress }))
		state := must(i.store.Load(c.Context(), true))(c)
		t := state.Tables[0]
		return fmt.Sprint(t.State(), " ", t.Progress.Rows, " ", text(t.Progress.Cursor), " ", state.Intent == nil)
	}
	equal(c, "a chunk commits with its progress", load(target.ChunkProgress{Cursor: encode(3)}, encode(2, 22), encode(3, 33)), "copying 2 (3) true")
	equal(c, "a chunk that is early leaves the cursor", load(target.ChunkProgress{}, encode(9, 99)), "copying 3 (3) true")
	equal(c, "the last chunk ends the copy", load(target.ChunkProgress{Cursor: encode(9), Final: true}, encode(5, 55)), "catching_up 4 (9) true")
	c.targetHolds("a chunk replaces the rows with its keys", "parents", "[[2 22] [3 33] [5 55] [9 99]]")
}

func (c *check) writeEarly(writer replay.EarlyWriter, to *apply.Target, inserted change.Row) error {
	b := &change.Batch{Changes: []change.Change{{Table: to.Source(), After: inserted}}}
	return writer.Write(c.Context(), b, func(*schema.Table) (*apply.Target, error) { return to, nil })
}

func (c *check) earlyWrites() {
	i := c.lead(c.join())
	defer i.close()
	to, writer := c.exactWriter(i, c.parents), i.writer.EarlyWriter(0)
	defer writer.Close()
	c.ok(c.writeEarly(writer, to, encode(6, 66)))
	writer.Close()
	c.ok(c.writeEarly(writer, to, encode(7, 77)))
	c.ok(c.apply(i, to, change.Change{Before: encode(9, 99)}))
	equal(c, "a leader with an open transaction takes no other over", writer.HandOver(), "false")
	c.ok(i.writer.Commit(c.Context(), at(400), nil, nil))
	c.targetHolds("early rows do not commit with an earlier batch", "parents", "[[2 22] [3 33] [5 55]]")
	equal(c, "a leader without one does", writer.HandOver(), "true")
	c.ok(c.apply(i, to, change.Change{After: encode(9, 90)}))
	c.ok(i.writer.Commit(c.Context(), at(500), nil, nil))
	c.targetHolds("they commit in their turn, unless their writer was closed", "parents", "[[2 22] [3 33] [5 55] [7 77] [9 90]]")
}

func (c *check) restoredTarget() {
	i := c.lead(c.join())
	defer i.close()
	c.ok(c.world.RestoreOlderState())
	c.fails("DDL after a restore", c.define(i, "DROP TABLE "+c.children.Name.SQL()), fault.LeaseLost)
	c.fails("the check for a restore", i.writer.CheckNotReplaced(c.Context()), fault.LeaseLost)
	c.fails("a commit after a restore", i.writer.Commit(c.Context(), at(400), nil, nil), fault.LeaseLost)
}
