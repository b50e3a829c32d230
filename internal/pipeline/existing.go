package pipeline

import (
	"cmp"
	"context"
	"fmt"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/target"
)

// takeOver decides what becomes of a target table that someone else made.
func (s *session) takeOver(ctx context.Context, store *target.Store, b *blueprint) error {
	t, p := b.table, &b.plan
	p.Owned, p.Previous, p.Inactive = true, nil, nil
	used, unfit := check.Unused(ctx, store.Conn, t.Target), s.adoptable(ctx, store, b)
	switch hasRows := fault.Is(used, fault.TargetNotEmpty); {
	case t.uncopied && (hasRows || used == nil):
		p.Mixed = hasRows && s.Config.OnExisting == config.Upsert
		return unfit
	case s.Config.OnExisting == config.Replace && (hasRows || fault.Is(unfit, fault.TargetMismatch)):
		p.Shadow = true
		return nil
	case s.Config.OnExisting == config.Upsert && hasRows && !t.seen.Keyed():
		return fault.New(fault.TargetNotEmpty, fmt.Sprintf("%s on the target holds rows, and has no key to upsert by", t.Target),
			"empty or exclude that table, or set on_existing: replace")
	case s.Config.OnExisting == config.Upsert && hasRows:
		p.Loose, p.Mixed = true, true
		return unfit
	}
	return cmp.Or(used, unfit)
}

// adoptable fails unless a table that someone else made can take the rows as it is.
func (s *session) adoptable(ctx context.Context, store *target.Store, b *blueprint) error {
	if err := s.rules.Fits(b.table.seen, b.existing, b.plan.Inactive); err != nil {
		return err
	}
	if err := s.rules.CascadesAlike(b.table.seen, b.existing, s.rules.Chooses); err != nil {
		return err
	}
	return check.NoTriggers(ctx, store.Conn, b.existing.Name)
}
