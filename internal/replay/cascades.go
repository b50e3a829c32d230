package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/schema"
)

// MySQL 9.6 logs the child rows that a cascade changes, and flags those events. Older servers and MariaDB do not.
//
// Only an event tells whether its cascades were logged. A server that logs its own may replicate
// from one that does not, or may have been one. So the server's setting only decides how tables
// are planned, and every cascading foreign key that the target is not ready to repeat is guarded.
// The reader stops before the first unlogged cascade that reaches such a key, and then:
//
//   - If the target can repeat it, the pipeline starts again with its tables in groups.
//   - If not, a live mirror is copied again. Any other table stops with the remedy.

// cascadeWatch is one way in which a table's changes reach a guarded foreign key.
type cascadeWatch struct {
	filter.CascadeCause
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
	child *tableset.Table
	key   schema.ForeignKey
	// repeatable is set if the target has the key.
	repeatable bool
	// unread is a parent whose definition must be read before anything can be told.
	unread *schema.Name
	xa     bool
}

func (u *unloggedCascade) Error() string { return "a cascade was not logged" }

// ancestors holds the tables that have no stored definition, but may cascade to one that has.
// They are read from the source when they are needed, and forgotten at each statement.
type ancestors map[schema.Name]ancestor

type ancestor struct {
	// definition is nil if the table is gone, or if the account may not read it. Hidden is set in the latter case.
	definition *schema.Table
	hidden     bool
}

// watchCascades finds the foreign keys to guard.
func watchCascades(tables *tableset.Set, known ancestors) cascadeWatches {
	watches := cascadeWatches{byTable: map[schema.Name][]cascadeWatch{}}
	for t := range tables.Each {
		if t.RowDefinition() == nil {
			continue
		}
		for _, k := range t.RowDefinition().ForeignKeys {
			if !k.Cascades() {
				continue
			}
			p, err := t.Project(t.RowDefinition())
			repeatable := err == nil && tables.Rules.CanRepeatCascade(p, k)
			if repeatable && !tables.Rules.RepeatsCascades() || !repeatable && !t.AcceptsOrphans() {
				watches.add(tables, known, unloggedCascade{child: t, key: k, repeatable: repeatable})
			}
		}
	}
	return watches
}

func (w *cascadeWatches) add(tables *tableset.Set, known ancestors, hit unloggedCascade) {
	definition := func(name schema.Name) *schema.Table { return cmp.Or(tables.DefinitionOf(name), known[name].definition) }
	for name, cause := range filter.CascadeCauses(hit.key, definition) {
		watch := cascadeWatch{CascadeCause: cause, definition: definition(name), hit: hit}
		switch a, asked := known[name]; {
		case watch.definition == nil && !asked:
			watch.hit.unread = &name
			w.everywhere = append(w.everywhere, watch)
		case watch.definition == nil && a.hidden:
			w.everywhere = append(w.everywhere, watch)
		default:
			w.byTable[name] = append(w.byTable[name], watch)
		}
	}
}

// cascadeGuard returns the guard for a table's deletes and updates, or nil if it needs none. It runs in the reader's goroutine.
func (r *Reader) cascadeGuard(name schema.Name) binlog.CascadeGuard {
	watches := r.published.Load().watches
	own := watches.byTable[r.Tables.Rules.SourceName(name.Database, name.Table)]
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

// readAncestors reads the definitions that the watches lack, level by level.
func (r *Reader) readAncestors(ctx context.Context) error {
	if r.ancestors == nil {
		r.ancestors = ancestors{}
	}
	for more := true; more; {
		more = false
		for _, watch := range watchCascades(r.Tables, r.ancestors).everywhere {
			name := watch.hit.unread
			if name == nil {
				continue
			}
			if _, asked := r.ancestors[*name]; asked {
				continue
			}
			definition, err := r.Source.AnyDefinition(ctx, *name)
			if fault.IsTransient(err) {
				return fault.At("source", err)
			}
			r.ancestors[*name] = ancestor{definition: definition, hidden: err != nil && !server.Absent(err) && !errors.Is(err, schema.ErrNotTable)}
			more = true
		}
	}
	return nil
}

// forgetAncestors is called at each statement, since DDL may change any ancestor. The reader waits at the statement meanwhile.
func (r *Reader) forgetAncestors() {
	if len(r.ancestors) > 0 {
		clear(r.ancestors)
		r.Publish()
	}
}

// handleUnloggedCascade deals with the error with which a guard has stopped the reader.
func (r *Replayer) handleUnloggedCascade(ctx context.Context, u *unloggedCascade) error {
	t, c := u.child, r.Tables.NewChange()
	switch {
	case !r.Tables.Tracks(t) || t.RowDefinition() == nil: // It has stopped taking rows since the reader learned of it.
	case u.unread != nil:
		if err := r.Reader.readAncestors(ctx); err != nil {
			return err
		}
	case u.repeatable:
		return r.startRepeatingCascades(ctx)
	default:
		if err := r.checkCopyFixes(ctx, u); err != nil {
			return r.bisect(err, 1)
		}
		c.Recopy(t, fmt.Sprintf("a cascade from %s was not logged, and the target cannot repeat it; choose that table too", u.key.Parent))
	}
	if err := r.abandonTransaction(ctx); err != nil {
		return err
	}
	return r.commitAndReopen(ctx, c)
}

// checkCopyFixes fails unless a new copy makes up for a cascade that the target cannot repeat.
//
// Only a live mirror is copied again. Restarting a copy at each such cascade might never end. And if the cascade is in an XA
// transaction, a copy made now would miss it, since that commits later.
func (r *Replayer) checkCopyFixes(ctx context.Context, u *unloggedCascade) error {
	t := u.child
	if t.Live() && !t.Irreplaceable() && !u.xa {
		if chosen, err := r.parentsAreChosen(ctx, t); chosen || err != nil {
			return err
		}
	}
	if !r.Tables.Rules.MirrorsParentKey(u.key) {
		return filter.ParentNotChosen(t.Source, u.key.Parent)
	}
	return filter.CascadeMissed(t.Source, u.key.Parent, t.Target)
}

// startRepeatingCascades has the next attempt keep the tables that a cascade joins in step.
func (r *Replayer) startRepeatingCascades(ctx context.Context) error {
	r.Log.Info("the binlog holds a cascade that was not logged, so the target now repeats such cascades", zap.Stringer("position", r.Transaction.Checkpoint.Position))
	if err := r.abandonTransaction(ctx); err != nil {
		return err
	}
	c := r.Tables.NewChange()
	for t := range r.Tables.Each {
		if t.Live() && t.Plan.LacksForeignKeys && slices.ContainsFunc(t.Definition.ForeignKeys, schema.ForeignKey.Cascades) {
			c.Recopy(t, "a cascade that was not logged came before the table had its foreign keys again")
		}
	}
	if err := r.Schema.Commit(ctx, c); err != nil {
		return err
	}
	return r.Recovery.repeatCascades()
}
