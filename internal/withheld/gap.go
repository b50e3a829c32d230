package withheld

import (
	"slices"

	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Gap stands for the statements that the ledger has not seen: those between its own position and the pipeline's new one.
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

// CloseGap notes that the ledger is up to date with the pipeline's position again.
func (l *Ledger) CloseGap() { l.Gap, l.changed = nil, true }

// SuspectSuccessors stands in for statements that can no longer be read. If withheld data is gone from its name, its table may have
// become one of the chosen tables, even with its withheld columns renamed. The columns that may hold its data become doubtful.
// Previous returns the columns that a chosen table had before, which are not suspected, or nil if it is new.
func (l *Ledger) SuspectSuccessors(r filter.Rules, source Source, chosen []schema.Name, previous func(schema.Name) []string) {
	// Forget why a table may be renamed out of an exclusion with a star, since another table may have its name by now.
	for _, t := range l.Tables {
		t.Scratch = Scratch{}
		l.put(r, t)
	}
	gone := slices.DeleteFunc(l.knownColumns().signatures, func(o Signature) bool { return !o.hasLostWithheld(source.Columns(o.Name)) })
	if len(gone) == 0 {
		return
	}
	source.Prefetch(chosen)
	for _, name := range chosen {
		t, columns := l.table(r, name), source.Columns(name)
		for _, o := range gone {
			t.Doubtful = transform.NameSet(t.Doubtful, t.exposed(r, without(o.successorsColumns(columns), previous(name))))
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
	if others := without(columns, copied); mostlyOverlap(among(copied, columns), copied) && len(others) <= len(o.Withheld)+1 {
		return others
	}
	return nil
}
