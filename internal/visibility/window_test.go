package visibility

import (
	"testing"

	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// MariaDB reports a position past an XA COMMIT whose rows the view may still lack.
func TestWhichXACommitsAreUncertain(t *testing.T) {
	at := func(offset int) position.Position {
		return position.Position{Mode: position.File, File: "binlog.000001", Offset: uint64(offset)}
	}
	ledger := &schema.Table{Columns: []schema.Column{{Name: "n", Kind: schema.Integer}}}
	insert := []change.Change{{Table: ledger, After: change.Row{}.Append([]byte("1")), Commit: &change.Commit{}}}
	for name, c := range map[string]struct {
		// events holds p for the XA PREPARE, c for its commit and r for its rollback. Each is one byte of binlog.
		events    string
		firstMark int
		listed    []string
		want      int
	}{
		"it had ended before the view":     {"pc", 2, nil, 0},
		"it was still listed":              {"pc", 2, []string{"x"}, 1},
		"it was logged between the marks":  {"pc", 1, nil, 1},
		"it was prepared before the scan":  {"c", 1, []string{"x"}, 1},
		"it was rolled back":               {"pr", 2, []string{"x"}, 0},
		"its name has been prepared again": {"pcp", 3, []string{"x"}, 0},
	} {
		w := newWindow([]*schema.Table{ledger}, at(0))
		w.view = source.Bracket{Before: at(c.firstMark), After: at(len(c.events)), Prepared: c.listed, Reported: true}
		for i, event := range c.events {
			b := &change.Batch{Transactions: 1, End: at(i + 1)}
			if event == 'p' {
				b.XA, b.Prepared, b.Changes = "x", true, insert
				w.addRows(b)
			} else {
				w.addOutcome("x", event == 'c', true, true)
			}
			if err := w.endBatch(b); err != nil {
				t.Fatal(err)
			}
		}
		if got := w.candidates(); got != c.want {
			t.Errorf("%s: %d transactions are uncertain, want %d", name, got, c.want)
		}
	}
}
