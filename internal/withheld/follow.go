package withheld

import (
	"maps"
	"slices"

	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// This file follows the source's statements, also those on tables that are not chosen:
// such a table may be renamed into the selection later.

// Create follows a CREATE TABLE that spells out its columns. Twins lists the chosen tables with the same columns.
func (l *Ledger) Create(r filter.Rules, name schema.Name, columns []string, twins func() []schema.Name) {
	t := l.table(r, name)
	if excludedByPattern(r, name) {
		t.Scratch = l.madeWith(columns, twins())
	}
	if original, isCopy := filter.OriginalTable(name); isCopy {
		t = t.receive(l.table(r, original))
	} else if t.Withheld.Table && t.Columns != nil && len(among(columns, without(t.Columns, l.Common))) == 0 {
		// An excluded table once had this name, and the new one is nothing like it.
		t.Withheld.Table, t.Columns = r.Withholding(name).Table, nil
	}
	if r.ExcludesByName(name) {
		t.Columns = columns
	}
	if excludedByPattern(r, name) { // or it would resemble itself, if a start has seen it already
		l.forgetOutline(name)
	}
	if !t.Withheld.Table {
		t.Doubtful = transform.NameSet(among(t.Doubtful, columns), l.knownColumns().doubtful(r, t, columns))
	}
	l.put(r, t)
	l.outlineExcluded(r, name, columns)
}

// CreateLike follows CREATE TABLE … LIKE. The new table is taken to get its model's rows.
func (l *Ledger) CreateLike(r filter.Rules, name, model schema.Name) {
	from := l.table(r, model).movedTo(r, name)
	t := l.table(r, name).receive(from)
	if excludedByPattern(r, name) {
		if t.Scratch = from.Scratch; r.Chooses(model) {
			t.Scratch = Scratch{VersionOf: []schema.Name{model}}
		}
	}
	l.put(r, t)
	l.outlineExcluded(r, name, nil)
}

// Exchange follows a statement by which two tables trade rows.
func (l *Ledger) Exchange(r filter.Rules, a, b schema.Name) {
	first, second := l.table(r, a), l.table(r, b)
	l.put(r, first.receive(second.movedTo(r, a)))
	l.put(r, second.receive(first.movedTo(r, b)))
}

// receive returns the table once it has the data of another.
func (t Table) receive(from Table) Table {
	t.Withheld = t.Withheld.Union(from.Withheld)
	t.Doubtful = transform.NameSet(without(t.Doubtful, from.Copied), without(from.Doubtful, t.Copied))
	t.Copied = transform.NameSet(t.Copied, from.Copied)
	t.Disclosed = transform.NameSet(t.Disclosed, from.Disclosed)
	if from.Columns != nil {
		t.Columns = from.Columns
	}
	return t
}

// Alteration is what an ALTER TABLE does to a table's columns.
type Alteration struct {
	// Before is nil unless the table is being copied.
	Before, Defined []string
	Renamed         map[string]string
}

// Alter follows an ALTER TABLE. It judges the columns that get a name as Create does, and reports whether any is doubtful.
func (l *Ledger) Alter(r filter.Rules, name schema.Name, a Alteration) (doubtful bool) {
	t := l.table(r, name)
	t.Withheld = t.Withheld.Renamed(a.Renamed)
	t.Doubtful = transform.Withholding{Columns: t.Doubtful}.Renamed(a.Renamed).Columns
	named := transform.NameSet(a.Defined, slices.Collect(maps.Values(a.Renamed)))
	after := func(before []string) []string {
		return transform.NameSet(without(before, slices.Collect(maps.Keys(a.Renamed))), named)
	}
	if t.Withheld.Table && t.Columns != nil {
		t.Columns = after(t.Columns)
	}
	if added := without(named, a.Before); len(added) > 0 && !t.Withheld.Table {
		known := l.knownColumns()
		if a.Before == nil { // a resemblance takes all its columns, so that waits for Judge
			known.outlines = nil
		}
		found := among(known.doubtful(r, t, after(a.Before)), added)
		t.Doubtful, doubtful = transform.NameSet(t.Doubtful, found), len(found) > 0
	}
	l.put(r, t)
	if before := l.outlinedColumns(name); before != nil {
		l.outlineExcluded(r, name, after(before))
	}
	return doubtful
}

// TableRename is where a RENAME leaves one table.
type TableRename struct {
	From, To schema.Name
	// Copied is set if the table was being copied.
	Copied bool
}

// Rename follows moves that happen at once.
func (l *Ledger) Rename(r filter.Rules, moves []TableRename) {
	arrivals := make([]Table, len(moves))
	for i, m := range moves {
		moving, place := l.table(r, m.From).movedTo(r, m.To), l.table(r, m.To)
		// Such a table was excluded as the next version of a copied one, and not for what it holds.
		if isToolCopyOf(m.From, m.To) && r.ExcludesByName(m.From) {
			moving.Withheld.Table, moving.Columns = false, nil
		}
		// The target has held this data already, so what was once withheld under the new name does not apply to it.
		if m.Copied || moving.Scratch.WasChosen && excludedByPattern(r, m.From) {
			place.Withheld = transform.Withholding{Columns: without(place.Withheld.Columns, moving.Copied)}.Union(r.Withholding(m.To))
			place.Columns = nil
		}
		if excludedByPattern(r, m.To) {
			place.Scratch = moving.Scratch
		} else if moving.Scratch.Columns != nil && !moving.Withheld.Table {
			place.SwappedIn = moving.Scratch.Columns
		}
		arrivals[i] = place.receive(moving)
	}
	outlined := make([][]string, len(moves))
	for i, m := range moves {
		if excludedByPattern(r, m.From) {
			outlined[i] = l.outlinedColumns(m.From)
		}
		l.forgetScratch(r, m.From)
	}
	for i, t := range arrivals {
		l.put(r, t)
		l.outlineExcluded(r, t.Name, outlined[i])
	}
}

// Drop follows DROP TABLE. It forgets what is withheld only of a tool's copy, whose name is often used once.
func (l *Ledger) Drop(r filter.Rules, name schema.Name) {
	if _, isCopy := filter.OriginalTable(name); isCopy {
		l.remove(name)
	}
	l.forgetScratch(r, name)
}
