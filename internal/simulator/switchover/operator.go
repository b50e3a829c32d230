package switchover

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/replicatord/replicatord/internal/cutover"
	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
)

const (
	// stepDone is a test hook of the operator's, who reaches it after each switch.
	stepDone = "step-done"
	// operatorPatience outlasts all the faults of a scenario.
	operatorPatience = 10 * time.Minute
)

// operate makes the setup's switches. Once the faults are over, one more is enough.
func (w *world) operate() {
	setup := w.scenario.Setup
	for made := range len(setup.Fences) {
		var calm bool
		w.locked(func() { calm = len(w.scenario.Faults) > 0 && len(w.faults) == 0 && w.calm() })
		done := func() bool { return len(w.committed) > made && w.settled() }
		if !w.repeat(done, func(ctx context.Context, p *process, try int) { w.cutOver(ctx, p, made, try) }) || calm {
			return
		}
		w.locked(func() { w.thawAt(stepDone, nil) })
	}
	if setup.End == Finish {
		w.repeat(func() bool { return w.primary.record.Ended() }, w.finish)
	}
}

// repeat runs a command until its work is done, and reports whether it is. It does not wait for a command that is frozen.
func (w *world) repeat(done func() bool, command func(ctx context.Context, p *process, try int)) (succeeded bool) {
	for start, try, over := time.Now(), 0, false; !over; time.Sleep(500*time.Millisecond + 7) {
		w.locked(func() {
			switch {
			case w.violation != nil, !w.breach().IsZero():
				over = true
			case w.command != nil && !w.command.dead && w.command.thawed == nil:
			case done():
				over, succeeded = true, true
			case try > 0 && w.scenario.Setup.GivesUp:
				over = true
			case time.Since(start) > operatorPatience:
				w.require(false, "a switch can be made", "%s", w.describe())
			case w.settled():
				try++
				number := try
				w.command = w.spawn(fmt.Sprintf("command%d", len(w.processes)), func(ctx context.Context, p *process) { command(ctx, p, number) })
			}
		})
	}
	return succeeded
}

func (w *world) finish(ctx context.Context, p *process, _ int) {
	err := cutover.EndWayBack(ctx, p.on(cutover.Route{}, "command"), p.log, func(cutoverstate.Server) error { return nil })
	w.locked(func() {
		w.require(err != nil || w.servers[1].record.Ended(), "the command's exit tells the outcome", "--finish has ended nothing")
	})
}

// cutOver is the command for the switch that follows a number of others.
func (w *world) cutOver(ctx context.Context, p *process, made, try int) {
	route, err := cutover.Locate(ctx, p.on(cutover.Route{}, "plan"))
	if err != nil {
		return
	}
	planned, err := w.plan(ctx, p.on(route, "plan"), route.Record.LastID(), made)
	if err != nil {
		return
	}
	if handover := &planned.Plan.Handover; w.scenario.Setup.Spoiled && try == 1 {
		handover.CreateTriggers = append(handover.CreateTriggers, statement(spoil)...)
	}
	planned.ID = "of " + p.name
	both := p.on(route, "command")
	requester := &cutover.Requester{Settler: both.settler(), LastSwitch: route.Record.LastID()}
	done, err := requester.Request(ctx, planned, func(ctx context.Context) error {
		old, err := both.DialSource(ctx, planned.Old.Address)
		if err != nil {
			return err
		}
		defer old.Close()
		return old.AmendCutover(ctx, func(r *cutoverstate.Record) error {
			return r.Propose(planned, cutoverstate.Staged, planned.Plan.OldLast)
		})
	})
	w.locked(func() {
		if !p.dead {
			w.noteExit(exit{id: planned.ID, number: planned.Number, committed: done != nil, err: err}, ctx.Err() != nil)
		}
	})
}

func statement(sql string) []cutoverstate.Statement {
	return []cutoverstate.Statement{{SQL: []byte(sql)}}
}

// plan looks at the records as package admin does.
func (w *world) plan(ctx context.Context, both servers, lastSwitch string, made int) (planned cutoverstate.Switch, err error) {
	record, err := both.OfTarget(ctx)
	if err != nil {
		return planned, err
	}
	old, err := both.OfSource(ctx, "")
	if err = cmp.Or(err, record.CheckReceives(lastSwitch)); err != nil {
		return planned, err
	}
	setup, last := w.scenario.Setup, cmp.Or(record.Last, &cutoverstate.Switch{})
	if last.Number != made || old.Pending != nil && old.Phase != cutoverstate.Staged {
		return planned, fault.New(fault.CutoverBlocked, "another switch is under way, or has been made", "")
	}
	describe := func(s *server) cutoverstate.Server {
		return cutoverstate.Server{Address: s.name, Identity: s.name, Persists: s.persists}
	}
	planned = cutoverstate.Switch{
		Number: made + 1, Direction: record.Direction().Opposite(), Fence: setup.Fences[made], Old: describe(both.target.other), New: describe(both.target),
		WayBack: setup.End != NoReverse || made+1 < len(setup.Fences),
		Plan: cutoverstate.Plan{
			Timeout: setup.Timeout, Commands: commands.Digest(), HasHook: setup.Hook, OldLast: old.LastID(),
			Unfences: setup.Fences[made] == cutoverstate.ByCommand || last.Fence == cutoverstate.ByCommand,
			Handover: cutoverstate.Handover{
				StopEvents: statement(disableEvent), RestartEvents: statement(enableEvent), StartEvents: statement(enableEvent),
				CreateTriggers: statement(createTrigger), DropCreatedTriggers: statement(dropTrigger), DropTriggers: statement(dropTrigger),
			},
		},
	}
	return planned, nil
}
