// Package discovery finds the tables that the configuration chooses on the source, as they are now, and reads their definitions.
package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Source is what a Lister asks the source.
type Source interface {
	Catalog(ctx context.Context, reach func(database string) bool) (source.Catalog, error)
	Definition(ctx context.Context, table schema.Name) (*schema.Table, error)
	// Describe returns the definition of a query's result.
	Describe(ctx context.Context, name schema.Name, query string) (*schema.Table, error)
	// ZoneOffsets returns nil for a time zone that the source does not know.
	ZoneOffsets(ctx context.Context, zone string, moments []time.Time) ([]time.Duration, error)
	// CheckLogged fails if a binlog filter leaves out one of these databases.
	CheckLogged(ctx context.Context, databases []string) error
	// ExplainUnseen and ExplainDenied add to an error the grant on a database that would fix it.
	ExplainUnseen(ctx context.Context, unmatched *fault.Error, database string) error
	ExplainDenied(ctx context.Context, err error, database string) error
}

// Lister lists one source.
type Lister struct {
	Source Source
	Tables *tableset.Set
	// Listed is what the source had when it was last listed.
	Listed source.Catalog
}

// Chosen lists the source again, and returns the chosen tables.
func (l *Lister) Chosen(ctx context.Context) (chosen []schema.Name, err error) {
	rules := l.Tables.Rules
	l.Listed, err = l.Source.Catalog(ctx, rules.CoversDatabase)
	if l.Tables.SnapshotOnly {
		l.Listed.Tables = append(l.Listed.Tables, l.viewsAndQueries()...)
	}
	return slices.DeleteFunc(slices.Clone(l.Listed.Tables), func(name schema.Name) bool { return !rules.Chooses(name) }), err
}

// viewsAndQueries lists those that entries of the configuration name. A load reads them like tables.
func (l *Lister) viewsAndQueries() (names []schema.Name) {
	rules := l.Tables.Rules
	for _, p := range rules.Tables {
		name := rules.SourceName(p.Name().Database, p.Name().Table)
		if p.Literal() && !slices.Contains(l.Listed.Tables, name) && !slices.Contains(names, name) &&
			(slices.Contains(l.Listed.Views, name) || p.Settings != nil && p.Settings.Query != "") {
			names = append(names, name)
		}
	}
	return names
}

// Followable is Chosen, and fails unless those tables can all be replicated side by side.
func (l *Lister) Followable(ctx context.Context) ([]schema.Name, error) {
	chosen, err := l.Chosen(ctx)
	if err != nil {
		return nil, err
	}
	databases := make([]string, len(chosen))
	for i, name := range chosen {
		databases[i] = name.Database
	}
	return chosen, errors.Join(l.Tables.Rules.CheckConflicts(chosen, l.Tables.SameServer), l.Source.CheckLogged(ctx, slices.Compact(databases)))
}

// Unrecorded lists the source again, and returns the chosen tables that lack a record.
func (l *Lister) Unrecorded(ctx context.Context) ([]schema.Name, error) {
	chosen, err := l.Chosen(ctx)
	return slices.DeleteFunc(chosen, l.Tables.Recorded), err
}

// Unmatched returns the patterns that the last listing has found nothing for.
func (l *Lister) Unmatched() []filter.Pattern {
	return l.Tables.Rules.Unmatched(slices.Collect(maps.Keys(l.Listed.Collations)), l.Listed.Tables)
}

// CheckMatched fails for each of those, unless it had matched before a reset.
func (l *Lister) CheckMatched(ctx context.Context) error {
	var errs []error
	for _, p := range l.Unmatched() {
		if !l.Tables.Stored && l.Tables.Ledger.HasMatched(p) {
			continue
		}
		f := fault.New(fault.TableNotFound, fmt.Sprintf("no table on the source matches %s", p), "correct the name and its letter case, or grant the source account SELECT on it")
		if database, named := p.Database(); named {
			errs = append(errs, l.Source.ExplainUnseen(ctx, f, database))
		} else {
			errs = append(errs, f)
		}
	}
	return errors.Join(errs...)
}

// Definition reads the present definition of a record's source: a table or, for a load, a view or a query.
func (l *Lister) Definition(ctx context.Context, t *tableset.Table) (definition *schema.Table, err error) {
	name, query := t.Source, t.Plan.Mapping.Query
	if query == "" && l.Tables.SnapshotOnly && slices.Contains(l.Listed.Views, name) {
		query = "SELECT * FROM " + name.SQL()
	}
	if query != "" {
		definition, err = l.Source.Describe(ctx, name, query)
	} else {
		definition, err = l.Source.Definition(ctx, name)
	}
	return definition, fault.About(name, l.Source.ExplainDenied(ctx, err, name.Database))
}

// Inspect reads the present definitions of pending tables into their Copy.Seen. It returns the tables that
// have one, and those that are gone for good: the source has lacked them twice, with a mark passed in between.
func (l *Lister) Inspect(ctx context.Context, tables []*tableset.Table) (found, gone []*tableset.Table, err error) {
	var errs []error
	var last *tableset.Table
	for _, t := range slices.SortedStableFunc(slices.Values(tables), func(a, b *tableset.Table) int { return a.Source.Compare(b.Source) }) {
		notes := &t.Copy
		notes.SeenBefore = notes.Seen
		if last != nil && last.Source == t.Source && last.Plan.Mapping.Query == t.Plan.Mapping.Query {
			notes.Seen = last.Copy.Seen
			found = append(found, t)
			continue
		}
		notes.Seen, err = l.Definition(ctx, t)
		switch isOther := errors.Is(err, schema.ErrNotTable); {
		case err == nil:
			found, last = append(found, t), t
		case fault.IsTransient(err):
			return nil, nil, err
		case !isOther && !server.Absent(err) || t.Plan.Mapping.Query != "":
			errs = append(errs, err)
		case !notes.Absent: // The binlog will tell what became of it.
			notes.Absent = true
			t.Do(tablestate.MarkCleared)
		case l.Tables.SnapshotOnly && t.Guarded() && l.Tables.Rules.Policy(t.Source).Refuses():
			errs = append(errs, l.Tables.Rules.PolicyError(t.Source, "it is dropped"))
		default:
			if l.Tables.NotTables[t.Source] = isOther; isOther {
				l.Tables.Listing.NoteNotTable(t.Source)
			}
			gone = append(gone, t)
		}
	}
	for _, t := range found {
		t.InheritWithheld()
	}
	for _, t := range found { // The definition is stored on the target, which must not see the defaults of withheld columns.
		if isWithheld := l.Tables.WithheldEverywhere(t.Source, nil); isWithheld != nil {
			t.Copy.Seen = translate.WithoutDefaults(t.Copy.Seen, isWithheld)
		}
	}
	return found, gone, errors.Join(errs...)
}

// CheckRenames fails for a column that a new or changed entry renames, and that none of the entry's tables has.
func (l *Lister) CheckRenames(inspected []*tableset.Table) error {
	var errs []error
	asked := map[*filter.TableSettings]bool{}
	for _, t := range inspected {
		entry, unknown := t.Destination.Configured, t.Plan.Mapping.MissingRenamedColumns(t.Copy.Seen)
		if asked[entry] || len(unknown) == 0 || t.Plan.Previous != nil && t.Plan.PreviousMapping.Equal(t.Plan.Mapping.Mapping) {
			continue
		}
		asked[entry] = true
		for other := range l.Tables.Each {
			if definition := cmp.Or(other.Copy.Seen, other.RowDefinition(), other.Plan.Previous); other.Destination.Configured == entry && definition != nil {
				lacks := other.Plan.Mapping.MissingRenamedColumns(definition)
				unknown = slices.DeleteFunc(unknown, func(name string) bool { return !slices.Contains(lacks, name) })
			}
		}
		if len(unknown) > 0 {
			errs = append(errs, fault.About(t.Source, fault.New(fault.MappingRefused,
				fmt.Sprintf("%s has no column %s", t.Source, strings.Join(unknown, ", ")), "correct the name under rename")))
		}
	}
	return errors.Join(errs...)
}
