package copyplan

import (
	"context"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// A merged table tells its shards apart by the pipeline's name and the source table's. So a pipeline under
// a new name looks like a new shard, and would add rows that the table has already.

// HasRowsOfShard reports whether a merged table holds any row of one shard.
func HasRowsOfShard(ctx context.Context, values func(context.Context, string) ([]string, error), merged schema.Name, shard *transform.Projection) (bool, error) {
	found, err := values(ctx, "SELECT 1 FROM "+merged.SQL()+" WHERE "+shard.PresentRowsCondition("")+" LIMIT 1")
	return len(found) > 0, err
}

// findPredecessor keeps a shard from being added twice. If another pipeline has merged the same rows of the same
// source, it fails while that one still has the table, and takes over its rows once that has let go of it.
func (p *Planner) findPredecessor(ctx context.Context, plan *Plan) (err error) {
	t := plan.Table
	if plan.Record.Origin, err = p.Source.Origin(ctx); err != nil {
		return err
	}
	var writers []string
	if plan.Existing != nil && transform.Sharded(plan.Existing) {
		if merged, err := HasRowsOfShard(ctx, p.Target.Values, t.Target, plan.Projection); merged || err != nil {
			return err
		}
		if writers, err = p.Target.Values(ctx, plan.Projection.WritersSQL(t.Target)); err != nil {
			return err
		}
	}
	if !plan.shared && len(writers) == 0 {
		return nil
	}
	namesakes, err := p.Target.Namesakes(ctx, t.Slot())
	if err != nil {
		return err
	}
	for _, other := range namesakes {
		hasRows := slices.Contains(writers, other.Pipeline)
		writers = slices.DeleteFunc(writers, func(name string) bool { return name == other.Pipeline })
		same, err := p.readsSameRows(ctx, plan, other)
		switch {
		case err != nil:
			return err
		case same && other.Phase != tablestate.PhaseDetached:
			return fault.New(fault.TableClaimed, fmt.Sprintf("pipeline %q already merges %s of this source into %s", other.Pipeline, t.Source, t.Target),
				fmt.Sprintf("keep the name %q; or run that pipeline once with the table under exclude, after which this one takes over its rows", other.Pipeline))
		case same && hasRows:
			plan.Predecessor = other.Pipeline
		}
	}
	if len(writers) > 0 && p.Config.OnExisting == config.Fail {
		return fault.New(fault.TargetNotEmpty,
			fmt.Sprintf("%s holds rows of %s from pipeline %q, which has no state here to tell whether it read this source", t.Target, t.Source, writers[0]),
			"if it did, take that name again or delete its rows; if it read another server, set on_existing: upsert")
	}
	return nil
}

func (p *Planner) readsSameRows(ctx context.Context, plan *Plan, other target.Namesake) (bool, error) {
	ours, theirs, info := plan.Table.Plan.Mapping, other.Plan.Mapping, p.Tables.Servers.Source
	switch {
	case ours.Where != theirs.Where || ours.Query != theirs.Query:
		return false, nil
	case other.Plan.Origin == plan.Record.Origin:
		return true, nil
	case p.Tables.SnapshotOnly || other.Position == position.Position{}:
		return !info.MariaDB && slices.Contains([]string{other.Position.Server, other.Plan.Server}, info.Identity), nil
	}
	// It may have read another server of the same replica set, or stored no origin.
	offsetChecked, err := p.Source.CheckHistory(ctx, other.Position)
	if err != nil { // Unless that is transient, this source has another history.
		return false, fault.OnlyTransient(err)
	}
	files, err := p.Source.Files(ctx)
	fileChecked := slices.ContainsFunc(files, func(f source.File) bool { return f.Name == other.Position.File })
	return offsetChecked || provesSource(other, info, fileChecked), err
}

// provesSource reports whether a server that continues a namesake's position must be the namesake's source, or a replica
// of it. MariaDB's GTIDs and server ids repeat among unrelated servers. So there the proof is the creation time of the
// position's file, and it counts only for a record that has stored no origin.
func provesSource(other target.Namesake, info server.Info, fileChecked bool) bool {
	p := other.Position
	if info.MariaDB {
		return other.Plan.Origin == "" && p.Server == info.Identity && fileChecked && p.Fingerprint.Created != 0
	}
	return p.Server == info.Identity || p.GTIDs != ""
}
