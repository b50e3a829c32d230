package apply

import (
	"strings"
	"testing"

	"github.com/replicatord/replicatord/pkg/change"
)

func TestCounterCut(t *testing.T) {
	row := func(value string) change.Row {
		if value == "" {
			return nil
		}
		return change.Row{}.Append([]byte("other")).Append([]byte(value))
	}
	// Each change is the value before and after it.
	for run, want := range map[string]int{
		">1 >2 1>":        0,
		">1 1> >2 2>":     3,
		">9 >10 10> >3":   2,
		">5 5>5 5>":       1,
		">5 5> >5":        0,
		"7> >7":           0,
		"7>7 7>":          0,
		"1>100 100>2":     1,
		">-100 -100> >1":  0,
		">1 >-100 1>":     1,
		">5 5>6 6> >4 4>": 2,
	} {
		var changes []change.Change
		var indexes []uint32
		for i, text := range strings.Fields(run) {
			before, after, _ := strings.Cut(text, ">")
			changes, indexes = append(changes, change.Change{Before: row(before), After: row(after)}), append(indexes, uint32(i))
		}
		if got := counterCut(changes, indexes, 1); got != want {
			t.Errorf("%s is cut after %d changes, want %d", run, got, want)
		}
	}
}
