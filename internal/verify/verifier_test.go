package verify

import (
	"testing"

	"github.com/replicatord/replicatord/internal/checksum"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/pkg/schema"
)

// What a scan has found so far says nothing about a table that has changed under it.
func TestScanEndsWhenItsTableChanges(t *testing.T) {
	name := schema.Name{Database: "shop", Table: "orders"}
	for _, c := range []struct {
		name      string
		meanwhile func(*tableset.Set, *tableset.Table)
		ends      bool
	}{
		{"unchanged", func(*tableset.Set, *tableset.Table) {}, false},
		{"dropped", (*tableset.Set).Untrack, true},
		{"altered", func(_ *tableset.Set, t *tableset.Table) {
			t.Do(tablestate.Altered{Definition: &schema.Table{Name: name}})
		}, true},
		// The records of one source table share a definition, so a new copy can get the very same one.
		{"being copied again with the same definition", func(_ *tableset.Set, t *tableset.Table) {
			definition := t.Definition
			t.Do(tablestate.Restarted{})
			t.Do(tablestate.CopyPlanned{Definition: definition, Plan: t.Plan})
		}, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			tables := &tableset.Set{Rules: &filter.Rules{}}
			tables.Load([]*tablestate.Table{{Source: name, Target: name}}, nil)
			table := tables.First(name)
			table.Do(tablestate.Created{Definition: &schema.Table{Name: name}})
			run := &verification{scan: &tableScan{table: table, definition: table.Definition, unrepaired: make([]checksum.ID, 1)}}
			// Replay is too far behind for a repair, so a scan that goes on asks no server.
			v := &Verifier{Tables: tables, Transaction: &replay.Transaction{Checkpoint: &replay.Checkpoint{Lag: 2 * maxRecheckLag}}}

			c.meanwhile(tables, table)
			if err := v.stepTable(t.Context(), run); fault.Is(err, fault.NotCompared) != c.ends || !c.ends && err != nil {
				t.Errorf("the next step gave %v, and the scan should end: %t", err, c.ends)
			}
		})
	}
}
