package cell

import (
	"slices"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/replicatord/replicatord/pkg/change"
)

// Open starts a cell whose length is not known yet. Append its bytes to the
// row, then call Close with the mark.
func Open(r change.Row) (row change.Row, mark int) { return append(r, 0), len(r) }

// Close ends the cell that Open started.
func Close(r change.Row, mark int) change.Row {
	const longestShort = 250 // whose length is one byte
	n := len(r) - mark - 1
	if n <= longestShort {
		r[mark] = byte(n)
		return r
	}
	var space [9]byte
	return slices.Replace(r, mark, mark+1, gomysql.AppendLengthEncodedInteger(space[:0], uint64(n))...)
}
