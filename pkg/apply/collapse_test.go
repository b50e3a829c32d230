package apply

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

func TestCollapse(t *testing.T) {
	table := &schema.Table{
		Columns: []schema.Column{{Kind: schema.Integer}, {Kind: schema.Text}, {Kind: schema.Text}, {Kind: schema.Text}},
		Key:     schema.Index{Parts: []schema.Part{{Column: 0}, {Column: 1}, {Column: 2}}},
	}
	row := func(text string) (r change.Row) {
		for cell := range strings.SplitSeq(text, ",") {
			r = r.Append([]byte(cell))
		}
		if text == "" {
			return nil
		}
		return r
	}
	show := func(rows []change.Row) (texts []string) {
		for _, r := range rows {
			texts = append(texts, fmt.Sprintf("%s", r.Cells(nil)))
		}
		return texts
	}
	for _, c := range []struct {
		name, changes string
		exact         bool
		want          string
	}{
		{"the last image wins, in key order", ">10,a,a,x >-2,a,a,x 10,a,a,x>10,a,a,y 9,a,a,x>9,a,a,z", true, "[] [[-2 a a x] [9 a a z] [10 a a y]] 1"},
		{"a moved key", "1,a,a,x>1,A,a,x", true, "[[1 a a x]] [[1 A a x]] 0"},
		{"keys that concatenate alike", "1,ab,c,x> >1,a,bc,x", true, "[[1 ab c x]] [[1 a bc x]] 0"},
		{"a live table drops an insert and its delete", ">1,a,a,x 1,a,a,x>", true, "[] [] 0"},
		{"a chunk may hold that row", ">1,a,a,x 1,a,a,x>", false, "[[1 a a x]] [] 0"},
		{"a chunk may hold the value in between", "1,a,a,x>1,a,a,y 1,a,a,y>1,a,a,x", false, "[] [[1 a a x]] 1"},
	} {
		var changes []change.Change
		var indexes []uint32
		for i, text := range strings.Fields(c.changes) {
			before, after, _ := strings.Cut(text, ">")
			changes, indexes = append(changes, change.Change{Table: table, Before: row(before), After: row(after)}), append(indexes, uint32(i))
		}
		var n netEffect
		if err := n.collapse(changes, indexes, &Target{Exact: c.exact, source: table}, false); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(show(n.deletes), show(n.upserts), n.replaced); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestSortKeepsSourceOrderWithinAKey(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for _, count := range []int{3, 63, 64, 5000} {
		for _, suffix := range []uint32{0, 1} {
			n := netEffect{keys: []byte("abc")[:3*suffix]}
			for order := range uint32(count) {
				start := r.Uint32N(3) * suffix
				n.keyChanges = append(n.keyChanges, keyChange{prefix: r.Uint64() & 0x81000300000101, start: start, end: start + suffix, order: order})
			}
			want := slices.Clone(n.keyChanges)
			slices.SortStableFunc(want, n.compare)
			if n.sort(); !slices.Equal(n.keyChanges, want) {
				t.Errorf("%d touches with a suffix of %d are out of order", count, suffix)
			}
		}
	}
}

func TestEscapingAtEveryOffset(t *testing.T) {
	escaper := strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`)
	for b := range 256 {
		for at := range 26 {
			value := []byte("abcdefghijklmnopqrstuvwxyz")
			value[at] = byte(b)
			if got, want := string(appendEscaped(nil, value)), escaper.Replace(string(value)); got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	}
}
