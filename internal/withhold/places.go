package withhold

import (
	"context"
	"slices"

	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// PlacesSource is what a PlacesGuard asks the source.
type PlacesSource interface {
	Definition(ctx context.Context, table schema.Name) (*schema.Table, error)
	// DDLCounters changes whenever the server has run DDL.
	DDLCounters(ctx context.Context) (string, error)
}

// PlacesGuard notices that DDL which is not in the binlog has moved a withheld column. Row events name columns by position, so
// its values would otherwise be written to another column. DDL goes unseen behind a binlog filter, and in the part of the
// binlog that is skipped when the position is lost.
type PlacesGuard struct {
	Source PlacesSource
	Tables *tableset.Set
	// Filtered is set if the source has a binlog filter.
	Filtered bool
	// Moved is told of a table whose withheld columns have moved. It has the table copied again, and returns the error that ends the session.
	Moved func(table schema.Name) error

	// checked holds the tables that have been looked at since the source's counters last changed.
	checked  map[*tableset.Table]bool
	counters string
}

// Check must come before a batch is written.
func (g *PlacesGuard) Check(ctx context.Context, b *change.Batch) error {
	if g.Tables.Ledger.Empty() || !g.Filtered && !g.Tables.Doubts.Any() {
		return nil
	}
	exposed := g.exposed(b)
	if len(exposed) == 0 {
		return nil
	}
	counters, err := g.Source.DDLCounters(ctx)
	if err != nil {
		return err
	}
	if g.checked == nil || counters != g.counters {
		g.checked, g.counters = map[*tableset.Table]bool{}, counters
	}
	for _, t := range exposed {
		if g.checked[t] {
			continue
		}
		switch shown, err := g.Source.Definition(ctx, t.Source); {
		case fault.IsTransient(err):
			return err
		case err != nil: // A table that is gone has no places to compare.
		case withheldColumnMoved(t.RowDefinition(), shown, t.Plan.Mapping) || filterColumnMoved(t, shown):
			return g.Moved(t.Source)
		default:
			g.checked[t] = true
		}
	}
	return nil
}

// exposed returns the tables of a batch that withhold columns or rows, and whose DDL may have gone unseen.
func (g *PlacesGuard) exposed(b *change.Batch) (tables []*tableset.Table) {
	seen := map[*schema.Table]bool{}
	for i := range b.Changes {
		followed := b.Changes[i].Table
		if seen[followed] {
			continue
		}
		seen[followed] = true
		for _, t := range g.Tables.Of(followed.Name) {
			positionWasLost := t.Plan.Doubt != nil && t.Plan.Doubt.Reason == doubt.StateLost
			if t.Withholds() && t.RowDefinition() == followed && (g.Filtered || positionWasLost) {
				tables = append(tables, t)
			}
		}
	}
	return tables
}

// withheldColumnMoved reports whether a withheld column now has, on the source, the position of a column of which more is copied.
func withheldColumnMoved(followed, shown *schema.Table, mapping transform.ResolvedMapping) bool {
	return slices.ContainsFunc(followed.Columns, func(c schema.Column) bool {
		at := shown.Column(c.Name)
		return at >= 0 && at < len(followed.Columns) && mapping.MaskOf(followed.Columns[at].Name).ShowsMoreThan(mapping.MaskOf(c.Name))
	})
}

// filterColumnMoved reports whether a column that a table's filter reads has another position on the source.
func filterColumnMoved(t *tableset.Table, shown *schema.Table) bool {
	followed := t.RowDefinition()
	filter, _ := t.Plan.Mapping.FilterFor(followed) // A table that takes rows has a filter that fits.
	return filter != nil && slices.ContainsFunc(filter.Columns, func(at int) bool {
		now := shown.Column(followed.Columns[at].Name)
		return now >= 0 && now != at
	})
}
