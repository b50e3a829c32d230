package objects

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Switch is what a cutover must know of the objects.
type Switch struct {
	Handover cutoverstate.Handover
	// Blockers forbid the cutover, and Risks are what the operator must accept.
	Blockers, Risks []*fault.Error
	// Reverse is the ledger that the opposite direction starts with. It is nil without a way back, or if no kind is chosen.
	Reverse *objectstate.Ledger
	// Unpaired lists what the target has of its own, which the opposite direction would otherwise copy.
	Unpaired []objectstate.ID
}

// WayBack describes the two servers to the accounts that the opposite direction logs in with. Each has the Side that it has now.
type WayBack struct{ OldPrimary, NewPrimary *Server }

// switchPlanner makes a Switch from a comparison of all kinds.
type switchPlanner struct {
	Switch
	*Plan
	chosen objectstate.Choice
	back   *WayBack
	// conn converts statements to their character sets.
	conn Conn
	err  error
	// onOld is what the source's account needs for the handover.
	onOld []need
}

// PlanSwitch compares the objects of all kinds, whichever are chosen, and changes neither server. Back is nil without a way back.
func PlanSwitch(ctx context.Context, scope Scope, source, target Opener, ledger *objectstate.Ledger, back *WayBack) (Switch, error) {
	p := switchPlanner{chosen: scope.Choice, back: back}
	scope.Kinds = objectstate.Kinds()
	var err error
	if p.Plan, err = Inspect(ctx, &scope, source, target, ledger); err != nil {
		return Switch{}, err
	}
	if p.conn, err = source.OpenForObjects(ctx); err != nil {
		return Switch{}, fault.At(string(Source), err)
	}
	defer p.conn.Close()
	p.checkVisibility()
	for _, it := range p.items {
		p.checkItem(it)
	}
	p.moveTriggers(ctx)
	p.moveEvents(ctx)
	p.checkSchedulers()
	p.warnOfUnpaired()
	p.Blockers = append(p.Blockers, p.source.explain(p.onOld)...)
	if back != nil && len(p.chosen.Kinds) > 0 {
		p.planWayBack()
		p.listUnpaired()
	}
	return p.Switch, fault.At(string(Source), p.err)
}

// checkVisibility reports the grants that an account lacks to see a kind of object, since what it cannot see may be missing on the target.
func (p *switchPlanner) checkVisibility() {
	for _, c := range []*Catalog{p.source, p.target} {
		var blocking, risky []need
		for _, kind := range objectstate.Kinds() {
			switch {
			case p.chosen.Has(kind):
				blocking = append(blocking, c.unseen[kind]...)
			case kind == objectstate.Accounts:
				risky = c.unseen[kind]
			case c == p.source || p.source.unseen[kind] != nil || p.sourceHas(kind): // Nothing can be missing of a kind that the source has none of.
				blocking = append(blocking, c.unseen[kind]...)
			}
		}
		p.Blockers, p.Risks = append(p.Blockers, c.explain(blocking)...), append(p.Risks, c.explain(risky)...)
	}
}

func (p *switchPlanner) sourceHas(kind objectstate.Kind) bool {
	return slices.ContainsFunc(p.source.sorted(), func(o *object) bool { return o.id.Type.Kind() == kind && !p.scope.leavesAlone(o.id) })
}

func (p *switchPlanner) block(message, remedy string) {
	p.Blockers = append(p.Blockers, fault.New(fault.ObjectRefused, message, remedy))
}

func (p *switchPlanner) risk(message, remedy string) {
	p.Risks = append(p.Risks, fault.New(fault.ObjectRefused, message, remedy))
}

// checkItem adds the blocker or the risk of one object, if it has one.
func (p *switchPlanner) checkItem(it *item) {
	kind := it.ID.Type.Kind()
	add := fmt.Sprintf("add %s to objects", kind)
	differs := "lacks"
	if it.exists {
		differs = "has another definition of"
	}
	switch settled := it.State == objectstate.InStep || it.State == objectstate.Ready; {
	case it.State == objectstate.Unchosen:
	case p.chosen.Has(kind) && it.Error != nil:
		p.Blockers = append(p.Blockers, it.Error)
	case p.chosen.Has(kind) && !settled:
		p.block(fmt.Sprintf("the %s is pending: %s", it.ID, it.Why), "run `replicatord wait` while an instance leads")
	case p.chosen.Has(kind) || it.gone:
	case kind == objectstate.Triggers:
		p.block(fmt.Sprintf("the source has the %s, and only a cutover can move a trigger safely", it.ID), add)
	case kind == objectstate.Events && it.found.enabled:
		p.block(fmt.Sprintf("the %s is enabled, and would go on writing to the old primary", it.ID), add+", or disable it")
	case settled:
	case kind == objectstate.Accounts:
		p.risk(fmt.Sprintf("the target %s the %s", differs, it.ID), add+", create it there, or add it to exclude_accounts")
	case it.wanted != nil && it.present != nil && !p.scope.Servers.SameSeries() && it.wanted.sameButForParentheses(it.present):
		p.risk(fmt.Sprintf("the two servers print the %s with other parentheses", it.ID), add+", which has the target compare the two")
	default:
		p.block(fmt.Sprintf("the target %s the %s", differs, it.ID), fmt.Sprintf("%s, create it there as it is on the source, or add %s to exclude", add, it.ID.FullName()))
	}
}

func (p *switchPlanner) add(ctx context.Context, to *[]cutoverstate.Statement, s statement) {
	sql, err := s.encoded(ctx, p.conn)
	stored := cutoverstate.Statement{Setup: s.setup, SQL: []byte(sql)}
	if sql != s.sql {
		stored.Shown = s.sql
	}
	*to, p.err = append(*to, stored), cmp.Or(p.err, err)
}

// addEnabling spares a one-time event that has run. A server runs that again each time it is enabled.
func (p *switchPlanner) addEnabling(ctx context.Context, to *[]cutoverstate.Statement, event *object) {
	p.add(ctx, to, event.setStatus("ENABLE"))
	if !event.due.IsZero() {
		(*to)[len(*to)-1].Unless = "SELECT 1 FROM information_schema.events WHERE last_executed>=execute_at AND event_schema=" +
			server.String(event.id.Database) + " AND event_name=" + server.String(event.id.Name)
	}
}

func (p *switchPlanner) moveTriggers(ctx context.Context) {
	for _, it := range p.items { // They are in the order in which they fire, which creating them in turn keeps.
		if it.State == objectstate.Ready && p.chosen.Has(objectstate.Triggers) {
			p.add(ctx, &p.Handover.CreateTriggers, it.wanted.create("CREATE"))
			p.add(ctx, &p.Handover.DropCreatedTriggers, it.wanted.drop())
			if table := (schema.Name{Database: it.wanted.id.Database, Table: it.wanted.table}); !slices.Contains(p.Handover.TriggerTables, table) {
				p.Handover.TriggerTables = append(p.Handover.TriggerTables, table)
			}
		}
	}
	for _, o := range p.source.sorted() {
		switch table := (schema.Name{Database: o.id.Database, Table: o.table}); {
		case o.id.Type != objectstate.Trigger || p.back == nil || !p.scope.Rules.Chooses(table):
		case p.scope.leavesAlone(o.id):
			p.block(fmt.Sprintf("the %s is excluded, and would fire on the old primary for the rows of the way back", o.id), "take it out of exclude, drop it, or give --no-reverse")
		case p.chosen.Has(objectstate.Triggers):
			p.add(ctx, &p.Handover.DropTriggers, o.drop())
			// The way back tries the triggers on the old primary, and creates them there again.
			p.onOld = append(append(p.onOld, p.source.needsForBinlog(o)...), p.source.needsToDefine(p.source.Server, o.definer)...)
		}
	}
}

func (p *switchPlanner) moveEvents(ctx context.Context) {
	var onNew []need
	for _, o := range p.source.sorted() {
		excluded := p.scope.leavesAlone(o.id)
		if !o.enabled || !excluded && !p.chosen.Has(objectstate.Events) {
			continue
		}
		p.add(ctx, &p.Handover.StopEvents, o.setStatus("DISABLE"))
		p.addEnabling(ctx, &p.Handover.RestartEvents, o)
		p.onOld = append(p.onOld, p.source.needsToDefine(p.source.Server, o.definer)...)
		if excluded {
			p.risk(fmt.Sprintf("the %s is excluded, so it will be disabled on the old primary, and not enabled on the new one", o.id), "take it out of exclude, or enable it there yourself")
		}
	}
	// As a scheduler starts a run, it stores the status that the event had a moment before. That can take an ALTER EVENT back, and the
	// event would run again after a restart. The first round has taken it out of the scheduler's queue, so the second holds.
	p.Handover.StopEvents = slices.Repeat(p.Handover.StopEvents, 2)
	for _, it := range p.items {
		if it.State == objectstate.InStep && it.found != nil && it.found.enabled && p.chosen.Has(objectstate.Events) {
			p.addEnabling(ctx, &p.Handover.StartEvents, it.present)
			onNew = append(onNew, p.target.needsToDefine(p.target.Server, it.present.definer)...)
			if due, first := it.found.due, p.Handover.FirstDue; p.source.runsEvents() && !due.IsZero() && (first.IsZero() || due.Before(first)) {
				p.Handover.FirstDue = due
			}
		}
	}
	p.Blockers = append(p.Blockers, p.target.explain(onNew)...)
}

func (s *Server) runsEvents() bool { return s.variables["event_scheduler"] == "ON" }

// checkSchedulers sees that the events run after the switch if they have run before it, and only then.
func (p *switchPlanner) checkSchedulers() {
	switch state := p.target.variables["event_scheduler"]; {
	case len(p.Handover.StartEvents) == 0 || p.source.runsEvents() == p.target.runsEvents():
	case p.target.runsEvents():
		p.block("the source's enabled events do not run, since its event scheduler is off, but they would run on the target",
			"disable those events on the source, or give event_scheduler the same value on both servers")
	default:
		p.Blockers = append(p.Blockers, p.target.Info.Service.Wanting(fault.ObjectRefused, "the source has enabled events, and the target's event scheduler is off",
			server.Setting{Server: string(Target), Variable: "event_scheduler", Value: "ON", Restart: state == "DISABLED"}))
	}
}

// listUnpaired finds the target's objects and accounts that are no counterpart of the source's. An account without a grant is not
// copied until it gets one, and is then no longer the target's own.
func (p *switchPlanner) listUnpaired() {
	paired := map[objectstate.ID]bool{}
	for _, it := range p.items {
		paired[p.target.key(it.Target)] = true
	}
	for key, o := range p.target.objects {
		if !paired[key] && o.id.Type != objectstate.Trigger { // A trigger goes with its table.
			p.Unpaired = append(p.Unpaired, o.id)
		}
	}
	for id, a := range p.target.accounts {
		if !paired[id] && len(a.grants) > 0 && !p.scope.leavesAlone(id) {
			p.Unpaired = append(p.Unpaired, id)
		}
	}
	slices.SortFunc(p.Unpaired, objectstate.ID.Compare)
}

// warnOfUnpaired names, before going back, what the application may have come to rely on, and the other server has never got.
func (p *switchPlanner) warnOfUnpaired() {
	left := slices.DeleteFunc(slices.Clone(p.scope.Unpaired), func(id objectstate.ID) bool {
		if id.Type == objectstate.Account {
			return p.target.accounts[id] != nil || !p.reachesChosen(p.source.accounts[id], map[*account]bool{})
		}
		return p.source.objects[p.source.key(id)] == nil || p.target.objects[p.target.key(p.scope.onTarget(id))] != nil
	})
	if len(left) > 0 {
		p.risk("the source had these of its own before it became the primary, and the target lacks them: "+server.List(left, objectstate.ID.String),
			"create on the target those that the application needs")
	}
}

// planWayBack makes the old primary's objects ours for the opposite direction, and checks that its accounts can follow them.
func (p *switchPlanner) planWayBack() {
	p.Reverse = &objectstate.Ledger{Stale: true}
	old, state := p.back.OldPrimary, p.scope.Rules.StateDatabase
	var onOld, onNew []need
	for _, kind := range p.chosen.Kinds {
		onOld, onNew = append(onOld, old.needsToSee(kind, p.source.databases)...), append(onNew, p.back.NewPrimary.needsToSee(kind, p.target.databases)...)
		for _, database := range p.source.databases {
			onOld = append(onOld, old.needsToWrite(kind, database, state)...)
		}
	}
	for _, it := range p.items {
		if !p.chosen.Has(it.ID.Type.Kind()) || it.gone || it.State == objectstate.Unchosen {
			continue
		}
		if it.State == objectstate.InStep {
			p.Reverse.Entries = append(p.Reverse.Entries, it.Reversed())
		}
		if it.found != nil {
			onOld = append(append(onOld, p.source.needsToDefine(old, it.found.definer)...), old.needsForBinlog(it.found)...)
		}
		if a := p.source.accounts[it.ID]; a != nil {
			onOld = append(onOld, old.needsToGrant(p.grantsInScope(a), len(a.defaultRoles) > 0)...)
		}
	}
	for _, f := range slices.Concat(old.explain(onOld), p.back.NewPrimary.explain(onNew)) {
		if !slices.ContainsFunc(p.Blockers, func(reported *fault.Error) bool {
			return reported.Fix != nil && f.Fix != nil && *reported.Fix == *f.Fix
		}) {
			p.Blockers = append(p.Blockers, fault.From(fault.At("for the way back", f)))
		}
	}
}
