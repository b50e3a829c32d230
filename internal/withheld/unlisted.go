package withheld

import (
	"slices"

	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Uncertainty is what follows from a CREATE TABLE … SELECT that was logged as a statement, and so lists no columns.
type Uncertainty int

const (
	// Certain is any table that such a statement does not concern.
	Certain Uncertainty = iota
	// MayBeDuplicate is a table that was created while another one was Unlisted. All its columns are doubtful.
	MayBeDuplicate
	// Unlisted is a table with excluded data whose columns are not known, so that no duplicate of it can be recognized.
	Unlisted
)

// CreateUnlisted follows a CREATE TABLE that does not list its columns. For an excluded table, call Create once they are known.
func (l *Ledger) CreateUnlisted(r filter.Rules, name schema.Name) {
	t := l.table(r, name)
	switch {
	case r.Excludes(name):
		t.Uncertainty, t.Scratch = Unlisted, Scratch{}
	case len(l.Unlisted()) > 0:
		t.Uncertainty = MayBeDuplicate
	}
	l.put(r, t)
}

// Unlisted returns the sorted names of the excluded tables whose columns are not known.
func (l *Ledger) Unlisted() (names []schema.Name) {
	for _, t := range l.Tables {
		if t.Uncertainty == Unlisted {
			names = append(names, t.Name)
		}
	}
	slices.SortFunc(names, schema.Name.Compare)
	return names
}
