package replay

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/reach"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// viewPrefix sets apart the names under which a read view's reader stores XA transactions. It is part of the state format.
const viewPrefix = "view "

// XAStore keeps the rows of prepared XA transactions in the state database. It writes in the open transaction.
type XAStore interface {
	StoreXA(ctx context.Context, xid string, part int, b *change.Batch) error
	// StoredXA returns nil after the last part. It leaves out the rows of tables for which definition returns nil.
	StoredXA(ctx context.Context, xid string, part int, definition func(schema.Name) *schema.Table, commit *change.Commit) (*change.Batch, error)
	DiscardXA(ctx context.Context, xid string) error
	DiscardAllXA(ctx context.Context, prefix string) error
	RenameXA(ctx context.Context, xid, name string) error
	PreparedXA(ctx context.Context) ([]string, error)
}

// XA holds the rows of XA transactions back until their outcome is known.
type XA struct {
	Store    XAStore
	Rows     *RowWriter
	Tables   *tableset.Set
	Recovery *Recovery
	Reach    *reach.XA
	// CommitsLate is set for a source that reports an XA COMMIT before readers see its rows.
	CommitsLate bool
	// Commits remembers the commits that have been replayed from such a source.
	Commits RecentCommits

	prepared map[string]*preparedXA
}

// preparedXA is a transaction that the main reader has stored.
type preparedXA struct {
	// at is the end of its XA PREPARE, or nil if an earlier session stored it.
	at     *position.Position
	tables map[schema.Name]bool
	// unfinished is set until its last batch has been stored.
	unfinished bool
	// deferred is set for one without chosen rows, until a checkpoint passes it. Most have ended by then, and cost no write.
	deferred bool
}

func (f *Feed) storedName(xid string) string {
	if f.view != nil {
		return viewPrefix + xid
	}
	return xid
}

func (x *XA) note(xid string) *preparedXA {
	if x.prepared == nil {
		x.prepared = map[string]*preparedXA{}
	}
	if x.prepared[xid] == nil {
		x.prepared[xid] = &preparedXA{tables: map[schema.Name]bool{}}
	}
	return x.prepared[xid]
}

// Load finds the transactions that an earlier session has stored.
func (x *XA) Load(ctx context.Context) error {
	xids, err := x.Store.PreparedXA(ctx)
	for _, xid := range xids {
		if err != nil || strings.HasPrefix(xid, viewPrefix) {
			continue
		}
		p := x.note(xid)
		noteTable := func(name schema.Name) *schema.Table {
			p.tables[sourceOfStored(name)] = true
			return nil
		}
		err = x.eachPart(ctx, xid, noteTable, nil, func(*change.Batch) error { return nil })
	}
	return err
}

// Prepared lists the transactions that wait for their outcome.
func (x *XA) Prepared() []string { return slices.Sorted(maps.Keys(x.prepared)) }

// IsPrepared reports whether a transaction waits for its outcome.
func (x *XA) IsPrepared(xid string) bool { return x.prepared[xid] != nil }

// hasRows reports whether rows are stored for a transaction.
func (x *XA) hasRows(xid string) bool {
	return x.prepared[xid] != nil && len(x.prepared[xid].tables) > 0
}

// MayHaveWritten reports whether a transaction that waits for its outcome can have changed one of these tables. It is true for an unknown one.
func (x *XA) MayHaveWritten(xid string, tables []*tableset.Table) bool {
	p := x.prepared[xid]
	return p == nil || slices.ContainsFunc(tables, func(t *tableset.Table) bool { return p.tables[t.Source] || slices.Contains(t.Plan.MissedXA, xid) })
}

// Invalidate notes that the stored rows of a table do not fit what a statement makes of it.
func (x *XA) Invalidate(t *tableset.Table) {
	for _, xid := range x.Prepared() {
		if x.prepared[xid].tables[t.Source] && !slices.Contains(t.Plan.MissedXA, xid) {
			t.Plan.MissedXA = append(slices.Clip(t.Plan.MissedXA), xid)
		}
	}
}

// Discard forgets one transaction, in the open transaction.
func (x *XA) Discard(ctx context.Context, xid string) error {
	delete(x.prepared, xid)
	return x.Store.DiscardXA(ctx, xid)
}

// DiscardAll forgets every transaction, in the open transaction.
func (x *XA) DiscardAll(ctx context.Context) error {
	clear(x.prepared)
	x.Reach.Forget()
	return x.Store.DiscardAllXA(ctx, "")
}

// DiscardOfViews forgets what the readers of read views have stored, in the open transaction.
func (x *XA) DiscardOfViews(ctx context.Context) error { return x.Store.DiscardAllXA(ctx, viewPrefix) }

// forgetUnfinished follows a rollback of the open transaction.
func (x *XA) forgetUnfinished() {
	maps.DeleteFunc(x.prepared, func(_ string, p *preparedXA) bool { return p.unfinished })
}

// holdsBack reports whether a batch must be stored. An XA transaction that commits in one phase within one batch need not be.
func (f *Feed) holdsBack(b *change.Batch) bool {
	return b.XA != "" && (b.Open || b.Prepared || f.xaPart > 0)
}

// store keeps a batch of an XA transaction. One without chosen rows is stored too, so that its commit is known to be harmless.
func (x *XA) store(ctx context.Context, f *Feed, b *change.Batch) error {
	if f.view == nil && b.Prepared && f.xaPart == 0 && len(b.Changes)+len(b.Savepoints) == 0 {
		p := x.note(b.XA)
		p.at, p.deferred = new(b.End), true
		return nil
	}
	x.Rows.Transaction.noteWrite(b.Open)
	if len(b.Changes) > 0 {
		f.xaCommit = b.Changes[0].Commit
	}
	screened, missing, err := x.screen(ctx, b)
	if err != nil {
		return err
	}
	x.missCascades(f, b.XA, missing)
	if err := x.Store.StoreXA(ctx, f.storedName(b.XA), f.xaPart, screened); err != nil {
		return err
	}
	if f.view == nil {
		p := x.note(b.XA)
		p.at, p.unfinished = new(b.End), b.Open
		for _, c := range b.Changes {
			p.tables[c.Table.Name] = true
		}
	}
	if b.Open {
		f.xaPart++
		return nil
	}
	f.xaPart = 0
	if b.Prepared {
		return nil
	}
	// It has committed in one phase.
	if f.view == nil {
		delete(x.prepared, b.XA)
		for t := range x.Tables.Each {
			if x.forgetMissed(t, b.XA) {
				x.Tables.Doubts.Raise(t, cascadeInXA)
			}
		}
	}
	return x.end(ctx, f, b.XA, ddl.XACommit, f.xaCommit)
}

// StoreDeferred must come before each commit of the checkpoint.
func (x *XA) StoreDeferred(ctx context.Context) error {
	for _, xid := range x.Prepared() {
		if p := x.prepared[xid]; p.deferred {
			if err := x.Store.StoreXA(ctx, xid, 0, &change.Batch{}); err != nil {
				return err
			}
			p.deferred = false
		}
	}
	return nil
}

// missCascades is for tables that will not get the cascades of a batch with its stored rows. A comparison cannot see those before an
// XA COMMIT that is yet to come.
func (x *XA) missCascades(f *Feed, xid string, tables []*tableset.Table) {
	for _, t := range tables {
		switch {
		case f.view != nil && f.view.Has(t):
			x.Tables.Doubts.Raise(t, cascadeInXA)
		case f.view == nil && !slices.Contains(t.Plan.MissedXA, xid):
			t.Plan.MissedXA = append(slices.Clip(t.Plan.MissedXA), xid)
			x.Tables.SaveSoon(t)
		}
	}
}

var cascadeInXA = tableset.RowsInDoubt(doubt.UnknownCascade, "an XA transaction has cascaded from rows that may not be stored on the target")

// forgetMissed reports whether a table has missed rows of a transaction that has now ended.
func (x *XA) forgetMissed(t *tableset.Table, xid string) bool {
	missed := slices.Contains(t.Plan.MissedXA, xid)
	if missed {
		t.Plan.MissedXA = slices.DeleteFunc(slices.Clone(t.Plan.MissedXA), func(other string) bool { return other == xid })
		x.Tables.SaveSoon(t)
	}
	return missed
}

func (x *XA) eachPart(ctx context.Context, name string, definition func(schema.Name) *schema.Table, commit *change.Commit, use func(*change.Batch) error) error {
	for part := 0; ; part++ {
		b, err := x.Store.StoredXA(ctx, name, part, definition, commit)
		if b == nil || err != nil {
			return err
		}
		if err := use(b); err != nil {
			return err
		}
	}
}

// writeStored writes a transaction's stored rows to the tables of a feed.
func (x *XA) writeStored(ctx context.Context, f *Feed, xid string, commit *change.Commit) error {
	x.Rows.screened = map[*schema.Table]*tableset.Table{}
	defer func() { x.Rows.screened = nil }()
	return x.eachPart(ctx, f.storedName(xid), x.storedDefinition, commit, func(b *change.Batch) error {
		if x.hasUnexpectedCascade(b) {
			return x.Recovery.repeatCascades()
		}
		return x.Rows.write(ctx, f, b)
	})
}

// hasUnexpectedCascade does for stored rows, which an earlier process may have read, what the reader's guard does for others.
func (x *XA) hasUnexpectedCascade(b *change.Batch) bool {
	return !x.Tables.Rules.RepeatsCascades() && slices.ContainsFunc(b.Changes, func(c change.Change) bool {
		return c.Cascades && c.Before != nil && !x.Tables.Groups.Links.Filtered[c.Table.Name] && slices.ContainsFunc(x.Tables.Groups.Links.References[c.Table.Name], schema.ForeignKey.Cascades)
	})
}

// end writes a transaction's rows if it has committed, and forgets it.
func (x *XA) end(ctx context.Context, f *Feed, xid string, outcome ddl.Kind, commit *change.Commit) error {
	x.Rows.Transaction.noteWrite(false)
	if outcome == ddl.XACommit {
		if err := x.writeStored(ctx, f, xid, commit); err != nil {
			return err
		}
	}
	return x.Store.DiscardXA(ctx, f.storedName(xid))
}

func isXAOutcome(d translate.DDL) bool { return d.Kind == ddl.XACommit || d.Kind == ddl.XARollback }

// followOutcome follows the main reader's XA COMMIT or XA ROLLBACK, which ends at a position.
func (x *XA) followOutcome(ctx context.Context, c *tableset.SchemaChange, main *Feed, d translate.DDL, end position.Position) error {
	xid, committed := d.Name, d.Kind == ddl.XACommit
	p := x.prepared[xid]
	delete(x.prepared, xid)
	if committed && x.CommitsLate {
		x.Commits.add(xid)
	}
	var lacking []*tableset.Table
	for t := range x.Tables.Each {
		if missed := x.forgetMissed(t, xid); committed && (p == nil || missed) && (t.HasRows() || x.Tables.View.Has(t)) {
			lacking = append(lacking, t)
		}
	}
	if err := x.recoverMissedRows(ctx, c, xid, end, lacking, p != nil); err != nil {
		return err
	}
	x.Reach.End(xid)
	if p == nil || p.deferred {
		return nil
	}
	if committed && x.Tables.Servers.Source.MariaDB {
		x.doubtGeneratedValues(p)
	}
	// A read view lacks a transaction that was prepared before it and commits after it. The
	// view's reader starts after the rows, so they are handed over to that reader.
	view := x.Tables.View
	if view == nil || !committed || view.Position.Passed(end) || p.at != nil && !view.Position.Passed(*p.at) {
		return x.end(ctx, main, xid, d.Kind, d.Logged.Commit)
	}
	x.Rows.Transaction.noteWrite(false)
	if err := x.writeStored(ctx, main, xid, d.Logged.Commit); err != nil {
		return err
	}
	return x.Store.RenameXA(ctx, xid, viewPrefix+xid)
}

// recoverMissedRows is given the tables that have missed a committed transaction. It has those copied again, or put in doubt, that
// the transaction may have written. Stored is set if some of its rows are in the state database.
func (x *XA) recoverMissedRows(ctx context.Context, c *tableset.SchemaChange, xid string, commit position.Position, lacking []*tableset.Table, stored bool) error {
	if len(lacking) == 0 {
		return nil
	}
	written, known, err := x.Reach.Written(ctx, xid, commit)
	if err != nil {
		return err
	}
	for _, t := range lacking {
		switch {
		case !slices.Contains(written, t):
		case known || stored || !t.Live(): // Stored rows may not fit its definition.
			c.Recopy(t, "an XA transaction has committed whose changes to it were not all stored")
		default:
			x.Tables.Doubts.Raise(t, tableset.RowsInDoubt(doubt.XACommit, "an XA transaction has committed whose rows the binlog no longer shows"))
		}
	}
	return nil
}

// doubtGeneratedValues is for MariaDB, which may leave generated columns out of an event. The reader looks such values up on
// the source, but the rows of a prepared transaction are not visible there yet. The stored rows do not say which values were
// missing, so every table that may be affected is put in doubt.
func (x *XA) doubtGeneratedValues(p *preparedXA) {
	for _, name := range slices.SortedFunc(maps.Keys(p.tables), schema.Name.Compare) {
		if definition := x.Tables.DefinitionOf(name); definition != nil && len(binlog.TimeZoneDependentColumns(definition)) > 0 {
			x.Tables.Doubts.RaiseAll(name, guessedValue)
		}
	}
}

// RecentCommits remembers the latest XA COMMITs that replay has passed, until they are known to be visible.
type RecentCommits struct {
	// When recent is full it takes the place of older, so that memory is bounded while no copy asks.
	recent, older map[string]bool
}

func (r *RecentCommits) add(xid string) {
	const generation = 10_000
	if r.recent == nil || len(r.recent) >= generation {
		r.older, r.recent = r.recent, map[string]bool{}
	}
	r.recent[xid] = true
}

// Has reports whether a transaction's commit is among them.
func (r *RecentCommits) Has(xid string) bool { return r.recent[xid] || r.older[xid] }

// Empty reports whether there are none.
func (r *RecentCommits) Empty() bool { return r.recent == nil }
