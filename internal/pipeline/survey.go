package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/schema"
	"github.com/replicatord/replicatord/pkg/snapshot"
)

// survey checks inspected tables on both servers, and changes neither. It fails with all that is wrong.
func (s *session) survey(ctx context.Context, store *target.Store, tables []*table) (blueprints []*blueprint, err error) {
	claims, err := store.Claims(ctx)
	if err != nil {
		return nil, err
	}
	var errs []error
	shadowed, staged := map[int]bool{}, map[int]bool{}
	for _, t := range tables {
		b := &blueprint{table: t, plan: t.Plan, shared: claims[t.Target].Shared}
		if claim, claimed := claims[t.Target]; claimed && (!claim.Shared || !t.lens().Merge) {
			err = fault.New(fault.TableClaimed, fmt.Sprintf("pipeline %q already writes %s", claim.Pipeline, t.Target),
				"exclude the table from one of the two pipelines, or give it merge: true in both")
		} else if err = s.assess(ctx, store, b); err == nil && b.existing == nil && claim.Live {
			err = fault.New(fault.TargetMismatch, fmt.Sprintf("%s is gone from the target, with the shards of pipeline %q", t.Target, claim.Pipeline), "refresh those too")
		} else if err == nil {
			blueprints = append(blueprints, b)
		}
		if fault.Is(err, fault.ConnectionFailed) {
			return nil, err
		}
		if group := s.groupOf(t); group != 0 && b.plan.Shadow && !s.drafting {
			shadowed[group], staged[group] = true, staged[group] || b.plan.Staged
		}
		errs = append(errs, fault.About(t.Source, err))
	}
	fitted := map[schema.Name]*fitting{}
	for _, b := range blueprints {
		p, group := &b.plan, s.groupOf(b.table)
		adopted := b.existing != nil && !p.Shadow && !p.Disposable
		p.Shadow, p.Staged, err = p.Shadow || shadowed[group], p.Staged || staged[group], nil
		if p.Staged || p.Tailored {
			err = s.fit(ctx, store, b, fitted)
		}
		if err == nil && (!adopted || p.Shadow) && (!s.drafting || b.existing == nil && !p.Staged) {
			err = s.draw(ctx, store, b)
		}
		errs = append(errs, fault.About(b.table.Source, err))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return blueprints, nil
}

// assess decides what kind of copy a table gets.
func (s *session) assess(ctx context.Context, store *target.Store, b *blueprint) error {
	t, p := b.table, &b.plan
	p.Former = nil
	now, err := s.project(t, t.seen)
	if err != nil {
		return err
	}
	if err := cmp.Or(s.rules.Orphans(t.seen), s.rules.Incomplete(now, t.outlet)); err != nil {
		return err
	}
	was := s.previous(*p)
	if t.guarded() {
		err = s.rules.Admits(t.Source, was.Table, now.Table)
	}
	if err != nil {
		return err
	}
	if err := s.granted(ctx, store, t.Target, check.Rows()...); err != nil {
		return err
	}
	if b.existing, err = target.Definition(ctx, store.Conn, t.Target); err != nil {
		return err
	}
	if b.existing == nil && !s.Config.CreateTables && !s.drafting {
		return errMissing(t.Target.String())
	}
	size, err := s.source.Size(ctx, t.Source)
	if p.Estimate = size.Rows; err != nil {
		return err
	}
	p.View = !snapshot.Pageable(t.seen) || s.groupOf(t) != 0 || apply.Collides(now.Table, s.rules.MappedTable(now.Table))
	for xid := range s.prepared {
		p.Missed = append(p.Missed, xid)
	}
	if t.lens().Merge && !s.drafting {
		if err := s.findPredecessor(ctx, store, b); err != nil {
			return err
		}
	}
	if s.source.Unlogged {
		if err := s.frame(ctx, store, b); err != nil {
			return err
		}
	}
	if b.existing != nil && !p.Owned && !s.leftByUs(*p, b.existing) {
		return s.takeOver(ctx, store, b)
	}
	return s.placeCopy(ctx, store, b)
}

// placeCopy decides where the copy of a table of ours goes: into the table, into a shadow that replaces it, or into a stage.
func (s *session) placeCopy(ctx context.Context, store *target.Store, b *blueprint) error {
	t, p := b.table, &b.plan
	p.Owned, p.Tailored = true, p.Tailored && b.existing != nil
	if s.abandonedHasOwn(*p, b.existing) {
		p.KeepAbandoned()
	}
	p.Abandoned = nil
	if b.existing != nil && !t.lens().Accumulates() && !p.Tailored && !s.drafting {
		if err := s.protectTriggers(ctx, store, b); err != nil {
			return err
		}
	}
	p.Staged = t.lens().Accumulates() || p.Tailored
	p.Disposable = !p.Staged && (b.existing == nil || p.Disposable)
	p.Shadow = !p.Disposable
	return nil
}

// fitting is what the shards of one survey have made of their table so far.
type fitting struct {
	table  *schema.Table
	shards []*route.Projection
}

// fit writes the statements after which a table that holds more takes this one's rows.
func (s *session) fit(ctx context.Context, store *target.Store, b *blueprint, fitted map[schema.Name]*fitting) error {
	t, now := b.table, b.table.projected
	f := cmp.Or(fitted[t.Target], &fitting{table: b.existing})
	fitted[t.Target] = f
	if b.plan.Previous == nil && len(f.shards) > 0 {
		if err := route.Agree(f.shards[0], now, t.Target); err != nil {
			return err
		}
	}
	if f.shards = append(f.shards, now); f.table == nil {
		shape, err := s.rules.Shape(now.Final())
		if err != nil {
			return err
		}
		// Another pipeline's shard may be making it too.
		b.fitting = []string{strings.Replace(shape.SQL(t.Target.SQL()), "CREATE TABLE", "CREATE TABLE IF NOT EXISTS", 1)}
		f.table = s.rules.Made(now.Final(), shape, t.Target)
		return s.granted(ctx, store, t.Target, check.Create)
	}
	x := route.Reshaping{Was: s.previous(b.plan), Now: now, Target: f.table, Inactive: b.plan.Inactive, Tailored: b.plan.Tailored}
	needed, err := s.rules.Extend(x)
	switch b.fitting, b.plan.Inactive = needed.Statements, needed.Inactive; {
	case err != nil || len(b.fitting) == 0:
		return err
	case b.existing != nil && x.Was == nil && s.rules.Adds(now, f.table) != nil:
		return s.rules.Adds(now, f.table)
	case !s.Config.CreateTables && !s.drafting:
		return errMissing("what " + b.fitting[0] + " makes")
	}
	f.table = needed.Table
	return s.granted(ctx, store, t.Target, check.Alter)
}

// draw writes the statements that make a table, or its shadow.
func (s *session) draw(ctx context.Context, store *target.Store, b *blueprint) error {
	t, name, shadow := b.table, b.table.Target, s.shadow(b.table)
	// A shadow gets its keys at the swap. A parent is fit that is made with this table, or not before.
	shape, unlinked, err := s.shape(t, t.seen, func(parent *table) bool {
		return b.plan.Shadow || !parent.Plan.Owned && parent.Plan.Previous == nil || parent.Plan.Disposable || slices.Contains(s.group(t), parent)
	})
	if b.plan.Unlinked = unlinked; err != nil {
		return err
	}
	if err := s.deferIndexes(ctx, b, &shape); err != nil {
		return err
	}
	for _, sequence := range shape.Sequences {
		options, err := s.source.Sequence(ctx, sequence)
		if err != nil {
			return err
		}
		to := s.rules.Destination(sequence)
		b.making = append(b.making, s.createDatabaseSQL(to.Database, sequence.Database), "CREATE SEQUENCE IF NOT EXISTS "+to.SQL()+options)
	}
	if t.Plan.Shadow || b.plan.Shadow {
		b.clearing = append(b.clearing, "DROP TABLE IF EXISTS "+shadow.SQL())
	}
	switch {
	case b.existing == nil || b.plan.Staged:
	case b.plan.Disposable:
		b.clearing = append(b.clearing, "DROP TABLE "+name.SQL())
	default:
		if release := s.rules.Release(b.existing, s.lastLive(b.plan)); release != "" {
			b.clearing = append(b.clearing, release)
		}
	}
	if b.plan.Shadow {
		constraints := shape.DeferConstraints()
		shape.Items = append(shape.Items, route.StandIns(constraints, shadow, func(parent schema.Name) (schema.Name, bool) {
			return store.Shadow(parent), s.groupOf(t) != 0 && slices.ContainsFunc(s.group(t), func(m *table) bool { return m.Target == parent })
		})...)
		b.making = append(b.making, shape.SQL(shadow.SQL()))
	} else {
		b.making = append(b.making, shape.SQL(name.SQL()))
		if drop := s.rules.DropGrownIndexes(t.projected.Table, name); drop != "" {
			b.making = append(b.making, drop)
		}
	}
	if b.plan.Staged {
		return s.granted(ctx, store, shadow, check.Create)
	}
	if b.existing == nil && !s.hasState { // later on, an old table of ours may have the names of its keys
		if err := check.Creatable(ctx, store.Conn, t.projected.Table, name); err != nil {
			return err
		}
	}
	needs := []check.Privilege{check.Create}
	if len(t.projected.Table.ForeignKeys) > 0 {
		needs = append(needs, check.References)
	}
	if len(b.plan.Unbuilt) > 0 {
		needs = append(needs, check.Alter)
	}
	return s.granted(ctx, store, name, needs...)
}

// deferIndexes leaves off those that are quicker to build after the rows, and those that a stage does not need.
func (s *session) deferIndexes(ctx context.Context, b *blueprint, shape *route.Shape) error {
	t := b.table
	if b.plan.Staged && t.seen.Keyed() {
		shape.DeferIndexes(s.links.References[t.Source])
	}
	// A server builds the index of a table with cascades only while it keeps writers out.
	if b.plan.Staged || t.uncopied || s.drafting || t.seen.Query != "" || !b.plan.View && slices.ContainsFunc(t.seen.ForeignKeys, schema.ForeignKey.Cascades) {
		return nil
	}
	large, err := s.source.Exceeds(ctx, t.Source, s.Config.ChunkBytes/typicalRowBytes)
	if server.Absent(err) || !large && err == nil {
		return nil
	}
	for _, index := range shape.DeferIndexes(s.links.References[t.Source]) {
		b.plan.Unbuilt = append(b.plan.Unbuilt, target.Index{Name: index.Name, SQL: index.SQL})
	}
	return err
}

func (s *session) granted(ctx context.Context, store *target.Store, name schema.Name, privileges ...check.Privilege) error {
	if s.drafting { // another account may run the SQL
		return nil
	}
	return check.Grants(ctx, store.Conn, name, privileges...)
}
