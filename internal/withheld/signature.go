package withheld

import (
	"regexp"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Signature holds the column names of a table with withheld data, by which a copy of that table is recognized. Tables with the
// same columns share one signature, which keeps the ledger small where a pattern matches thousands.
type Signature struct {
	Name    schema.Name `json:"name"`
	Columns []string    `json:"columns"`
	// Withheld is nil if the whole table is withheld.
	Withheld []string `json:"withheld,omitempty"`
	// Partly lists those of Withheld that some destination takes.
	Partly []string `json:"partly,omitempty"`
	// Shared is set once the signature has stood for other tables besides Name.
	Shared bool `json:"shared,omitempty"`
}

var (
	// Unrelated tables often have these columns, so they alone do not show that one table is a copy of another.
	conventionalColumn = regexp.MustCompile(`^(id|uuid|name|title|type|status|version|(date_)?(created|updated|modified|deleted)(_?(at|on|by|date|time))?|.+_(id|at))$`)
	backupName         = regexp.MustCompile(`(^|[^a-z])(bak|bk|bkp|backup|copy|old|orig|dump|snapshot)($|[^a-z])`)
	digits             = regexp.MustCompile(`\d+`)
)

// distinctive returns the columns that are not conventional ones.
func distinctive(columns []string) []string {
	return selectNames(columns, func(column string) bool { return !conventionalColumn.MatchString(column) })
}

// mostlyOverlap reports whether two lists have three quarters of the longer one in common.
func mostlyOverlap(a, b []string) bool { return 4*len(among(a, b)) >= 3*max(len(a), len(b)) }

// withheldAmong returns those of the columns that the signature's table withholds.
func (o Signature) withheldAmong(columns []string) []string {
	if o.Withheld == nil {
		return among(columns, o.Columns)
	}
	return among(columns, o.Withheld)
}

// hasLostWithheld reports whether the signature's table lacks a withheld column, now that it has these.
func (o Signature) hasLostWithheld(present []string) bool {
	return len(o.withheldAmong(without(o.Columns, present))) > 0
}

// resembledBy reports whether a table with these columns could be a full or partial copy of the signature's table.
func (o Signature) resembledBy(columns []string) bool {
	shared := len(among(columns, o.Columns))
	hasAll, hasNoOthers := shared == len(o.Columns), shared == len(columns) && shared > 1
	if shared == 0 || len(distinctive(o.withheldAmong(columns))) == 0 {
		return hasAll && mostlyOverlap(columns, o.Columns)
	}
	return hasAll || hasNoOthers || mostlyOverlap(distinctive(columns), distinctive(o.Columns)) && mostlyOverlap(columns, o.Columns)
}

// backedUpBy reports whether a table looks like a backup of the signature's table. It asks for more evidence than resembledBy,
// since it is also applied to tables that existed before anything was withheld.
func (o Signature) backedUpBy(r filter.Rules, name schema.Name, columns []string) bool {
	if name == o.Name || !o.resembledBy(columns) || r.ChoosesByName(name) {
		return false
	}
	theirs, ours := strings.ToLower(o.Name.Table), strings.ToLower(name.Table)
	// An excluded orders_old, staging.orders or orders_2 is a copy or a sibling of the chosen table, and not its source.
	if o.Withheld == nil && strings.Contains(digits.ReplaceAllString(theirs, "0"), digits.ReplaceAllString(ours, "0")) {
		return false
	}
	switch alike := mostlyOverlap(columns, o.Columns); {
	case len(theirs) > 2 && strings.Contains(ours, theirs):
		return true
	case excludedByPattern(r, o.Name):
		return false
	case backupName.MatchString(ours):
		return true
	case o.Withheld == nil:
		return alike && len(distinctive(o.Columns)) > 2
	default:
		return alike && len(o.Columns) > 2 && len(distinctive(o.withheldAmong(columns))) > 0
	}
}

// signatureOf returns the signature of a table, unless it has no withheld column.
func signatureOf(name schema.Name, columns []string, w transform.Withholding, byTarget ByTarget) (_ Signature, found bool) {
	if w.Table {
		return Signature{Name: name, Columns: columns}, columns != nil
	}
	withheld := selectNames(columns, w.Union(byTarget.union()).Hides)
	return Signature{Name: name, Columns: columns, Withheld: withheld, Partly: without(withheld, selectNames(columns, w.Hides))}, withheld != nil
}

// noteExcludedSignature notes the columns of a table under an exclusion with a star, unless it is a version of a chosen one.
func (l *Ledger) noteExcludedSignature(r filter.Rules, name schema.Name, columns []string) {
	if !excludedByPattern(r, name) {
		return
	}
	_, isToolCopy := filter.OriginalTable(name)
	if scratch := l.Tables[name.SQL()].Scratch; isToolCopy || scratch.WasChosen || scratch.VersionOf != nil {
		l.signatures().forget(name)
	} else {
		l.signatures().note(name, columns, transform.Withholding{Table: true}, nil)
	}
}

// refreshSignatures brings the signatures in line with a configuration and the source. Observe keeps those of chosen tables up
// to date, so their columns are read only when the rules have changed.
func (l *Ledger) refreshSignatures(r filter.Rules, source Source, rulesChanged bool) {
	l.signatures().forgetIf(func(o Signature) bool {
		return !r.Excludes(o.Name) && (o.Withheld == nil || !slices.ContainsFunc(o.Withheld, l.table(r, o.Name).hiddenFromAny))
	})
	l.filtered().forgetIf(func(o Signature) bool { return !l.table(r, o.Name).Withheld.Rows })
	var names []schema.Name
	for _, p := range slices.Concat(r.Exclude, r.Tables) {
		if withholds(r, p) && rulesChanged || p.HasTableWildcard() && r.IsExclusion(p) {
			names = append(names, matches(r, p, source)...)
		}
	}
	source.Prefetch(names)
	for _, name := range names {
		l.signatures().keepOutdated(name, source.Columns(name))
		if r.Chooses(name) {
			l.signatures().note(name, source.Columns(name), r.Withholding(name), l.table(r, name).ByTarget)
			l.noteFiltered(l.table(r, name), source.Columns(name))
		} else {
			l.noteExcludedSignature(r, name, source.Columns(name))
		}
	}
}
