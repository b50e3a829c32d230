package withheld

import (
	"regexp"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Signature is the columns of a table with withheld data, by which a copy of it is recognized.
// Tables with the same columns share one, which keeps the ledger small where a pattern stands for thousands.
type Signature struct {
	Name    schema.Name `json:"name"`
	Columns []string    `json:"columns"`
	// Withheld is nil if the whole table is.
	Withheld []string `json:"withheld,omitempty"`
	// Shared is set once it has stood for other tables than Name, too.
	Shared bool `json:"shared,omitempty"`
}

var (
	// Unrelated tables have these columns, so they alone do not make one a copy of another.
	conventionalColumn = regexp.MustCompile(`^(id|uuid|name|title|type|status|version|(date_)?(created|updated|modified|deleted)(_?(at|on|by|date|time))?|.+_(id|at))$`)
	backupName         = regexp.MustCompile(`(^|[^a-z])(bak|bk|bkp|backup|copy|old|orig|dump|snapshot)($|[^a-z])`)
	digits             = regexp.MustCompile(`\d+`)
)

func telling(columns []string) []string {
	return keep(columns, func(column string) bool { return !conventionalColumn.MatchString(column) })
}

// mostly reports whether two lists have three quarters of the longer one in common.
func mostly(a, b []string) bool { return 4*len(among(a, b)) >= 3*max(len(a), len(b)) }

// atStake returns those of the columns that are withheld here.
func (o Signature) atStake(columns []string) []string {
	if o.Withheld == nil {
		return among(columns, o.Columns)
	}
	return among(columns, o.Withheld)
}

// resembledBy reports whether a table with these columns could be a copy of all of this one, or of a part.
func (o Signature) resembledBy(columns []string) bool {
	shared := len(among(columns, o.Columns))
	hasAll, hasNoOthers := shared == len(o.Columns), shared == len(columns) && shared > 1
	if shared == 0 || len(telling(o.atStake(columns))) == 0 {
		return hasAll && mostly(columns, o.Columns)
	}
	return hasAll || hasNoOthers || mostly(telling(columns), telling(o.Columns)) && mostly(columns, o.Columns)
}

// backedUpBy reports whether a table looks like a backup of this one. That asks for more than a
// resemblance, since it also judges tables that were there before anything was withheld.
func (o Signature) backedUpBy(r filter.Rules, name schema.Name, columns []string) bool {
	if name == o.Name || !o.resembledBy(columns) || r.ChoosesByName(name) {
		return false
	}
	theirs, ours := strings.ToLower(o.Name.Table), strings.ToLower(name.Table)
	// An excluded orders_old, staging.orders or orders_2 is a copy or a sibling of the chosen table, and not its source.
	if o.Withheld == nil && strings.Contains(digits.ReplaceAllString(theirs, "0"), digits.ReplaceAllString(ours, "0")) {
		return false
	}
	switch alike := mostly(columns, o.Columns); {
	case len(theirs) > 2 && strings.Contains(ours, theirs):
		return true
	case excludedByPattern(r, o.Name):
		return false
	case backupName.MatchString(ours):
		return true
	case o.Withheld == nil:
		return alike && len(telling(o.Columns)) > 2
	default:
		return alike && len(o.Columns) > 2 && len(telling(o.atStake(columns))) > 0
	}
}

// outlineOf returns the outline of a table, unless it has no withheld column.
func outlineOf(name schema.Name, columns []string, w transform.Withholding) (_ Signature, found bool) {
	if w.Table {
		return Signature{Name: name, Columns: columns}, columns != nil
	}
	withheld := keep(columns, w.Hides)
	return Signature{Name: name, Columns: columns, Withheld: withheld}, withheld != nil
}

func (l *Ledger) noteOutline(name schema.Name, columns []string, w transform.Withholding) {
	o, found := outlineOf(name, columns, w)
	if !found {
		return
	}
	at := slices.IndexFunc(l.Signatures, func(other Signature) bool {
		return slices.Equal(other.Columns, o.Columns) && slices.Equal(other.Withheld, o.Withheld)
	})
	switch {
	case at < 0:
		l.forgetOutline(name)
		l.Signatures, l.changed = append(l.Signatures, o), true
	case l.Signatures[at].Name != name && !l.Signatures[at].Shared:
		l.Signatures[at].Shared, l.changed = true, true
	}
}

func (l *Ledger) forgetOutline(name schema.Name) {
	l.forgetOutlines(func(o Signature) bool { return o.Name == name && !o.Shared })
}

func (l *Ledger) forgetOutlines(outdated func(Signature) bool) {
	before := len(l.Signatures)
	l.Signatures = slices.DeleteFunc(l.Signatures, outdated)
	l.changed = l.changed || len(l.Signatures) < before
}

// outlineExcluded notes the columns of a table under an exclusion with a star, unless it is a version of a chosen one.
func (l *Ledger) outlineExcluded(r filter.Rules, name schema.Name, columns []string) {
	if !excludedByPattern(r, name) {
		return
	}
	_, isToolCopy := filter.OriginalTable(name)
	if scratch := l.Tables[name.SQL()].Scratch; isToolCopy || scratch.WasChosen || scratch.VersionOf != nil {
		l.forgetOutline(name)
	} else {
		l.noteOutline(name, columns, transform.Withholding{Table: true})
	}
}

// outlinedColumns returns nil for a table that has no outline under its name.
func (l *Ledger) outlinedColumns(name schema.Name) []string {
	for _, o := range slices.Backward(l.Signatures) {
		if o.Name == name {
			return o.Columns
		}
	}
	return nil
}

// keepOutdated is for a table whose present columns are about to take the place of those that the ledger knows. The source is
// ahead of the position, so the columns that the table has lost may have gone to another name with their data. If the
// binlog that tells of it is purged, only the old outline can show that. So it stays, as one that stands for other tables too.
func (l *Ledger) keepOutdated(name schema.Name, present []string) {
	for i, o := range l.Signatures {
		if o.Name == name && !o.Shared && len(o.atStake(without(o.Columns, present))) > 0 {
			l.Signatures[i].Shared, l.changed = true, true
		}
	}
}

// survey brings the outlines in line with a configuration and the source. Observe keeps those of
// chosen tables up to date, so they are read only when the rules have changed.
func (l *Ledger) survey(r filter.Rules, source Source, rulesChanged bool) {
	l.forgetOutlines(func(o Signature) bool {
		return !r.Excludes(o.Name) && (o.Withheld == nil || !slices.ContainsFunc(o.Withheld, l.table(r, o.Name).Withheld.Hides))
	})
	var names []schema.Name
	for _, p := range slices.Concat(r.Exclude, r.Tables) {
		if withholds(p) && rulesChanged || p.HasTableWildcard() && slices.ContainsFunc(r.Exclude, func(e filter.Pattern) bool { return e.Canonical() == p.Canonical() }) {
			names = append(names, matches(r, p, source)...)
		}
	}
	source.Prefetch(names)
	for _, name := range names {
		l.keepOutdated(name, source.Columns(name))
		if r.Chooses(name) {
			l.noteOutline(name, source.Columns(name), r.Withholding(name))
		} else {
			l.outlineExcluded(r, name, source.Columns(name))
		}
	}
}
