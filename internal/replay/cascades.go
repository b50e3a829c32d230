package replay

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/schema"
)

// MySQL 9.6 logs the child rows that a cascade changes, and flags those events. Older servers and MariaDB do not.
//
// Only an event tells whether its cascades were logged. A server that logs its own may replicate from one that does not, or may have
// been one. So the server's setting only decides how tables are planned, and every cascade that the pipeline is not ready to repeat is
// guarded. The reader stops before the first unlogged change that can set one off, and then:
//
//   - If the target's foreign keys can repeat it, the pipeline starts again with its tables in groups.
//   - If it comes from a table whose definition is not known, that is read from the source (ancestors.go).
//   - If the source does not show that definition as it was, the tables below it are put in doubt.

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
	// ancestor is the table whose definition is not known, if the state is not readable. Otherwise the target has the key.
	ancestor schema.Name
	state    ancestorState
}

func (u *unloggedCascade) Error() string { return "a cascade was not logged" }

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
			if how := t.Repetition(k); how == tableset.Explicitly || how == tableset.ByForeignKey && !tables.Rules.RepeatsCascades() {
				watches.add(tables, known, how, unloggedCascade{child: t, key: k, state: readable})
			}
		}
	}
	return watches
}

func (w *cascadeWatches) add(tables *tableset.Set, known ancestors, how tableset.Repetition, hit unloggedCascade) {
	definition := func(name schema.Name) *schema.Table { return cmp.Or(tables.DefinitionOf(name), known[name].definition) }
	for name, cause := range filter.CascadeCauses(hit.key, definition) {
		watch := cascadeWatch{CascadeCause: cause, definition: definition(name), hit: hit}
		if how == tableset.Explicitly || known[name].state == unread {
			watch.hit.ancestor, watch.hit.state = name, known[name].state
		}
		switch state := known[name].state; {
		case watch.definition == nil && state != absent && (state != coveredByDoubt || how == tableset.ByForeignKey):
			w.everywhere = append(w.everywhere, watch)
		case how == tableset.ByForeignKey:
			watch.hit = hit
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
		switch {
		case at >= 0:
			return new(own[at].hit)
		case len(watches.everywhere) > 0:
			return new(watches.everywhere[0].hit)
		}
		return nil
	}
}

// handleUnloggedCascade deals with the error with which a guard has stopped the reader.
func (r *Replayer) handleUnloggedCascade(ctx context.Context, u *unloggedCascade) error {
	if err := r.abandonTransaction(ctx); err != nil {
		return err
	}
	switch t := u.child; {
	case !r.Tables.Tracks(t) || t.RowDefinition() == nil: // It has stopped taking rows since the reader learned of it.
	case u.state == readable:
		return r.startRepeatingCascades(ctx)
	case u.state == hidden:
		return r.bisect(filter.ParentHidden(t.Source, u.ancestor), 1)
	case u.state == changing:
		r.doubtDescendants(u.ancestor)
	default:
		if err := r.Reader.readAncestors(ctx); err != nil {
			return err
		}
	}
	return r.commitAndReopen(ctx, r.Tables.NewChange())
}

// doubtDescendants puts the tables below an ancestor in doubt, so that its changes need not be read until the statement that redefines it.
func (r *Replayer) doubtDescendants(name schema.Name) {
	cause := tableset.RowsInDoubt(doubt.UnknownCascade, fmt.Sprintf("a cascade from %s may not have been logged, and the source has redefined that table since", name))
	for _, edge := range r.Tables.Cascades.Below(name) {
		for _, t := range reachedThrough(r.Tables, edge) {
			r.Tables.Doubts.Raise(t, cause)
		}
	}
	r.Reader.ancestors[name] = ancestor{state: coveredByDoubt}
}

// restartViewBelow ends a copy under a read view if a statement redefines a table that cascades to it. The view's reader would
// decode the older rows of that table with the newer definition.
func (r *Replayer) restartViewBelow(c *tableset.SchemaChange, d translate.DDL) {
	view := r.Tables.View
	if view != nil && slices.ContainsFunc(r.Tables.Cascades.WithAncestors(view.Tables)[len(view.Tables):], func(t *schema.Table) bool { return redefines(d, t.Name) }) {
		c.Restart(view.Tables[0])
	}
}

// startRepeatingCascades has the next attempt keep the tables that a cascade joins in step.
func (r *Replayer) startRepeatingCascades(ctx context.Context) error {
	r.Log.Info("the binlog holds a cascade that was not logged, so the target now repeats such cascades", zap.Stringer("position", r.Transaction.Checkpoint.Position))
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
