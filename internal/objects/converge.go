package objects

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/support/testhook"
	"github.com/replicatord/replicatord/pkg/schema"
)

const (
	// roundLength is how long steps may hold up replay, but for the one that runs when it ends.
	roundLength = 100 * time.Millisecond
	// maxPasses ends a cycle in which the target keeps showing an object otherwise than it was told to.
	maxPasses = 6
)

// convergence runs the steps of one cycle. Each pass over them is followed by a new plan, since a step can make others possible or
// needed: a grant can follow its view, and dropping a routine takes the grants on it away.
type convergence struct {
	// trial is the name of the scratch table, of its trigger and of the scratch view.
	trial schema.Name
	hook  testhook.Hook
	log   *zap.Logger

	plan   *Plan
	queue  []task
	passes int
	// failed holds the errors of the last pass, and progressed is set if some object's steps have all succeeded in that.
	failed     map[objectstate.ID]error
	progressed bool
	// contended is set if an object is left pending because of the target's locks or load.
	contended bool
}

type task struct {
	*item
	run *step
}

func newConvergence(trial schema.Name, hook testhook.Hook, log *zap.Logger) *convergence {
	return &convergence{trial: trial, hook: hook, log: log, failed: map[objectstate.ID]error{}}
}

// adopt takes a plan, and reports whether it has steps that are worth running. Their objects are then ours, unless they exist already.
func (c *convergence) adopt(plan *Plan) bool {
	c.plan, c.queue = plan, nil
	var later []task
	for _, it := range plan.items {
		switch err := c.failed[it.ID]; {
		case it.step == nil:
		case err != nil && fault.From(err).Code.Transient():
			c.contended = true
			it.wait(fault.From(err).Message)
		case err != nil && (!c.progressed || c.passes >= maxPasses):
			it.refuse(explainFailure(it.ID, err))
		case c.passes >= maxPasses:
			it.refuse(refusal(it.ID, "the target shows it otherwise than it was told to", ""))
		default:
			it.Ours = it.Ours || it.step.action == runStatements
			if it.first != nil {
				c.queue = append(c.queue, task{item: it, run: it.first})
			}
			later = append(later, task{item: it, run: it.step})
			delete(c.failed, it.ID)
		}
	}
	c.queue, c.progressed = append(c.queue, later...), false
	c.passes++
	return len(c.queue) > 0
}

func explainFailure(id objectstate.ID, err error) *fault.Error {
	const unknownZone = 1298
	switch f := fault.From(err); {
	case f.Code == fault.ObjectRefused:
		return f
	case f.Code == fault.GrantMissing:
		return refusal(id, f.Message, "grant that to the target account, or to the object's definer")
	case server.Number(err) == unknownZone:
		return refusal(id, f.Message, "load the time zone tables on the target")
	default:
		return refusal(id, f.Message, "change it on the source")
	}
}

func (c *convergence) done() bool { return len(c.queue) == 0 }

// round runs some steps. It fails only if the session is lost.
func (c *convergence) round(ctx context.Context, conn Conn) error {
	for start := time.Now(); !c.done() && time.Since(start) < roundLength; c.queue = c.queue[1:] {
		t := c.queue[0]
		if c.failed[t.ID] != nil {
			continue
		}
		switch err := c.perform(ctx, conn, t); {
		case fault.Is(err, fault.ConnectionFailed):
			return fault.At(string(Target), err)
		case err != nil:
			c.failed[t.ID] = err
			if !t.exists && (t.first == nil || t.run == t.first) { // Someone else may have just made one of that name.
				t.Ours = false
			}
		case t.run == t.step:
			t.Pair, c.progressed = t.step.pair, true
			message := "brought an object in step"
			if t.gone {
				message = "dropped an object"
			}
			c.log.Info(message, zap.Stringer("object", t.ID))
			c.hook.At("object-changed")
		}
	}
	return nil
}

func (c *convergence) perform(ctx context.Context, conn Conn, t task) error {
	if t.run.action == runStatements {
		return run(ctx, conn, t.run.statements...)
	}
	scratch := *t.wanted
	scratch.id.Database, scratch.id.Name, scratch.table = c.trial.Database, c.trial.Table, c.trial.Table
	if t.run.action == printView {
		scratch.id.Name += "_view"
		return cmp.Or(printAndCompare(ctx, conn, &scratch, t.item), run(ctx, conn, scratch.drop()))
	}
	drop := statement{sql: "DROP TABLE IF EXISTS " + c.trial.SQL()}
	like := statement{sql: "CREATE TABLE " + c.trial.SQL() + " LIKE " + schema.Name{Database: t.Target.Database, Table: t.wanted.table}.SQL()}
	return cmp.Or(run(ctx, conn, drop, like, scratch.create("CREATE")), run(ctx, conn, drop))
}

func printAndCompare(ctx context.Context, conn Conn, scratch *object, it *item) error {
	create := it.wanted.inSession("CREATE OR REPLACE VIEW " + sqlName(scratch.id) + it.wanted.body)
	// With the view's database as the default, a server would print its tables without that.
	if err := cmp.Or(run(ctx, conn, create), conn.Exec(ctx, "USE information_schema"), scratch.show(ctx, conn)); err != nil {
		return err
	}
	if !slices.Equal(scratch.words(), it.present.words()) {
		return errNotOurs(it.ID)
	}
	return nil
}
