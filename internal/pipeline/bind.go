package pipeline

import (
	"context"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// tablesPerGlance bounds the definitions that are in memory as text.
const tablesPerGlance = 1000

// binding is a target table that was found fit for a table's rows.
type binding struct {
	writer      *apply.Target
	projection  *route.Projection
	theirs      *schema.Table
	fingerprint string
}

// destination is the table that rows are written to.
func (s *session) destination(t *table) schema.Name {
	if t.Plan.Shadow {
		return s.shadow(t)
	}
	return t.Target
}

func (s *session) destinations(tables []*table) []schema.Name {
	names := make([]schema.Name, len(tables))
	for i, t := range tables {
		names[i] = s.destination(t)
	}
	return names
}

// bind checks the target table before the first write to it.
func (s *session) bind(ctx context.Context, conn *server.Conn, t *table) (err error) {
	if t.bound == nil {
		t.bound, err = s.binding(ctx, conn, t, t.Plan.Shadow)
	}
	return fault.About(t.Source, err)
}

func (s *session) binding(ctx context.Context, conn *server.Conn, t *table, shadow bool) (_ *binding, err error) {
	b, name := &binding{}, t.Target
	if b.projection, err = s.project(t, t.known()); err != nil {
		return nil, err
	}
	ours := b.projection.Final()
	if shadow {
		name, ours = s.shadow(t), b.projection.Table
	}
	// In this order, a change in between shows as a stale fingerprint.
	if b.fingerprint, err = target.Fingerprint(ctx, conn, name); err != nil {
		return nil, err
	}
	if b.theirs, err = target.Definition(ctx, conn, name); err == nil {
		err = s.fitBinding(t, b, name, ours, shadow)
	}
	if err == nil && !t.outlet.Triggers {
		err = check.NoTriggers(ctx, conn, name)
	}
	if err != nil {
		return nil, err
	}
	return b, nil
}

// bindAlike binds, in one round trip, those of a batch's live mirrors whose
// target tables say just what the source's do. Any other is left to bind.
func (s *session) bindAlike(ctx context.Context, f *feed, b *change.Batch) error {
	if s.rules.Source.MariaDB != s.rules.Target.MariaDB {
		return nil
	}
	unbound, seen := map[string][]*table{}, map[*schema.Table]bool{}
	for i := range b.Changes {
		if definition := b.Changes[i].Table; !seen[definition] {
			seen[definition] = true
			if t := s.tables[definition.Name]; t.live() && t.bound == nil && t.Definition == definition && f.takes(t) && t.verbatim() && !t.holdsMore() {
				unbound[t.Target.Database] = append(unbound[t.Target.Database], t)
			}
		}
	}
	for _, all := range unbound {
		for tables := range slices.Chunk(all, tablesPerGlance) {
			if err := s.leader.Use(func(store *target.Store) error {
				shown, defaults, err := target.Glance(ctx, store.Conn, s.destinations(tables))
				for i := 0; i < len(tables) && err == nil; i++ {
					s.adoptAlike(tables[i], shown[i], defaults)
				}
				return err
			}); err != nil && fault.From(err).Code.Transient() { // bind says which table any other is about
				return err
			}
		}
	}
	return nil
}

func (s *session) adoptAlike(t *table, shown string, defaults map[string]string) {
	projection, err := s.project(t, t.Definition)
	b := &binding{projection: projection, theirs: route.Twin(t.Definition, t.Target, shown, defaults), fingerprint: target.FingerprintOf(shown)}
	if err == nil && b.theirs != nil && projection.Final() == t.Definition && s.fitBinding(t, b, t.Target, t.Definition, false) == nil {
		t.bound = b
	}
}

// fitBinding gives a binding its writer, if the table that it has found takes our rows.
func (s *session) fitBinding(t *table, b *binding, name schema.Name, ours *schema.Table, shadow bool) (err error) {
	switch {
	case b.theirs == nil:
		err = fault.New(fault.TargetMismatch, fmt.Sprintf("%s is gone from the target", name), "copy it again with `replicatord refresh`")
	case !shadow && (t.holdsMore() || t.Plan.Staged):
		err = s.rules.Takes(b.projection, b.theirs, t.Plan.Tailored)
	default:
		err = s.rules.Fits(ours, b.theirs, t.Plan.Inactive)
	}
	if err == nil {
		err = s.rules.CascadesAlike(ours, b.theirs, func(parent schema.Name) bool { return s.tables[parent] != nil })
	}
	if err != nil {
		return err
	}
	w := apply.NewTarget(ours, b.theirs)
	w.Exact, w.Idempotent = t.live() || t.Plan.View, (t.Plan.Loose || t.Plan.Dirty || t.Plan.Doubt.CoversRows()) && !shadow
	w.Append, w.Stamped, w.Ordered = ours == b.projection.Log, b.projection.Stamped(), !shadow && (t.outlet.Ordered || t.outlet.Triggers)
	w.Ordered = w.Ordered || !w.Append && b.projection.Declared() // collapsing would hide a duplicate
	w.MissesCascades = s.acceptsOrphans(t) && slices.ContainsFunc(b.projection.Source.ForeignKeys, schema.ForeignKey.Cascades)
	b.writer = w
	return nil
}

// unbind forgets what was found of a table, also by the other shards of it.
func (s *session) unbind(t *table) {
	if t.bound, t.trail = nil, nil; !t.lens().Merge {
		return
	}
	for _, branches := range s.branches {
		for _, other := range branches {
			if other.Target == t.Target && (other.live() || other.trail != nil) {
				if other.trail = nil; other.live() {
					other.bound = nil
				}
			}
		}
	}
}

// existing returns a target table's definition, or nil.
func (s *session) existing(ctx context.Context, name schema.Name) (definition *schema.Table, err error) {
	err = s.leader.Use(func(store *target.Store) error {
		definition, err = target.Definition(ctx, store.Conn, name)
		return err
	})
	return definition, err
}

// inspectTarget fails if someone has altered or replaced a live table's target.
func (s *session) inspectTarget(ctx context.Context, t *table) error {
	t.bound = nil
	return s.bindAsLeader(ctx, t)
}

func (s *session) bindAsLeader(ctx context.Context, t *table) error {
	return s.leader.Use(func(store *target.Store) error { return s.bind(ctx, store.Conn, t) })
}

// takesRows fails unless the table itself, and not its shadow, takes our rows.
func (s *session) takesRows(ctx context.Context, t *table) error {
	return s.leader.Use(func(store *target.Store) error {
		_, err := s.binding(ctx, store.Conn, t, false)
		return err
	})
}
