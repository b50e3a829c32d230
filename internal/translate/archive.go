package translate

import (
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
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

const beginNewArchive = "rename the archive on the target, so that it keeps its rows, and run `replicatord refresh` on the table to begin a new archive"

// checkArchiveKey fails for a change of the source's key that an archive's rows cannot follow.
func (e *extension) checkArchiveKey() error {
	final := e.After.Final()
	switch {
	case len(archiveKey(e.After)) == 0 || !transform.IsArchive(e.Target, e.After.Source):
		return nil
	case e.Before == nil || e.Before.ArchiveTable == nil: // A DBA's table may lack every key.
		if hasKey(e.Target, keyOf(final, final.Key, nil), nil) || e.UserDefined {
			return nil
		}
	case e.archivedRowsHaveKey():
		return nil
	}
	return fault.About(e.After.Source.Name, fault.New(fault.MappingRefused,
		fmt.Sprintf("%s has another key now, which the rows of the archive %s do not have", e.After.Source.Name, e.Target.Name),
		"if you have changed the entry, put that back; otherwise "+beginNewArchive))
}

// archivedRowsHaveKey reports whether the key keeps its columns, gains only those in which every row has a value, and gives a
// present row the value that it has on the target.
func (e *extension) archivedRowsHaveKey() bool {
	was, kept := archiveKey(e.Before), 0
	for _, name := range archiveKey(e.After) {
		origin := e.previousName(name)
		from, theirs := e.Before.Table.Column(origin), e.Target.Column(origin)
		if from < 0 || theirs < 0 || e.Target.Columns[theirs].Nullable {
			return false
		}
		if slices.Contains(was, e.Before.Table.Columns[from].Name) {
			kept++
		}
		before := e.Before.Source.Columns[e.Before.SourceColumns[from]]
		after := e.After.Source.Columns[e.After.SourceColumns[e.After.Table.Column(name)]]
		converts := before.Kind == after.Kind && (before.Kind == schema.Integer || before.Kind == schema.Text)
		rehashed := e.After.MaskOf(after.Name).Keyed() && server.Collation(before.Collation) != server.Collation(after.Collation)
		if rehashed || !converts && !holdsAllValues(before, after) && !holdsAllValues(after, before) {
			return false
		}
	}
	return len(was) > 0 && kept == len(was)
}

// uniqueAmongArchived names each of a DBA's unique indexes by which a new row would collide with an archived one.
func (e *extension) uniqueAmongArchived() (differences []string) {
	for _, index := range e.Table.Indexes {
		if index.Unique && !slices.ContainsFunc(index.Parts, func(p schema.Part) bool {
			return p.Column < 0 || e.Table.Columns[p.Column].Name == transform.ArchiveColumn || e.Table.Columns[p.Column].AutoIncrement && e.After.Table.Column(e.Table.Columns[p.Column].Name) < 0
		}) {
			differences = append(differences, fmt.Sprintf("its unique index %s lacks the column %s BIGINT UNSIGNED NOT NULL DEFAULT 0, so no value of an archived row could be used again", index.Name, transform.ArchiveColumn))
		}
	}
	return differences
}
