package withhold

import (
	"cmp"
	"context"
	"maps"
	"sync"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// sourceNames answers the ledger's questions about the source. It asks for each thing once, and keeps the first error.
type sourceNames struct {
	tables    func() ([]schema.Name, error)
	read      func([]schema.Name) (map[schema.Name][]string, error)
	hasObject func(schema.Name) (bool, error)
	columns   map[schema.Name][]string
	err       error
}

func (n *sourceNames) Tables() []schema.Name {
	tables, err := n.tables()
	n.err = cmp.Or(n.err, err)
	return tables
}

func (n *sourceNames) Columns(name schema.Name) []string {
	if _, asked := n.columns[name]; !asked {
		n.Prefetch([]schema.Name{name})
	}
	return n.columns[name]
}

func (n *sourceNames) HasObject(name schema.Name) bool {
	found, err := n.hasObject(name)
	n.err = cmp.Or(n.err, err)
	return found
}

func (n *sourceNames) Prefetch(names []schema.Name) {
	if n.err == nil {
		var columns map[schema.Name][]string
		columns, n.err = n.read(names)
		maps.Copy(n.columns, columns)
	}
}

func (r *Rules) sourceNames(ctx context.Context) *sourceNames {
	return &sourceNames{
		columns:   map[schema.Name][]string{},
		read:      func(names []schema.Name) (map[schema.Name][]string, error) { return r.sourceColumns(ctx, names) },
		hasObject: func(name schema.Name) (bool, error) { return r.Source.HasObject(ctx, name) },
		tables: sync.OnceValues(func() ([]schema.Name, error) {
			catalog, err := r.Source.Catalog(ctx, r.Tables.Rules.CoversDatabase)
			return catalog.Tables, err
		}),
	}
}

// sourceColumns returns the sorted column names of tables, and of the queries that stand in for them.
func (r *Rules) sourceColumns(ctx context.Context, names []schema.Name) (map[schema.Name][]string, error) {
	rules, columns := r.Tables.Rules, map[schema.Name][]string{}
	for _, name := range names {
		columns[name] = nil
		for _, d := range rules.Destinations(name) {
			if d.Query == "" {
				continue
			}
			described, err := r.Source.Describe(ctx, name, d.Query)
			if err != nil {
				return nil, fault.About(name, err)
			}
			columns[name] = append(columns[name], transform.ColumnNames(described)...)
		}
	}
	listed, err := r.Source.ColumnNames(ctx, names)
	if err != nil {
		return nil, err
	}
	for table, found := range listed {
		name := rules.SourceName(table.Database, table.Table)
		if known, asked := columns[name]; asked { // Some servers compare names without regard to letter case.
			columns[name] = append(known, found...)
		}
	}
	for name, list := range columns {
		columns[name] = transform.NameSet(list)
	}
	return columns, nil
}
