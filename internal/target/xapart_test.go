package target

import (
	"reflect"
	"slices"
	"testing"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

func TestKeptPart(t *testing.T) {
	wanted, other := &schema.Table{Name: schema.Name{Database: "d", Table: "t"}}, &schema.Table{Name: schema.Name{Database: "d", Table: "other"}}
	definition := func(name schema.Name) *schema.Table { return map[schema.Name]*schema.Table{wanted.Name: wanted}[name] }
	row := change.Row{}.Append([]byte{0xff, 0}).Append(nil)
	changes := []change.Change{{Table: other, After: row}, {Table: wanted, After: row}, {Table: wanted, Before: row, Cascades: true}}
	data := encodePart(&change.Batch{Changes: changes, Savepoints: []change.Savepoint{{Before: 1, Name: "\xe9"}, {Before: 3, Name: "\xe9", Rollback: true}}})

	got, err := decodePart(data, definition, nil)
	want := &change.Batch{Changes: changes[1:], Savepoints: []change.Savepoint{{Before: 0, Name: "\xe9"}, {Before: 2, Name: "\xe9", Rollback: true}}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	for i := range data {
		flipped := slices.Clone(data)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{flipped, data[:i]} {
			if _, err := decodePart(damaged, definition, nil); !fault.Is(err, fault.StateUnreadable) {
				t.Errorf("%x gives %v", damaged, err)
			}
		}
	}
}
