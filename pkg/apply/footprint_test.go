package apply

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// uniqueTable has a key whose letter case does not count, or a number, and may have a unique column v.
func uniqueTable(textKey, uniqueV bool) *schema.Table {
	table := tableOf("t", integer)
	if textKey {
		table.Columns[0].Kind = schema.Text
	}
	if uniqueV {
		table.Indexes = append(table.Indexes, schema.Index{Name: "v", Unique: true, Parts: []schema.Part{{Column: 1}}})
	}
	return table
}

func footprintOf(table *schema.Table, changes []change.Change) *Footprint {
	return NewFootprint(changes, map[*schema.Table]*Target{table: exact(table)})
}

func textOf(changes []change.Change) string {
	words := make([]string, len(changes))
	for i, c := range changes {
		words[i] = fmt.Sprintf("%s>%s", bytes.Join(c.Before.Cells(nil), []byte(",")), bytes.Join(c.After.Cells(nil), []byte(",")))
	}
	return strings.Join(words, " ")
}

func TestWhichChangesGoEarly(t *testing.T) {
	plain, text, unique := uniqueTable(false, false), uniqueTable(true, false), uniqueTable(false, true)
	for name, c := range map[string]struct {
		table                 *schema.Table
		earlier, own, waiting string
	}{
		"other keys":                        {plain, ">1,1 2,2>", "3,3>3,4 >4,4 5,5>", ""},
		"the key of an earlier batch":       {plain, ">1,1 2,2>", "1,1>1,2 >2,5 3,3>3,4", "1,1>1,2 >2,5"},
		"a key that changes, and its other": {plain, ">1,1", "3,3> 2,2>3,2 >2,9 >4,4", "3,3> 2,2>3,2 >2,9"},
		"unique values that no one frees":   {unique, ">1,1", ">2,2 3,3>3,3", ""},
		"a unique value that was freed":     {unique, "1,1>", ">2,1 3,3>3,3", ">2,1"},
		"a key that is equal by collation":  {text, ">a,1", "a,1> >A,2 b,1>b,2", "a,1> >A,2"},
	} {
		_, later := footprintOf(c.table, changesOf(c.table, c.own)).Split([]*Footprint{footprintOf(c.table, changesOf(c.table, c.earlier))})
		if got := textOf(later); got != c.waiting {
			t.Errorf("%s: these wait: %q; want %q", name, got, c.waiting)
		}
	}
}

// strictRows maps each key, in lower case, to its row. It refuses a change that a server would, or that finds another row.
type strictRows struct {
	rows    map[string][2]string
	uniqueV bool
}

func (s strictRows) apply(c change.Change) bool {
	pair := func(row change.Row) [2]string { return [2]string{string(row.Cells(nil)[0]), string(row.Cells(nil)[1])} }
	rows := maps.Clone(s.rows)
	if c.Before != nil {
		key := strings.ToLower(pair(c.Before)[0])
		if rows[key] != pair(c.Before) {
			return false
		}
		delete(rows, key)
	}
	if c.After != nil {
		after := pair(c.After)
		for key, other := range rows {
			if key == strings.ToLower(after[0]) || s.uniqueV && other[1] == after[1] {
				return false
			}
		}
		rows[strings.ToLower(after[0])] = after
	}
	clear(s.rows)
	maps.Copy(s.rows, rows)
	return true
}

// randomChanges makes some changes that the rows accept.
func randomChanges(random *rand.Rand, table *schema.Table, source strictRows, count int) (changes []change.Change) {
	keys := strings.Fields("1 2 3 4 5 6 7 8 9")
	if table.Columns[0].Kind == schema.Text {
		keys = strings.Fields("a A b B c C d D e E f F")
	}
	for len(changes) < count {
		key := keys[random.IntN(len(keys))]
		c := change.Change{Table: table, After: rowOf(fmt.Sprint(key, ",", random.IntN(12)))}
		if old, found := source.rows[strings.ToLower(key)]; found {
			c.Before = rowOf(old[0] + "," + old[1])
			c.After = []change.Row{nil, c.After, c.Before, rowOf(keys[random.IntN(len(keys))] + "," + old[1])}[random.IntN(4)]
		}
		if source.apply(c) {
			changes = append(changes, c)
		}
	}
	return changes
}

// The worst order has the early changes of the last batch first.
func TestEarlyChangesMayComeFirst(t *testing.T) {
	overtaking := 0
	for seed := range uint64(4000) {
		random := rand.New(rand.NewPCG(seed, 0))
		source := strictRows{rows: map[string][2]string{}, uniqueV: seed%2 == 0}
		table := uniqueTable(seed%4 < 2, source.uniqueV)
		randomChanges(random, table, source, 6)
		target := strictRows{rows: maps.Clone(source.rows), uniqueV: source.uniqueV}
		var footprints []*Footprint
		var first, last []change.Change
		for n := range 3 {
			footprint := footprintOf(table, randomChanges(random, table, source, 1+random.IntN(4)))
			early, later := footprint.Split(footprints)
			footprints, first, last = append(footprints, footprint), slices.Concat(early, first), slices.Concat(last, later)
			overtaking += min(n, 1) * len(early)
		}
		for _, c := range slices.Concat(first, last) {
			if !target.apply(c) {
				t.Fatalf("seed %d: %s fails in %s | %s", seed, textOf([]change.Change{c}), textOf(first), textOf(last))
			}
		}
		if !maps.Equal(target.rows, source.rows) {
			t.Fatalf("seed %d: the target has %v, and the source %v", seed, target.rows, source.rows)
		}
	}
	if overtaking < 4000 {
		t.Errorf("only %d changes have overtaken an earlier batch", overtaking)
	}
}
