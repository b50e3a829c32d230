package cell

import (
	"bytes"
	"testing"

	"github.com/replicatord/replicatord/pkg/change"
)

func TestOpenCellIsAsIfAppended(t *testing.T) {
	var appended, opened change.Row
	for _, n := range []int{0, 1, 250, 251, 1<<16 - 1, 1 << 16, 1<<24 - 1, 1 << 24} {
		value := bytes.Repeat([]byte{0xfb}, n)
		row, mark := Open(opened)
		if appended, opened = appended.Append(value), Close(append(row, value...), mark); !bytes.Equal(appended, opened) {
			t.Fatalf("a cell of %d bytes differs", n)
		}
	}
}
