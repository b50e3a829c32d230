package translate

import (
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// archiveKey returns the target's names of the source's key columns, or nil unless the projection is an archive's.
func archiveKey(p *transform.Projection) (columns []string) {
	if p == nil || p.ArchiveTable == nil {
		return nil
	}
	for _, column := range p.KeyColumns() {
		columns = append(columns, p.TargetColumn(column))
	}
	return columns
}

// checkArchiveKey fails for a change of the source's key that an archive's rows cannot follow. They can if the key only gains
// columns that they have values in, and if no value is converted.
func (e *extension) checkArchiveKey() error {
	now := archiveKey(e.After)
	if len(now) == 0 || e.Before == nil || e.Before.ArchiveTable == nil {
		return nil
	}
	was := archiveKey(e.Before)
	kept, follows := 0, len(was) > 0
	for _, name := range now {
		origin := e.previousName(name)
		at := e.Before.Table.Column(origin)
		if at < 0 {
			follows = false
			break
		}
		before, after := e.Before.Table.Columns[at], e.After.Table.Columns[e.After.Table.Column(name)]
		if slices.Contains(was, before.Name) {
			kept++
		}
		integers := before.Kind == schema.Integer && after.Kind == schema.Integer
		follows = follows && (integers || holdsAllValues(before, after) || holdsAllValues(after, before))
	}
	if follows && kept == len(was) {
		return nil
	}
	return fault.About(e.After.Source.Name, fault.New(fault.MappingRefused,
		fmt.Sprintf("%s has another key now, which the rows in the archive %s do not have", e.After.Source.Name, e.Target.Name),
		"rename that table on the target, so that it keeps its rows, and run `replicatord refresh` on the table to begin a new archive"))
}
