package pipeline

import (
	"cmp"
	"context"
	"fmt"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/schema"
)

// takeOver decides what becomes of a target table that someone else made.
func (s *session) takeOver(ctx context.Context, store *target.Store, b *blueprint) error {
	t, p, now := b.table, &b.plan, b.table.projected
	p.Owned, p.Previous, p.Inactive = true, nil, nil
	if t.lens().Accumulates() {
		return s.joinOthers(ctx, store, b)
	}
	used := check.Unused(ctx, store.Conn, t.Target, "TRUE")
	hasRows, policy := fault.Is(used, fault.TargetNotEmpty), s.Config.OnExisting
	p.Tailored = t.outlet.Triggers || s.rules.Fits(now.Table, b.existing, nil) != nil
	_, unfit := s.rules.Extend(route.Reshaping{Now: now, Target: b.existing, Tailored: true})
	if unfit = cmp.Or(unfit, s.inert(ctx, store.Conn, t, now.Table, b.existing, s.rules.Chooses)); unfit == nil {
		p.View = p.View || apply.Collides(now.Table, b.existing)
	}
	if t.outlet.Replaces && unfit == nil { // the mode gives up the rows, and not the table
		policy = config.Replace
	}
	switch {
	case t.uncopied && (hasRows || used == nil):
		p.Mixed, b.hadRows = hasRows && policy == config.Upsert, hasRows
		return unfit
	case policy == config.Replace && (hasRows || fault.Is(unfit, fault.TargetMismatch)):
		p.Tailored = p.Tailored && unfit == nil
		p.Shadow, p.Staged = true, p.Tailored
		return nil
	case policy == config.Upsert && hasRows && !now.Table.Keyed():
		return fault.New(fault.TargetNotEmpty, fmt.Sprintf("%s on the target holds rows, and has no key to upsert by", t.Target),
			"empty or exclude that table, or set on_existing: replace")
	case policy == config.Upsert && hasRows:
		p.Loose, p.Mixed, p.Shadow, p.Staged = true, true, p.Tailored, p.Tailored // a chunk would reset the table's own columns
		return unfit
	}
	return cmp.Or(used, unfit)
}

// joinOthers is takeOver for a table whose other rows are expected, but for a history's and this very shard's.
func (s *session) joinOthers(ctx context.Context, store *target.Store, b *blueprint) error {
	t, p, lens := b.table, &b.plan, b.table.lens()
	p.Shadow, p.Staged, p.Tailored = true, true, !lens.Merge
	if err := s.inert(ctx, store.Conn, t, t.projected.Table, b.existing, s.rules.Chooses); err != nil {
		return err
	}
	if lens.Merge && !route.Sharded(b.existing) {
		err := check.Unused(ctx, store.Conn, t.Target, "TRUE")
		if fault.Is(err, fault.TargetNotEmpty) {
			err = fault.New(fault.TargetNotEmpty, fmt.Sprintf("%s on the target holds rows that belong to no shard", t.Target), "empty or drop that table, or merge into another")
		}
		return err
	}
	if lens.Mode.Loads() || t.outlet.Replaces && !t.uncopied {
		return nil
	}
	err := check.Unused(ctx, store.Conn, t.Target, t.projected.Own(""))
	if b.hadRows = fault.Is(err, fault.TargetNotEmpty); t.uncopied {
		return onlyTransient(err) // a table that has yet to get our columns holds none of our rows
	}
	if s.Config.OnExisting != config.Fail && fault.Is(err, fault.TargetNotEmpty) {
		p.Mixed = s.Config.OnExisting == config.Upsert && !t.history()
		return nil
	}
	return err
}

// inert fails if a target table would change rows that the source's does not.
func (s *session) inert(ctx context.Context, conn *server.Conn, t *table, ours, theirs *schema.Table, copied func(schema.Name) bool) error {
	if err := s.rules.CascadesAlike(ours, theirs, copied); err != nil || t.outlet.Triggers {
		return err
	}
	return check.NoTriggers(ctx, conn, theirs.Name)
}
