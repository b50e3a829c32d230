package transform

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// An archive keeps the rows that the source deletes. Its key ends with ArchiveColumn, which is 0 while the source has the row.
// A delete gives the row another number there. So a key can be used again, any number of times, and each of its rows stays.

const (
	// ArchiveColumn tells an archived row from a present one.
	ArchiveColumn = "_archive_id"
	deletedColumn = "_deleted_at"
)

var lastArchiveID atomic.Int64

// nextArchiveID returns the present time in microseconds, or a higher number if that has been used. The time of the source's commit
// would not do, since one transaction can delete a key twice.
func nextArchiveID() int64 {
	for {
		last := lastArchiveID.Load()
		if next := max(last+1, time.Now().UnixMicro()); lastArchiveID.CompareAndSwap(last, next) {
			return next
		}
	}
}

// IsArchive reports whether a target table has been made an archive of a source table.
func IsArchive(target, source *schema.Table) bool {
	return target.Column(ArchiveColumn) >= 0 && source.Column(ArchiveColumn) < 0
}

// IdentifiesRowsBy reports whether a test holds for any of the source's columns by which an archive knows its rows.
func (p *Projection) IdentifiesRowsBy(test func(column string) bool) bool {
	if p.Table.Keyed() {
		return slices.ContainsFunc(p.KeyColumns(), test)
	}
	return slices.ContainsFunc(p.SourceColumns, func(i int) bool { return test(p.Source.Columns[i].Name) })
}

// CheckKeepsArchivedRows fails for a later mapping under which an archive would not know its own rows, and so would take them all
// for deleted.
func (p *Projection) CheckKeepsArchivedRows(now ResolvedMapping) error {
	if !p.mapping.Archives() || !p.IdentifiesRowsBy(func(column string) bool {
		return p.mapping.MaskOf(column) != now.MaskOf(column) && !now.LeavesOut(column)
	}) {
		return nil
	}
	return p.refuse("is archived, and a changed mask would change the values by which its rows are known", "put the mask back, or send the entry to a new table with `to`")
}

func (p *Projection) addArchiveColumns(projected *ddl.Create, env Environment) {
	addColumn(p.Table, projected, schema.Column{Name: ArchiveColumn, Kind: schema.Integer, Base: "bigint", Type: "bigint unsigned", Unsigned: true})
	item := &projected.Items[len(projected.Items)-1]
	if item.SQL += " DEFAULT '0'"; env.InvisibleColumns { // SELECT * then gives the source's columns.
		item.SQL += " INVISIBLE"
	}
	if p.mapping.Deletes == MarkDeletes {
		deletedAt := timeOfChange()
		deletedAt.Name, deletedAt.Nullable = deletedColumn, true
		addColumn(p.Table, projected, deletedAt)
	}
}

// archiveParts is the key part that tells an archived row from a present one, if the table is an archive.
func (p *Projection) archiveParts() []schema.Part {
	if !p.mapping.Archives() {
		return nil
	}
	return []schema.Part{{Column: len(p.SourceColumns) + len(p.constants)}}
}

// archiving returns the assignments that archive a row.
func (p *Projection) archiving(at *change.Commit) string {
	assignments := append(p.stamping(at), server.Ident(ArchiveColumn)+"="+strconv.FormatInt(nextArchiveID(), 10))
	if p.mapping.Deletes == MarkDeletes {
		assignments = append(assignments, server.Ident(deletedColumn)+"="+timeSQL(at))
	}
	return strings.Join(assignments, ", ")
}

// InsertedKeys returns the keys that some changes give to the projection's archive, and that they do not show it to have had before.
// Its values are in the order of KeyColumns.
func (p *Projection) InsertedKeys(changes []change.Change) (keys [][]Value) {
	columns, met := p.KeyColumns(), map[string]bool{}
	meet := func(row change.Row) (key []Value, isNew bool) {
		var id change.Row
		cells := row.Cells(nil)
		for _, column := range columns {
			cell := cells[p.Table.Column(p.TargetColumn(column))]
			key, id = append(key, Value{Cell: cell, Mask: p.MaskOf(column)}), id.Append(cell)
		}
		isNew, met[string(id)] = !met[string(id)], true
		return key, isNew
	}
	for _, c := range changes {
		if c.Table != p.ArchiveTable {
			continue
		}
		if c.Before != nil {
			meet(c.Before)
		}
		if key, isNew := meet(c.After); isNew {
			keys = append(keys, key)
		}
	}
	return keys
}

// stamping returns the assignments that each UPDATE of ours has: the source's timestamps stay, and metadata gets the commit's time.
func (p *Projection) stamping(at *change.Commit) []string {
	if p.hasTimeColumn {
		return append(keepingTimestamps(p.Table), server.Ident(timeColumn)+"="+timeSQL(at))
	}
	return keepingTimestamps(p.Table)
}

func timeSQL(at *change.Commit) string { return server.String(at.Time.UTC().Format(timeWithMicros)) }

// markUnmarked dates the rows that were archived under `deletes: ignore`, by when that happened here.
func (p *Projection) markUnmarked(target *schema.Table) RowStatement {
	id, deletedAt := server.Ident(ArchiveColumn), server.Ident(deletedColumn)
	assignments := append(keepingTimestamps(target), deletedAt+"=CAST('1970-01-01' AS DATETIME(6)) + INTERVAL "+id+" MICROSECOND")
	return keepingValues(fmt.Sprintf("UPDATE %s SET %s WHERE %s AND %s<>0 AND %s IS NULL", target.Name.SQL(), strings.Join(assignments, ", "), p.writtenCondition(""), id, deletedAt))
}
