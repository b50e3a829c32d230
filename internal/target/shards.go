package target

import (
	"cmp"
	"context"
	"slices"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Namesake is another pipeline's shard of a merged table, whose source table has the same name as ours.
type Namesake struct {
	Pipeline string
	Phase    tablestate.Phase
	Plan     tablestate.StoredPlan
	// Position is the pipeline's. It is zero for a load, and after a reset.
	Position position.Position
}

// Namesakes finds the other pipelines' records for a slot, in every state database that the account may read.
func (s *Store) Namesakes(ctx context.Context, slot schema.Name) (namesakes []Namesake, err error) {
	databases, err := server.Records(ctx, s.Conn.Conn, "SELECT table_schema d FROM information_schema.tables WHERE table_name="+server.String(tablesTable))
	if err != nil {
		return nil, at(err)
	}
	for _, database := range databases {
		state := Config{StateDatabase: database["d"]}
		records, err := server.Records(ctx, s.Conn.Conn, "SELECT pipeline, phase, plan, position FROM "+state.table(tablesTable)+
			" LEFT JOIN "+state.table(pipelinesTable)+" USING (pipeline) WHERE pipeline<>"+server.String(s.Pipeline)+
			" AND target_database="+server.String(slot.Database)+" AND target_table="+server.String(slot.Table))
		if err != nil && !server.Absent(err) && !fault.Is(err, fault.GrantMissing) {
			return nil, at(err)
		}
		for _, r := range records {
			n := Namesake{Pipeline: r["pipeline"], Phase: tablestate.Phase(r["phase"])}
			if err := cmp.Or(decode(r["plan"], &n.Plan), decode(r["position"], &n.Position)); err != nil {
				return nil, err
			}
			namesakes = append(namesakes, n)
		}
	}
	slices.SortFunc(namesakes, func(a, b Namesake) int { return cmp.Compare(a.Pipeline, b.Pipeline) })
	return namesakes, nil
}
