package withheld

import (
	"cmp"
	"maps"
	"slices"

	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// The methods in this file update the ledger for the source's statements. That includes statements on tables that are not
// chosen, since such a table may later be renamed to a chosen name.

// Create follows a CREATE TABLE that spells out its columns. SameColumns lists the chosen tables that have the same columns.
func (l *Ledger) Create(r filter.Rules, name schema.Name, columns []string, sameColumns func() []schema.Name) {
	t := l.table(r, name)
	if excludedByPattern(r, name) {
		t.Scratch = l.madeWith(columns, sameColumns())
	}
	if original, isCopy := filter.OriginalTable(name); isCopy {
		t = t.receive(l.table(r, original))
	} else if t.Withheld.Table && t.Columns != nil && len(among(columns, without(t.Columns, l.Common))) == 0 {
		// An excluded table once had this name, and the new one is nothing like it.
		t.Withheld.Table, t.Columns = r.Withholding(name).Table, nil
	}
	if r.ExcludesByName(name) || t.Withheld.Table && t.Uncertainty == Unlisted {
		t.Columns = columns
	}
	t.Uncertainty = Certain
	if slices.ContainsFunc(l.Unlisted(), func(other schema.Name) bool { return other != name }) {
		t.Uncertainty = MayBeDuplicate
	}
	if excludedByPattern(r, name) { // otherwise it would match its own signature, if a start has already recorded one
		l.signatures().forget(name)
	}
	if !t.Withheld.Table {
		t.Doubtful = transform.NameSet(among(t.Doubtful, columns), l.knownColumns().doubtful(r, t, columns))
	}
	l.put(r, t)
	l.noteExcludedSignature(r, name, columns)
}

// CreateLike follows CREATE TABLE … LIKE. It assumes that the new table will be filled with its model's rows.
func (l *Ledger) CreateLike(r filter.Rules, name, model schema.Name) {
	from := l.moved(r, model, name)
	t := l.table(r, name)
	t.ByTarget = configuredByTarget(r, name) // An earlier table of this name may have had other destinations.
	t = t.receive(from)
	if excludedByPattern(r, name) {
		t.Scratch = from.Scratch
		if r.Chooses(model) {
			t.Scratch = Scratch{VersionOf: []schema.Name{model}}
		}
	}
	l.put(r, t)
	l.noteExcludedSignature(r, name, nil)
}

// Exchange follows a statement by which two tables trade rows.
func (l *Ledger) Exchange(r filter.Rules, a, b schema.Name) {
	first, second := l.table(r, a).receive(l.moved(r, b, a)), l.table(r, b).receive(l.moved(r, a, b))
	l.put(r, first)
	l.put(r, second)
}

// moved returns a table's entry as it applies once its data has moved to another name. Data that leaves an exclusion with a star
// takes its columns along, because the signature under its old name is about to be forgotten.
func (l *Ledger) moved(r filter.Rules, from, to schema.Name) Table {
	t := l.table(r, from).movedTo(r, to)
	if t.Withheld.Table && t.Columns == nil {
		t.Columns = l.signatures().columnsOf(from)
	}
	return t
}

// receive returns the table's entry after the data of another table has moved into it.
func (t Table) receive(from Table) Table {
	t.Withheld, t.ByTarget = t.Withheld.Union(from.Withheld), t.ByTarget.with(from.ByTarget)
	t.Origins, t.Uncertainty = t.Origins.with(from.Origins), max(t.Uncertainty, from.Uncertainty)
	t.Doubtful = transform.NameSet(without(t.Doubtful, from.Copied), without(from.Doubtful, t.Copied))
	t.Copied, t.AllRows = transform.NameSet(t.Copied, from.Copied), from.AllRows
	t.Disclosed = transform.NameSet(t.Disclosed, from.Disclosed)
	if from.Columns != nil {
		t.Columns = from.Columns
	}
	if from.HeldWith != nil {
		t.HeldWith = from.HeldWith
	}
	return t
}

// Alteration is what an ALTER TABLE does to a table's columns.
type Alteration struct {
	// Before is nil unless the table is being copied.
	Before, Defined []string
	Renamed         map[string]string
}

// Alter follows an ALTER TABLE. It checks each new column name as Create does, and reports whether any is doubtful.
func (l *Ledger) Alter(r filter.Rules, name schema.Name, a Alteration) (doubtful bool) {
	t := l.table(r, name)
	t.Origins = t.Origins.renamed(a.Renamed, t.hiddenFromAny)
	t.Withheld = t.Withheld.Renamed(a.Renamed)
	t.ByTarget = t.ByTarget.each(func(w transform.Withholding) transform.Withholding { return w.Renamed(a.Renamed) })
	t.Doubtful = transform.Withholding{Columns: t.Doubtful}.Renamed(a.Renamed).Columns
	named := transform.NameSet(a.Defined, slices.Collect(maps.Values(a.Renamed)))
	after := func(before []string) []string {
		return transform.NameSet(without(before, slices.Collect(maps.Keys(a.Renamed))), named)
	}
	if t.Withheld.Table && t.Columns != nil {
		t.Columns = after(t.Columns)
	} else if len(t.ByTarget) > 0 { // Its new names are withheld nowhere else, so only these columns can reveal a copy of it.
		t.Columns = afterRenames(t.Columns, a.Renamed)
	}
	t.HeldWith = afterRenames(t.HeldWith, a.Renamed)
	if added := without(named, a.Before); len(added) > 0 && !t.Withheld.Table {
		known := l.knownColumns()
		if a.Before == nil { // matching a signature needs all the table's columns, so CheckTable does that later
			known.signatures = nil
		}
		found := among(known.doubtful(r, t, after(a.Before)), added)
		t.Doubtful, doubtful = transform.NameSet(t.Doubtful, found), len(found) > 0
	}
	l.put(r, t)
	if before := l.signatures().columnsOf(name); before != nil {
		l.noteExcludedSignature(r, name, after(before))
	}
	return doubtful
}

func afterRenames(columns []string, renamed map[string]string) (after []string) {
	for _, column := range columns {
		after = append(after, cmp.Or(renamed[column], column))
	}
	return transform.NameSet(after)
}

// TableRename is the old and the new name of one table in a RENAME.
type TableRename struct {
	From, To schema.Name
	// Copied is set if the table was being copied.
	Copied bool
}

// Rename follows renames that take effect at the same moment.
func (l *Ledger) Rename(r filter.Rules, renames []TableRename) {
	arrivals := make([]Table, len(renames))
	for i, m := range renames {
		moving, place := l.moved(r, m.From, m.To), l.table(r, m.To)
		// A tool's copy was excluded because it is the next version of a replicated table, and not because of its data.
		if isToolCopyOf(m.From, m.To) && r.ExcludesByName(m.From) {
			moving.Withheld.Table, moving.Columns = false, nil
		}
		// The target has held this data already, so what was once withheld under the new name does not apply to it.
		if m.Copied || moving.Scratch.WasChosen && excludedByPattern(r, m.From) {
			place.Withheld = place.Withheld.Select(without(place.Withheld.Columns, moving.Copied)).Union(r.Withholding(m.To))
			place.ByTarget, place.Origins = configuredByTarget(r, m.To), place.Origins.without(moving.Copied)
			place.Columns, place.HeldWith = nil, nil
		}
		if excludedByPattern(r, m.To) {
			place.Scratch = moving.Scratch
		} else if moving.Scratch.Columns != nil && !moving.Withheld.Table {
			place.SwappedIn = moving.Scratch.Columns
		}
		place.Uncertainty = Certain
		arrivals[i] = place.receive(moving)
	}
	signatureColumns := make([][]string, len(renames))
	for i, m := range renames {
		if excludedByPattern(r, m.From) {
			signatureColumns[i] = l.signatures().columnsOf(m.From)
		}
		l.vacate(r, m.From)
	}
	for i, t := range arrivals {
		l.put(r, t)
		l.noteExcludedSignature(r, t.Name, signatureColumns[i])
	}
}

// Drop follows DROP TABLE. What is withheld under the name stays, except for the copy that an online schema change tool makes,
// whose name is often used only once.
func (l *Ledger) Drop(r filter.Rules, name schema.Name) {
	if _, isCopy := filter.OriginalTable(name); isCopy {
		l.remove(name)
	}
	l.vacate(r, name)
}
