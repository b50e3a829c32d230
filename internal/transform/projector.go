package transform

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	"github.com/replicatord/replicatord/internal/collation"
	"github.com/replicatord/replicatord/internal/mask"
	"github.com/replicatord/replicatord/pkg/change"
)

// The values of a history's _op column. A marker row has no values, and says that the table was empty at that moment. A refresh
// marker is followed by the copied rows.
const (
	opInsert       = "insert"
	opUpdate       = "update"
	opDelete       = "delete"
	opCopy         = "copy"
	MarkRefresh    = "refresh"
	MarkTruncate   = "truncate"
	MarkDrop       = "drop"
	timeWithMicros = "2006-01-02 15:04:05.000000"
)

// Projector turns source rows into the rows of a destination. It builds them in Arena. It is for one goroutine, and is best kept
// from batch to batch, since it remembers the source's answers.
type Projector struct {
	Arena *change.Arena
	cells [][]byte
	// time caches the formatted time of commit.
	commit  *change.Commit
	time    []byte
	answers collation.Answers
	scratch mask.Scratch
}

// Admits reports whether a source row passes the projection's filter. It is false for nil.
func (w *Projector) Admits(p *Projection, row change.Row) bool {
	if row == nil || p.Filter == nil {
		return row != nil
	}
	w.cells = row.Cells(w.cells)
	return p.Filter.Passes(w.cells, &w.answers)
}

// Filtered returns a change without the images that the filter does not admit, so that an update may become an insert or a
// delete. It returns false if nothing is left.
func (w *Projector) Filtered(p *Projection, c change.Change) (_ change.Change, remains bool) {
	if !w.Admits(p, c.Before) {
		c.Before = nil
	}
	if !w.Admits(p, c.After) {
		c.After = nil
	}
	return c, c.Before != nil || c.After != nil
}

// Masked returns a cell of one of the source's columns as the target holds it. That lasts until the next call.
func (w *Projector) Masked(p *Projection, column int, cell []byte) []byte {
	if masker := p.MaskerOf(column); masker != nil {
		return masker.Apply(cell, &w.answers, &w.scratch)
	}
	return cell
}

// KeyOf returns a source row's values in the projection's KeyColumns, as the target holds them.
func (w *Projector) KeyOf(p *Projection, row change.Row) (key []Value) {
	w.cells = row.Cells(w.cells)
	for _, column := range p.KeyColumns() {
		at := p.Source.Column(column)
		key = append(key, Value{Cell: bytes.Clone(w.Masked(p, at, w.cells[at])), Mask: p.MaskOf(column)})
	}
	return key
}

func (w *Projector) timeOf(commit *change.Commit) []byte {
	if commit != w.commit {
		w.commit, w.time = commit, commit.Time.UTC().AppendFormat(w.time[:0], timeWithMicros)
	}
	return w.time
}

func (w *Projector) start(p *Projection, row change.Row, omitted ...int) change.Row {
	w.cells = row.Cells(w.cells)
	for _, i := range omitted {
		w.cells[i] = nil
	}
	out := w.Arena.Tail()
	for _, i := range p.SourceColumns {
		out = out.Append(w.Masked(p, i, w.cells[i]))
	}
	for _, value := range p.constants {
		out = out.Append([]byte(value))
	}
	return out
}

// Row returns a source row as the projection's Table holds it, whether or not the filter admits it. It returns nil for nil.
func (w *Projector) Row(p *Projection, row change.Row, commit *change.Commit) change.Row {
	return w.rowWithout(p, row, commit, nil)
}

// rowWithout is Row with NULL in some of the source's columns.
func (w *Projector) rowWithout(p *Projection, row change.Row, commit *change.Commit, omitted []int) change.Row {
	if row == nil || !p.reshapes {
		return row
	}
	out := w.start(p, row, omitted...)
	switch p.mapping.Deletes {
	case IgnoreDeletes:
		out = out.Append([]byte{'0'})
	case MarkDeletes:
		out = out.Append([]byte{'0'}).Append(nil)
	case ApplyDeletes:
	}
	return w.finish(p, out, commit)
}

func (w *Projector) finish(p *Projection, out change.Row, commit *change.Commit) change.Row {
	if p.hasTimeColumn {
		out = out.Append(w.timeOf(commit))
	}
	return w.Arena.Keep(out)
}

// Change returns a change to the source table as a change to the projection's Table.
func (w *Projector) Change(p *Projection, c change.Change) change.Change {
	c.Table, c.Before, c.After = p.Table, w.rowWithout(p, c.Before, c.Commit, p.unindexed), w.Row(p, c.After, c.Commit)
	return c
}

// ArchiveChange returns a change to the source table as a change to the projection's archive. A delete becomes an update of the key.
func (w *Projector) ArchiveChange(p *Projection, c change.Change) change.Change {
	deleted := c.Before
	c = w.Change(p, c)
	if c.Table = p.ArchiveTable; c.After == nil {
		out := w.start(p, deleted).Append(strconv.AppendInt(nil, nextArchiveID(), 10))
		if p.mapping.Deletes == MarkDeletes {
			out = out.Append(w.timeOf(c.Commit))
		}
		c.After = w.finish(p, out, c.Commit)
	}
	return c
}

// HistoryRow returns a change to the source table as an insert into the projection's history.
func (w *Projector) HistoryRow(p *Projection, c change.Change) change.Change {
	op, values := opUpdate, c.After
	if c.Before == nil {
		op = opInsert
	} else if c.After == nil {
		op, values = opDelete, c.Before
	}
	out := w.start(p, values)
	if op == opUpdate {
		w.cells = c.Before.Cells(w.cells)
	}
	for _, i := range p.oldColumns {
		if op == opUpdate {
			out = out.Append(w.Masked(p, i, w.cells[i]))
		} else {
			out = out.Append(nil)
		}
	}
	out = out.Append([]byte(op)).Append(w.timeOf(c.Commit)).Append([]byte(c.Commit.ID)).Append(nil)
	return change.Change{Table: p.AppendTable, After: w.Arena.Keep(out)}
}

// BlankUnused returns a source row with NULL in each column that none of the projections includes. It returns nil for nil.
func (w *Projector) BlankUnused(row change.Row, all []*Projection) change.Row {
	if row == nil {
		return nil
	}
	w.cells = row.Cells(w.cells)
	out := w.Arena.Tail()
	for i, cell := range w.cells {
		if !slices.ContainsFunc(all, func(p *Projection) bool { return p.includes(i) }) {
			cell = nil
		}
		out = out.Append(cell)
	}
	return w.Arena.Keep(out)
}

// Screen returns a source row with its masks applied, and with NULL in each column that the projection leaves out. It keeps the
// source's shape, and is for the projection's ForScreenedRows. It returns nil for nil.
func (w *Projector) Screen(p *Projection, row change.Row) change.Row {
	if row == nil {
		return nil
	}
	w.cells = row.Cells(w.cells)
	out := w.Arena.Tail()
	for i, cell := range w.cells {
		if !p.includes(i) {
			cell = nil
		}
		out = out.Append(w.Masked(p, i, cell))
	}
	return w.Arena.Keep(out)
}

// Screens reports whether the projection has a filter or a mask.
func (p *Projection) Screens() bool { return p.Filter != nil || p.maskers != nil }

// ScreeningDigest is the same for two projections of a definition only if Filtered and Screen give the same rows under them.
func (p *Projection) ScreeningDigest(key mask.Key) string {
	settings := []string{p.SourceCondition()}
	for _, c := range p.Source.Columns {
		settings = append(settings, string(p.MaskOf(c.Name)))
	}
	if p.mapping.NeedsKey() {
		settings = append(settings, key.CheckValue())
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", settings))
	return hex.EncodeToString(sum[:8])
}

// ForScreenedRows returns the projection for rows that have been filtered and masked already.
func (p *Projection) ForScreenedRows() *Projection {
	plain := *p
	plain.Filter, plain.maskers, plain.lacksKey = nil, nil, false
	return &plain
}

// CarrySavepoints helps to build one batch from another, change by change. It adds to the new batch the savepoints that come
// before the old batch's change at this index, and returns the remaining ones.
func CarrySavepoints(to *change.Batch, savepoints []change.Savepoint, index int) []change.Savepoint {
	for ; len(savepoints) > 0 && savepoints[0].Before == index; savepoints = savepoints[1:] {
		carried := savepoints[0]
		carried.Before = len(to.Changes)
		to.Savepoints = append(to.Savepoints, carried)
	}
	return savepoints
}
