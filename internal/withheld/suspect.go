package withheld

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// knownColumns recognizes withheld data by the names of its columns. Nothing else shows where the data came from after CREATE
// TABLE … SELECT, or after a dump is restored under another name.
type knownColumns struct {
	// excluded holds the names under exclude_columns, and unlisted holds those that a list under columns leaves out.
	excluded, unlisted map[string]bool
	signatures         []Signature
	// common holds the names that chosen tables replicate too. Like the unlisted ones, they count only in a table that matches a
	// signature.
	common []string
}

func (l *Ledger) knownColumns() knownColumns {
	k := knownColumns{excluded: map[string]bool{}, unlisted: map[string]bool{}, signatures: slices.Clone(l.Signatures), common: l.Common}
	for _, rule := range l.Rules {
		note(k.excluded, rule.Withheld.Columns)
	}
	held := map[string]bool{} // Thousands of shards with the same columns may be held back, and one signature stands for all.
	for _, t := range l.Tables {
		if t.Withheld.Only == nil {
			note(k.excluded, t.Withheld.Columns)
		} else {
			note(k.unlisted, t.Withheld.Columns)
		}
		if o, found := signatureOf(t.Name, t.Columns, t.Withheld, t.ByTarget); found {
			k.signatures = append(k.signatures, o)
		}
		if o, found := signatureOf(t.Name, t.HeldWith, transform.Withholding{Columns: t.Doubtful}.Union(t.Withheld), t.ByTarget); found {
			if key := fmt.Sprintf("%q", [][]string{o.Columns, o.Withheld, o.Partly}); !held[key] {
				held[key], k.signatures = true, append(k.signatures, o)
			}
		}
	}
	return k
}

func note(set map[string]bool, columns []string) {
	for _, column := range columns {
		set[column] = true
	}
}

func (k knownColumns) withheldSomewhere(column string) bool {
	return k.excluded[column] || k.unlisted[column]
}

// identifying returns the names that point at withheld data, unless they are common.
func (k knownColumns) identifying() map[string]bool {
	names := maps.Clone(k.excluded)
	for _, o := range k.signatures {
		if o.Withheld == nil {
			note(names, o.Columns)
		}
	}
	return names
}

// doubtful returns the columns by which a table looks like a copy of withheld data.
func (k knownColumns) doubtful(r filter.Rules, t Table, columns []string) []string {
	found := selectNames(columns, func(column string) bool { return k.excluded[column] && !slices.Contains(k.common, column) })
	signatures := t.relevantSignatures(k.signatures)
	for _, o := range signatures {
		if !o.resembledBy(columns) {
			continue
		}
		if withheldAmong := o.withheldAmong(columns); o.Withheld != nil {
			found = append(found, withheldAmong...)
		} else if rare := without(withheldAmong, k.common); len(distinctive(rare)) > 0 || len(withheldAmong) == len(o.Columns) {
			found = append(found, rare...)
		}
	}
	return t.exposed(r, transform.NameSet(found, backedUp(r, signatures, t.Name, columns)))
}

// relevantSignatures drops the partly withheld columns that the table's ByTarget already covers, so that a table with a full copy
// and a redacted one is not taken for a copy of itself.
func (t Table) relevantSignatures(signatures []Signature) (relevant []Signature) {
	if len(t.ByTarget) == 0 {
		return signatures
	}
	for _, o := range signatures {
		if o.Partly != nil {
			if o.Withheld = without(o.Withheld, selectNames(o.Partly, t.hiddenFromAny)); o.Withheld == nil {
				continue
			}
		}
		relevant = append(relevant, o)
	}
	return relevant
}

// backedUp returns the columns that would hold withheld data, if a table looks like a backup of one with these signatures.
func backedUp(r filter.Rules, signatures []Signature, name schema.Name, columns []string) (found []string) {
	for _, o := range signatures {
		if o.backedUpBy(r, name, columns) {
			found = transform.NameSet(found, o.withheldAmong(columns))
		}
	}
	return found
}

// NewlyWithheld returns the signature of the data that a record has copied and a configuration now withholds, if there is any.
func NewlyWithheld(r filter.Rules, record Record, columns []string) []Signature {
	w := transform.Withholding{Table: r.Excludes(record.Source)}
	configured := r.Withholding(record.Source).Union(configuredByTarget(r, record.Source).union())
	w.Columns = selectNames(selectNames(columns, configured.Hides), func(column string) bool { return !record.Mapping.Withholds(column) })
	if o, found := signatureOf(record.Source, columns, w, nil); found {
		return []Signature{o}
	}
	return nil
}

// SuspectBackup returns the columns by which a replicated table looks like a backup of newly withheld data. They no longer
// count as the table's own, so CheckTable holds it back.
func (l *Ledger) SuspectBackup(r filter.Rules, name schema.Name, columns []string, newly []Signature) []string {
	t := l.table(r, name)
	found := without(backedUp(r, newly, name, columns), t.Disclosed)
	if len(found) == 0 {
		return nil
	}
	t.Copied = without(t.Copied, found)
	found = t.exposed(r, found)
	t.Doubtful = transform.NameSet(t.Doubtful, found)
	l.put(r, t)
	return found
}

// ReplacementColumns returns the columns that stand where withheld ones stood, in a table that still has the same types in the
// same order. A table looks like that after a withheld column has been given the name of another column.
func ReplacementColumns(before, now *schema.Table, withheld func(column string) bool) (columns []string) {
	if !slices.EqualFunc(before.Columns, now.Columns, func(a, b schema.Column) bool { return a.Type == b.Type }) {
		return nil
	}
	for i, c := range now.Columns {
		if withheld(before.Columns[i].Name) && !withheld(c.Name) && before.Column(c.Name) >= 0 {
			columns = append(columns, c.Name)
		}
	}
	return transform.NameSet(columns)
}

// exposed returns the columns that would be copied although nothing shows them to be the table's own.
func (t Table) exposed(r filter.Rules, columns []string) []string {
	listed := r.Withholding(t.Name).Only
	return selectNames(columns, func(column string) bool {
		return !t.Withheld.Hides(column) && !slices.Contains(t.Copied, column) && !slices.Contains(listed, column)
	})
}

// renamedUnseen returns the new columns of a table that has lost a withheld column, since one of them may be that column under
// a new name.
func (t Table) renamedUnseen(r filter.Rules, before, columns []string) []string {
	lost, gained := without(before, columns), without(columns, before)
	unexplained := func(byTarget transform.Withholding) bool {
		w := t.Withheld.Union(byTarget)
		return w.Only == nil && len(among(lost, w.Columns)) > len(among(gained, w.Columns)) // a list lets no unknown name through
	}
	if !unexplained(transform.Withholding{}) && !slices.ContainsFunc(slices.Collect(maps.Values(t.ByTarget)), unexplained) {
		return nil
	}
	return t.exposed(r, gained)
}

// Candidate is a table whose copy is about to be planned.
type Candidate struct {
	Name    schema.Name
	Columns []string
	// Previous are the columns that it had when it was last live; nil if it never was.
	Previous []string
	// Replacements are the columns that stand where a withheld one did, with no statement to explain it.
	Replacements []string
	// First is set if the pipeline's first start chose the table. Its columns then count as its own, unless it looks like a backup.
	First bool
}

// MayHoldWithheldData reports whether a table that was just created may hold withheld data. It must then take no rows from the
// binlog before its copy is planned. Columns is nil after CREATE TABLE … LIKE, where the model's entry decides.
func (l *Ledger) MayHoldWithheldData(r filter.Rules, name schema.Name, columns []string) bool {
	if l.Empty() {
		return false
	}
	if columns == nil {
		t := l.table(r, name)
		return t.Withheld.Table || t.lacksFilter(r) || len(t.Doubtful) > 0 || t.Uncertainty != Certain
	}
	return l.CheckTable(r, Candidate{Name: name, Columns: columns}) != nil
}

// CheckTable returns the error with which a table is held back, or nil if it may be copied.
func (l *Ledger) CheckTable(r filter.Rules, c Candidate) *fault.Error {
	if l.Empty() {
		return nil
	}
	t := l.table(r, c.Name)
	if t.Withheld.Table {
		if t.Columns == nil { // Otherwise those are the ones by which a copy is recognized.
			t.HeldWith = c.Columns
			l.put(r, t)
		}
		return heldBack(c.Name, "it has the data of an excluded table", fmt.Sprintf("add %s to exclude", filter.Only(c.Name)))
	}
	before := t.Columns
	if before == nil {
		before = c.Previous
	}
	if before == nil { // Its first copy is not planned yet, so its only known columns are those that the first start saw.
		before = l.signatures().columnsOf(c.Name)
	}
	t.Doubtful = transform.NameSet(t.Doubtful, t.renamedUnseen(r, before, c.Columns))
	if t.Uncertainty == MayBeDuplicate {
		t.Doubtful, t.Uncertainty = transform.NameSet(t.Doubtful, t.exposed(r, c.Columns)), Certain
	}
	known := l.knownColumns()
	found := known.doubtful(r, t, c.Columns)
	if c.First {
		found = t.exposed(r, backedUp(r, t.relevantSignatures(known.signatures), c.Name, c.Columns))
	}
	t.Doubtful = transform.NameSet(t.Doubtful, without(found, c.Previous))
	displacing := without(c.Replacements, t.Disclosed)
	t.Doubtful = transform.NameSet(t.Doubtful, t.exposed(r, displacing))
	t.Withheld.Columns = transform.NameSet(t.Withheld.Columns, among(displacing, r.Withholding(c.Name).Only))
	t.Withheld.Rows = t.Withheld.Rows || !t.AllRows && l.resemblesFiltered(r, c)
	cause := t.causeToHoldBack(r, c.Columns)
	if t.HeldWith = nil; cause != nil {
		t.HeldWith = c.Columns
	}
	l.put(r, t)
	return cause
}

func (t Table) causeToHoldBack(r filter.Rules, columns []string) *fault.Error {
	if t.lacksFilter(r) {
		return heldBack(t.Name, "it may have the rows of a filtered table", fmt.Sprintf("give %s an entry with where, or add it to exclude", filter.Only(t.Name)))
	}
	for _, d := range r.Destinations(t.Name) {
		if listed := selectNames(among(among(columns, d.Columns), t.leftOutOf(d).Omitted()), d.Includes); len(listed) > 0 {
			return heldBack(t.Name, "withheld data now has a name that is listed under columns: "+strings.Join(listed, ", "), "take that name out of columns")
		}
	}
	if doubtful := t.exposed(r, among(columns, t.Doubtful)); len(doubtful) > 0 {
		names := strings.Join(doubtful, ", ")
		withhold := fmt.Sprintf("give %s an entry with exclude_columns: [%s], or add it to exclude", filter.Only(t.Name), names)
		if len(r.Destinations(t.Name)) > 1 {
			withhold = fmt.Sprintf("put %s under exclude_columns in every entry for %s (if one is to take them, in the others, and then disclose), or add it to exclude", names, filter.Only(t.Name))
		}
		return heldBack(t.Name, "these columns may hold withheld data: "+names, withhold)
	}
	return nil
}

func heldBack(name schema.Name, why, withhold string) *fault.Error {
	f := fault.New(fault.TableHeldBack, fmt.Sprintf("%s is held back: %s", name, why),
		fmt.Sprintf("%s, and reload; or, if it may be copied as it is, run %s", withhold, discloseCommand(name)))
	f.Table = name.String()
	return f
}

func discloseCommand(name schema.Name) string {
	text := filter.Only(name).String()
	if strings.Contains(name.String(), "*") { // a rule's example, whose stars are the pattern's
		text = name.String()
	}
	if strings.ContainsAny(text, "*` $") {
		text = "'" + text + "'"
	}
	return "`replicatord disclose " + text + "`"
}
