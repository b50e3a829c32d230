package fence

import (
	"cmp"
	"context"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Where a pipeline moves only the rows that a filter admits, the old primary goes on taking writes to the others. Those are no breach.

// rowFilters judges the changes of one transaction after another.
type rowFilters struct {
	byTable map[schema.Name]*transform.Projection
	// admitted holds the tables in which the present transaction has changed a row that passes the filter.
	admitted  map[schema.Name]bool
	projector transform.Projector
}

func (f *rowFilters) definition(name schema.Name) *schema.Table {
	if p := f.byTable[name]; p != nil {
		return p.Source
	}
	return nil
}

func (f *rowFilters) judge(ctx context.Context, src *source.Source, b *change.Batch) error {
	rows := func(yield func(*transform.Projection, change.Row) bool) {
		for _, c := range b.Changes {
			if p := f.byTable[c.Table.Name]; !yield(p, c.Before) || !yield(p, c.After) {
				return
			}
		}
	}
	if err := f.projector.Prepare(ctx, src, rows); err != nil {
		return err
	}
	for p, row := range rows {
		if f.projector.Admits(p, row) {
			f.admitted[p.Source.Name] = true
		}
	}
	return f.projector.CheckPrepared()
}

func (s *search) hasOnlyOtherRows(logged schema.Name) bool {
	name := s.rules.SourceName(logged.Database, logged.Table)
	return s.filters.byTable[name] != nil && !s.filters.admitted[name]
}

// ignoreOtherRows searches a part of the binlog again if the breach has filtered tables, and now judges their rows. Where that cannot
// be done, as after a schema change, the breach stays as it is.
func (s *search) ignoreOtherRows(ctx context.Context, from, until position.Position) error {
	again := search{source: s.source, rules: s.rules, pipeline: s.pipeline, meanwhile: s.meanwhile, end: from}
	again.filters = rowFilters{byTable: map[schema.Name]*transform.Projection{}, admitted: map[schema.Name]bool{}}
	for _, logged := range s.breach.Tables {
		name := s.rules.SourceName(logged.Database, logged.Table)
		where := s.rules.RowFilter(name)
		if where == "" {
			continue
		}
		definition, err := schema.Read(ctx, s.source.Conn.Conn, name)
		if err != nil {
			return fault.OnlyTransient(err)
		}
		if p, err := transform.Project(definition, transform.ResolvedMapping{Mapping: transform.Mapping{Where: where}}, transform.Environment{}); err == nil {
			again.filters.byTable[name] = p
		}
	}
	if len(again.filters.byTable) == 0 {
		return nil
	}
	if err := again.read(ctx, until); err != nil {
		return cmp.Or(ctx.Err(), fault.OnlyTransient(err))
	}
	s.breach, s.end = again.breach, again.end
	return nil
}
