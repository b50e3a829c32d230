package target

import (
	"context"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Patch is one transaction of a repair.
type Patch struct {
	Table schema.Name
	// Surplus is the condition of the rows that are deleted first, or "". Then To writes Rows, unless that is nil.
	Surplus string
	To      *apply.Target
	Rows    *change.Batch
	Writes  Writes
}

// Patcher writes patches on a connection of its own.
type Patcher struct{ sideSession }

// Patcher returns the nth, which connects when it is first used.
func (l *Leader) Patcher(n int) *Patcher {
	return &Patcher{sideSession{leader: l, slot: firstLoaderSlot + MaxLoaders + n}}
}

// Commit writes a patch.
func (p *Patcher) Commit(ctx context.Context, patch Patch) error {
	return p.despiteDeadlocks(func() error { return p.patch(ctx, patch) })
}

func (p *Patcher) patch(ctx context.Context, patch Patch) error {
	if err := p.beginChecked(ctx); err != nil {
		return err
	}
	if patch.Surplus != "" {
		if _, err := p.ExecContext(ctx, "DELETE FROM "+patch.Table.SQL()+" WHERE "+patch.Surplus); err != nil {
			return at(server.ExplainData(err))
		}
	}
	if patch.Rows != nil {
		if err := p.writer.ApplyTo(ctx, patch.Rows, func(*schema.Table) (*apply.Target, error) { return patch.To, nil }); err != nil {
			return err
		}
	}
	return p.finish(ctx, p.Script(), patch.Writes, "patch-commit")
}
