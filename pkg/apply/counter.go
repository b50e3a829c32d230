package apply

import (
	"bytes"
	"slices"

	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// A target's AUTO_INCREMENT counter rises only with the rows that it is given. A row that comes and goes
// within one run is never written, so after a cutover the target would issue its value a second time.
// A run is therefore written in two parts if it would lose its highest new value. That takes no DDL, and
// reaches the target's own replicas too.

// counterColumn returns the index of the source column that is AUTO_INCREMENT on the target, or -1.
func counterColumn(source, target *schema.Table) int {
	at := slices.IndexFunc(target.Columns, func(c schema.Column) bool { return c.AutoIncrement && c.Kind == schema.Integer })
	if at < 0 {
		return -1
	}
	return source.Column(target.Columns[at].Name)
}

// counterCut returns how many of a run's changes must be written first, so that the highest new value of a column
// reaches the target. It returns 0 if a row still has that value at the end of the run.
func counterCut(changes []change.Change, indexes []uint32, column int) int {
	var highest []byte
	cut, removed := 0, false
	for n, i := range indexes {
		before, after := cellAt(changes[i].Before, column), cellAt(changes[i].After, column)
		switch {
		case bytes.Equal(before, after):
		case reaches(after, highest):
			highest, cut, removed = after, n+1, false
		case highest != nil && bytes.Equal(before, highest):
			removed = true
		}
	}
	if !removed {
		return 0
	}
	return cut
}

// reaches reports whether a printed integer is not negative and at least as high as other, which may be nil.
func reaches(value, other []byte) bool {
	if len(value) == 0 || value[0] == '-' {
		return false
	}
	return len(value) > len(other) || len(value) == len(other) && bytes.Compare(value, other) >= 0
}

func cellAt(row change.Row, column int) (value []byte) {
	if row == nil {
		return nil
	}
	for range column + 1 {
		value, row = row.Next()
	}
	return value
}
