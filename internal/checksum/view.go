package checksum

import (
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/snapshot"
)

// CountIn is Look on the source, under a read view. It is for a table whose IDs are not keys.
func (t *Table) CountIn(view *snapshot.View, ids []ID) (Marks, error) {
	s, marks := t.sides[Source], Marks{}
	query := t.query(Source, t.among(Source, ids)).Select("COUNT(*), " + s.checksum + ", " + s.digest)
	return marks, view.Select(s.table, append(query, " GROUP BY 2, 3"...), 3, func(row change.Row) {
		count, id := row.Next()
		marks[ID(id)] = string(count)
	})
}
