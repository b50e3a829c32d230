package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Only an event tells whether its cascades were logged. A server that logs its own may replicate
// from one that does not, or may have been one. So the server's setting only decides how tables
// are planned, and every cascading foreign key that the target is not ready to repeat is guarded.
// The reader stops before the first unlogged cascade that reaches such a key, and then:
//
//   - If the target can repeat it, the pipeline starts again with its tables in groups.
//   - If not, a live mirror is copied again. Any other table stops with the remedy.

// cascadeWatch is one way in which a table's changes reach a guarded foreign key.
type cascadeWatch struct {
	route.CascadeCause
	// definition is that of the changed table, or nil if it is not known.
	definition *schema.Table
	hit        unloggedCascade
}

// cascadeWatches holds the watches by changed table.
type cascadeWatches struct {
	byTable map[schema.Name][]cascadeWatch
	// everywhere holds those that follow a parent whose own foreign keys are not known.
	everywhere []cascadeWatch
}

// unloggedCascade is the error with which the reader stops.
type unloggedCascade struct {
	child *table
	key   schema.ForeignKey
	// repeatable is set if the target has the key.
	repeatable bool
	// unread is a parent whose definition must be read before anything can be told.
	unread *schema.Name
	xa     bool
}

func (u *unloggedCascade) Error() string { return "a cascade was not logged" }

// ancestor is what the source says of a table that has no stored definition, but may cascade to one that has.
type ancestor struct {
	// definition is nil if the table is gone, or if the account may not read it. Hidden is set in the latter case.
	definition *schema.Table
	hidden     bool
}

// watchCascades finds the foreign keys to guard.
func (s *session) watchCascades() cascadeWatches {
	watches := cascadeWatches{byTable: map[schema.Name][]cascadeWatch{}}
	for t := range s.each {
		if t.known() == nil {
			continue
		}
		for _, k := range t.known().ForeignKeys {
			if !k.Cascades() {
				continue
			}
			p, err := s.project(t, t.known())
			repeatable := err == nil && s.rules.CanRepeat(p, k)
			if repeatable && !s.rules.RepeatsCascades() || !repeatable && !s.acceptsOrphans(t) {
				s.watchKey(&watches, unloggedCascade{child: t, key: k, repeatable: repeatable})
			}
		}
	}
	return watches
}

func (s *session) acceptsOrphans(t *table) bool {
	return s.rules.AcceptOrphans || t.outlet.Mapping != nil && t.outlet.AcceptOrphans
}

func (s *session) watchKey(watches *cascadeWatches, hit unloggedCascade) {
	definition := func(name schema.Name) *schema.Table {
		if stored := s.definitionOf(name); stored != nil {
			return stored
		}
		return s.ancestors[name].definition
	}
	for name, cause := range route.CascadeCauses(hit.key, definition) {
		watch := cascadeWatch{CascadeCause: cause, definition: definition(name), hit: hit}
		switch a, asked := s.ancestors[name]; {
		case watch.definition == nil && !asked:
			watch.hit.unread = &name
			watches.everywhere = append(watches.everywhere, watch)
		case watch.definition == nil && a.hidden:
			watches.everywhere = append(watches.everywhere, watch)
		default:
			watches.byTable[name] = append(watches.byTable[name], watch)
		}
	}
}

// cascadeGuard returns the guard for a table's deletes and updates, or nil if it needs none. The reader's goroutine calls it.
func (s *session) cascadeGuard(name schema.Name) binlog.CascadeGuard {
	watches := s.catalog.Load().watches
	own := watches.byTable[s.rules.Name(name.Database, name.Table)]
	if len(own)+len(watches.everywhere) == 0 {
		return nil
	}
	return func(c binlog.ParentChange) error {
		at := slices.IndexFunc(own, func(w cascadeWatch) bool {
			return c.Deletes && w.Deletes || !c.Deletes && w.FiresOnUpdate(w.definition, c.Changed)
		})
		var hit unloggedCascade
		switch {
		case at >= 0:
			hit = own[at].hit
		case len(watches.everywhere) > 0:
			hit = watches.everywhere[0].hit
		default:
			return nil
		}
		hit.xa = c.XA
		return &hit
	}
}

// cascadeNotLogged handles the error with which a guard has stopped the reader.
func (s *session) cascadeNotLogged(ctx context.Context, u *unloggedCascade) error {
	t, e := u.child, &edit{}
	switch {
	case !s.tracks(t) || t.known() == nil: // it has stopped taking rows since the reader learned of it
	case u.unread != nil:
		if err := s.readAncestors(ctx); err != nil {
			return err
		}
	case u.repeatable:
		return s.startRepeating(ctx)
	// A copy that a cascade meets may never end, and one made now would miss an XA transaction that commits later.
	case t.live() && !t.holdsMore() && !u.xa && s.parentsChosen(ctx, t):
		s.recopy(e, t, fmt.Sprintf("a cascade from %s was not logged, and the target cannot repeat it; choose that table too", u.key.Parent))
	case !s.rules.Carries(u.key):
		return s.blame(route.ParentNotChosen(t.Source, u.key.Parent), 1)
	default:
		return s.blame(route.CascadeMissed(t.Source, u.key.Parent, t.Target), 1)
	}
	if err := s.abandonTransaction(ctx); err != nil {
		return err
	}
	if err := s.carryOut(ctx, e); err != nil {
		return err
	}
	return s.openStream(ctx)
}

// readAncestors reads the definitions that the watches lack, level by level.
func (s *session) readAncestors(ctx context.Context) error {
	if s.ancestors == nil {
		s.ancestors = map[schema.Name]ancestor{}
	}
	for more := true; more; {
		more = false
		for _, watch := range s.watchCascades().everywhere {
			name := watch.hit.unread
			if name == nil {
				continue
			}
			if _, asked := s.ancestors[*name]; asked {
				continue
			}
			definition, err := schema.Read(ctx, s.source.Conn.Conn, *name)
			if err != nil && fault.From(err).Code.Transient() {
				return fault.At("source", err)
			}
			s.ancestors[*name] = ancestor{definition: definition, hidden: err != nil && !server.Absent(err) && !errors.Is(err, schema.ErrNotTable)}
			more = true
		}
	}
	return nil
}

// forgetAncestors drops the ancestors' definitions at a statement, which may change any of them. The reader waits meanwhile.
func (s *session) forgetAncestors() {
	if len(s.ancestors) > 0 {
		clear(s.ancestors)
		s.publish()
	}
}

// startRepeating has the next attempt keep the tables that a cascade joins in step.
func (s *session) startRepeating(ctx context.Context) error {
	s.Log.Info("the binlog holds a cascade that was not logged, so the target now repeats such cascades", zap.Stringer("position", s.position))
	if err := s.abandonTransaction(ctx); err != nil {
		return err
	}
	e := &edit{}
	for _, t := range s.tables {
		if t.live() && t.Plan.Unlinked && slices.ContainsFunc(t.Definition.ForeignKeys, schema.ForeignKey.Cascades) {
			s.recopy(e, t, "a cascade that was not logged came before the table had its foreign keys again")
		}
	}
	if err := s.carryOut(ctx, e); err != nil {
		return err
	}
	s.sawUnloggedCascade = true
	return errAgain
}

// guardKept is the guard for the stored rows of an XA transaction, which an earlier process may have read.
func (s *session) guardKept(b *change.Batch) error {
	if s.rules.RepeatsCascades() || !slices.ContainsFunc(b.Changes, func(c change.Change) bool {
		return c.Cascades && c.Before != nil && slices.ContainsFunc(s.links.References[c.Table.Name], schema.ForeignKey.Cascades)
	}) {
		return nil
	}
	s.sawUnloggedCascade = true
	return errAgain
}
