package withheld

import (
	"slices"

	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Gap stands for the statements between the position that the ledger speaks of and the pipeline's new one.
type Gap struct {
	// From is nil if the old position is lost.
	From *position.Position `json:"from,omitempty"`
}

// OpenGap notes that the pipeline gives up its position. An earlier gap includes this one.
func (l *Ledger) OpenGap(from *position.Position) {
	if !l.Empty() && l.Gap == nil {
		l.Gap, l.changed = &Gap{From: from}, true
	}
}

// CloseGap notes that the ledger speaks of the pipeline's position again.
func (l *Ledger) CloseGap() { l.Gap, l.changed = nil, true }

// SuspectSuccessors is for statements that cannot be read. A table with withheld data
// that is gone may be one of the newcomers now, even with its withheld columns renamed.
func (l *Ledger) SuspectSuccessors(r filter.Rules, source Source, newcomers []schema.Name) {
	// What let a table leave an exclusion with a star no longer counts, since another table may have that name by now.
	for _, t := range l.Tables {
		t.Scratch = Scratch{}
		l.put(r, t)
	}
	gone := slices.DeleteFunc(l.knownColumns().outlines, func(o Signature) bool { return source.Columns(o.Name) != nil })
	if len(gone) == 0 {
		return
	}
	source.Prefetch(newcomers)
	for _, name := range newcomers {
		t, columns := l.table(r, name), source.Columns(name)
		for _, o := range gone {
			t.Doubtful = transform.NameSet(t.Doubtful, t.exposed(r, o.successorsColumns(columns)))
		}
		l.put(r, t)
	}
}

// successorsColumns returns the columns that would hold withheld data if a table were this one under a new name.
func (o Signature) successorsColumns(columns []string) []string {
	if o.Withheld == nil {
		if o.resembledBy(columns) || len(columns) == len(o.Columns) && len(without(columns, o.Columns)) == 1 && len(columns) > 2 {
			return columns
		}
		return nil
	}
	copied := without(o.Columns, o.Withheld)
	if others := without(columns, copied); mostly(among(copied, columns), copied) && len(others) <= len(o.Withheld)+1 {
		return others
	}
	return nil
}
