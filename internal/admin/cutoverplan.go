package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/backend"
	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/cutover"
	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/fence"
	"github.com/replicatord/replicatord/internal/monitoring/report"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/schema"
)

// recentVerification is the age beyond which a verification no longer speaks for a cutover.
const recentVerification = 24 * time.Hour

// CutoverRequest is what the operator asks for.
type CutoverRequest struct {
	// Direction is the one that the pipeline is to have afterwards.
	Direction cutoverstate.Direction
	// Fence is "" for that of the last switch, or else read_only.
	Fence   cutoverstate.Fence
	WayBack bool
	Timeout time.Duration
}

// CutoverPlan is what a switch would do, and what stands in its way. Its JSON names are a compatibility promise.
type CutoverPlan struct {
	// From and To describe the old primary and the new one.
	From    string             `json:"from"`
	To      string             `json:"to"`
	Fence   cutoverstate.Fence `json:"fence"`
	WayBack bool               `json:"way_back"`
	Tables  int                `json:"tables"`
	Steps   []cutover.Step     `json:"steps"`
	// Blockers keep the switch from being made, and Risks are what the operator must accept.
	Blockers []*fault.Error `json:"blockers"`
	Risks    []*fault.Error `json:"risks"`

	planned cutoverstate.Switch
	// wayBack holds the records with which the pipeline starts in the other direction.
	wayBack target.Update
}

// cutoverPlanner makes a CutoverPlan. It only reads.
type cutoverPlanner struct {
	*Pipeline
	session *session.Session
	state   *target.State
	// old is the present primary, and new the one to be.
	old, new fence.Server
	findings check.Report
	// differing holds the tables that behave otherwise on the target, by the difference.
	differing map[string][]schema.Name
	plan      CutoverPlan
}

func (s *cutoverPlanner) block(why, remedy string) {
	s.findings.Fail(fault.New(fault.CutoverBlocked, why, remedy))
}

func (s *cutoverPlanner) risk(what, remedy string) {
	s.findings.Advise(fault.New(fault.CutoverRisk, what, remedy))
}

// PlanCutover lists the steps of a switch, what blocks it, and what the operator must accept. It changes nothing.
func (p *Pipeline) PlanCutover(ctx context.Context, request CutoverRequest) (*CutoverPlan, error) {
	s := &cutoverPlanner{Pipeline: p, session: p.newSession(), differing: map[string][]schema.Name{}}
	defer s.session.Close()
	if err := s.connect(ctx, request); err != nil {
		return nil, err
	}
	stateSQL, err := s.describe(ctx, request)
	if err != nil {
		return nil, err
	}
	for _, inspect := range []func(context.Context) error{s.inspectPipeline, s.inspectGrants, s.inspectFence, s.inspectTables, s.inspectTransactions} {
		if err := inspect(ctx); err != nil {
			return nil, err
		}
	}
	s.findings.Tidy()
	s.plan.Blockers, s.plan.Risks = s.findings.Errors, s.findings.Advice
	s.plan.Steps = cutover.Steps(s.plan.planned, p.Config.Cutover, stateSQL)
	return &s.plan, nil
}

func (s *cutoverPlanner) connect(ctx context.Context, request CutoverRequest) error {
	store, err := s.openTarget(ctx, s.session)
	if err != nil {
		return err
	}
	if s.state, err = store.Load(ctx, true); err != nil {
		return err
	}
	if err := s.checkSwitchable(s.state, request); err != nil {
		return err
	}
	if err := s.session.OpenSource(ctx, s.state, session.Origin(s.state)); err != nil {
		return err
	}
	if err := s.session.DescribeTarget(ctx); err != nil {
		return err
	}
	switch tables := s.session.Tables; {
	case tables.SnapshotOnly:
		return fault.New(fault.CutoverBlocked, "a load does not follow the source's writes", "cut over a pipeline of `replicatord run`")
	case tables.SameServer:
		return fault.New(fault.CutoverBlocked, "source and target are one server", "to move a database within a server, stop its writers and run `replicatord wait`")
	}
	source := backend.RawSource(s.session.Source)
	s.old, s.new = fence.Server{Conn: source.Conn, Endpoint: source.Endpoint}, fence.Server{Conn: store.Raw.Conn, Endpoint: s.Config.Target}
	s.session.Restore(s.state)
	return nil
}

// checkSwitchable fails for a switch that the pipeline's direction rules out.
func (p *Pipeline) checkSwitchable(state *target.State, request CutoverRequest) error {
	if state == nil {
		return p.errNoState()
	}
	record := state.Cutover
	switch {
	case record.Underway():
		return fault.New(fault.CutoverBlocked, "a switch is under way", "see `replicatord status`; any running instance undoes or finishes it")
	case record.Ended():
		return cutoverstate.ErrEnded()
	case record.Direction() == cutoverstate.Reverse && request.Direction == cutoverstate.Reverse:
		return fault.New(fault.CutoverBlocked, "the pipeline has been cut over already", "go back with `replicatord cutover --back`, or end the way back with --finish")
	case record.Direction() == request.Direction:
		return fault.New(fault.CutoverBlocked, "the pipeline runs forward, so there is nothing to go back from", "leave --back out")
	}
	record.Watch = cutoverstate.Watch{} // A breach is listed among the blockers.
	return record.CheckReceives(p.Config.LastSwitch)
}

// describe fills in the switch, and returns the statements that would create the old primary's state tables.
func (s *cutoverPlanner) describe(ctx context.Context, request CutoverRequest) (stateSQL []string, err error) {
	last, commands := cmp.Or(s.state.Cutover.Last, &cutoverstate.Switch{Fence: cutoverstate.ReadOnly}), s.Config.Cutover
	planned := cutoverstate.Switch{
		ID: rand.Text(), Number: last.Number + 1, Direction: request.Direction, Fence: cmp.Or(request.Fence, last.Fence), WayBack: request.WayBack, Unpaired: last.Unpaired,
		Plan: cutoverstate.Plan{
			Timeout: request.Timeout, Position: s.state.Position, Tables: cutover.Digest(s.state.Tables), Commands: commands.Digest(), HasHook: commands.Hook != "",
		},
	}
	planned.Plan.Unfences = planned.Fence == cutoverstate.ByCommand || last.Fence == cutoverstate.ByCommand
	if planned.Plan.Unfences && commands.Fence == "" {
		s.findings.Fail(fault.New(fault.ConfigInvalid, "a fence by command has no commands", "set cutover.fence_command and cutover.unfence_command in the file, and reload the daemon"))
	}
	if planned.Old, err = describeServer(ctx, s.old); err != nil {
		return nil, fault.At("source", err)
	}
	if planned.New, err = describeServer(ctx, s.new); err != nil {
		return nil, fault.At("target", err)
	}
	s.plan = CutoverPlan{
		From: planned.Old.Address + ", " + s.old.Conn.Info.String(), To: planned.New.Address + ", " + s.new.Conn.Info.String(),
		Fence: planned.Fence, WayBack: planned.WayBack, Tables: len(s.session.Tables.List()), planned: planned,
	}
	return s.inspectOldState(ctx)
}

func describeServer(ctx context.Context, s fence.Server) (described cutoverstate.Server, err error) {
	described = cutoverstate.Server{Address: s.Endpoint.Address(), Identity: s.Conn.Info.Identity}
	if described.Persists, err = s.Persists(ctx); err == nil {
		described.WasReadOnly, err = s.ReadOnly(ctx)
	}
	return described, err
}

// oldState names the pipeline's state on the old primary.
func (p *Pipeline) oldState(old server.Endpoint) target.Config {
	c := p.servers().State()
	c.Endpoint = old
	return c
}

// inspectOldState makes sure that the switch overwrites no other pipeline's state. The account may lack the grant to see that yet.
func (s *cutoverPlanner) inspectOldState(ctx context.Context) (stateSQL []string, err error) {
	store, err := target.Open(ctx, s.oldState(s.old.Endpoint))
	if err != nil {
		return nil, err
	}
	defer store.Close()
	found, err := store.Exists(ctx)
	if !found {
		return store.CreateSQL(), unlessDenied(err)
	}
	record, err := store.Cutover(ctx)
	if err != nil {
		return nil, unlessDenied(fault.At("source", err))
	}
	s.plan.planned.Plan.OldLast = record.LastID()
	state, err := store.Load(ctx, false)
	ours := record.Last != nil && record.LastID() == s.state.Cutover.LastID()
	switch {
	case err != nil:
		return nil, unlessDenied(err)
	case record.Pending != nil && record.Phase != cutoverstate.Staged:
		s.block("the source records a switch that is under way", "see `replicatord status` for the pipeline of this name that has it as its target")
	case !ours && !record.Ended() && (record.Last != nil || state != nil):
		s.block(fmt.Sprintf("the source holds the state of another pipeline named %q", s.Config.Name),
			"end that one with `replicatord cutover --finish`, or stop and `reset` it; or give this one another --name and on_existing: sync")
	}
	claims, err := store.Claims(ctx)
	for t := range s.session.Tables.Each {
		if claim, claimed := claims[t.Source]; claimed {
			s.block(fmt.Sprintf("pipeline %q writes %s on the source", claim.Pipeline, t.Source), "end that one with `replicatord cutover --finish`, or exclude the table from it")
		}
	}
	return nil, unlessDenied(err)
}

// unlessDenied drops the error of a query that a missing grant prevents. That grant is a blocker of its own.
func unlessDenied(err error) error {
	if fault.Is(err, fault.GrantMissing) {
		return nil
	}
	return err
}

func (s *cutoverPlanner) inspectPipeline(ctx context.Context) error {
	state, timeout := s.state, s.plan.planned.Plan.Timeout
	head, err := s.session.Source.Head(ctx)
	if err != nil {
		return err
	}
	switch lag := report.New(s.Config.State(), state).ReplayLagSeconds; {
	case !state.Cutover.Watch.Breach.IsZero():
		s.findings.Fail(state.Cutover.Watch.Breach.Err())
	case state.Paused:
		s.findings.Fail(target.ErrPaused())
	case state.Error != nil:
		s.block("the pipeline is held up by "+string(state.Error.Code)+": "+state.Error.Message, state.Error.Remedy)
	case state.Delay() > 0:
		s.block("the target is delayed", "take delay out of the configuration, and let it catch up")
	case len(state.Requests) > 0 || state.Intent != nil || len(state.Verifying) > 0:
		s.block("a refresh, a schema change or a verification is under way", "let it end")
	case !state.Position.Covers(head) && lag > timeout.Seconds()/2:
		s.block(fmt.Sprintf("the target is %.1f s behind, which is over half the timeout", lag), "see that an instance runs, and run `replicatord wait`")
	}
	switch v := state.Verified; {
	case v != nil && v.Tally.Differences > v.Tally.Repaired:
		s.block("the last verification has found differences", "run `replicatord verify --repair`")
	case v == nil || v.Age > recentVerification || v.Tally.Uncompared > 0:
		s.risk("no verification of all tables has ended in the last 24 hours", "run `replicatord verify` first")
	}
	return nil
}

func (s *cutoverPlanner) inspectGrants(ctx context.Context) error {
	return s.addBlockers(cutoverGrants(ctx, s.session, s.old.Conn, s.new.Conn, s.plan.planned))
}

// addBlockers makes a blocker of each of an error's faults that needs a person, and returns any other.
func (s *cutoverPlanner) addBlockers(err error) error {
	for _, f := range fault.All(err) {
		if f.Code.Transient() {
			return f
		}
	}
	s.findings.Fail(err)
	return nil
}

func (s *cutoverPlanner) inspectFence(ctx context.Context) error {
	planned := s.plan.planned
	if planned.Fence != cutoverstate.ReadOnly {
		return nil
	}
	if !planned.Old.Persists {
		s.findings.Advise(fault.New(fault.CutoverRisk, fmt.Sprintf("%s cannot keep the fence over a restart; the daemon puts it up again within moments, and reports any write in between", s.old.Conn.Info),
			"put this line into its my.cnf now, and take it out once this server is the primary again").With(fault.Fix{Server: "source", Setting: fence.Setting}))
	}
	switch {
	case !planned.New.WasReadOnly:
		s.risk("the target takes anyone's writes already, and will refuse them in all its databases for the length of the switch", "make it read_only first")
	case !planned.New.Persists:
		s.findings.Advise(fault.New(fault.CutoverRisk, fmt.Sprintf("%s is read-only after a restart only if its my.cnf says so", s.new.Conn.Info),
			"keep read_only=ON there until the switch, and change that line once it is the primary").With(fault.Fix{Server: "target", Setting: "read_only=OFF"}))
	}
	through, err := s.old.Bypassers(ctx)
	switch {
	case fault.Is(err, fault.GrantMissing):
		s.risk("the source account cannot list the accounts that can write through the fence, such as root", "see that the application uses none; SELECT on mysql.* lets it list them")
	case err != nil:
		return fault.At("source", err)
	case len(through.Accounts) > 0:
		s.risk("these accounts can write through the fence: "+listFirstFew(through.Accounts, func(name string) string { return name }), "see that neither the application nor any job uses them")
	}
	if len(through.Procedures) > 0 {
		s.risk("these procedures run as a privileged account, and so write through the fence for whoever calls them: "+listFirstFew(through.Procedures, schema.Name.String),
			"give them another definer or SQL SECURITY INVOKER; or keep the application from the old primary with --fence command")
	}
	channels, err := server.Records(ctx, s.old.Conn.Conn, s.old.Conn.Info.ReplicaStatusSQL())
	if slices.ContainsFunc(channels, func(r server.Record) bool { return cmp.Or(r["Replica_SQL_Running"], r["Slave_SQL_Running"]) == "Yes" }) {
		s.block("the source replicates from another server, which read_only does not stop", "make the primary the pipeline's source, or fence that with --fence command")
	}
	return cmp.Or(unlessDenied(fault.At("source", err)), s.inspectUnchosenTables(ctx))
}

func (s *cutoverPlanner) inspectUnchosenTables(ctx context.Context) error {
	listed, err := s.session.Source.Catalog(ctx, func(database string) bool {
		return !server.SystemDatabase(database) && database != s.Config.StateDatabase
	})
	if unchosen := slices.DeleteFunc(listed.Tables, s.session.Tables.Rules.Chooses); len(unchosen) > 0 {
		s.risk("these tables are not chosen, and would be fenced too: "+listFirstFew(unchosen, schema.Name.String), "choose them; or, to move only a part of the server, use --fence command")
	}
	return err
}

// listFirstFew lists the first items, and counts the rest.
func listFirstFew[T any](items []T, text func(T) string) string {
	const listed = 10
	if len(items) > listed {
		return fmt.Sprintf("%s and %d more", server.List(items[:listed], text), len(items)-listed)
	}
	return server.List(items, text)
}

// inspectTransactions comes last, so that its answer is fresh. It needs the grants of a cutover.
func (s *cutoverPlanner) inspectTransactions(ctx context.Context) error {
	if slices.ContainsFunc(s.findings.Errors, func(f *fault.Error) bool {
		return f.Code == fault.GrantMissing && f.Fix != nil && f.Fix.Server == "source"
	}) {
		return nil
	}
	timeout := s.plan.planned.Plan.Timeout
	writers, err := s.old.Writers(ctx)
	if err != nil {
		return fault.At("source", err)
	}
	for _, w := range writers {
		if w.Age >= max(timeout/2, 2*time.Second) {
			s.block(fmt.Sprintf("session %d of %s has been writing on the source for %s", w.Session, w.User, w.Age), fmt.Sprintf("let it commit, or end it with KILL %d", w.Session))
		}
	}
	// Where XA is in use, some transaction is always prepared for a moment. The pause also lets InnoDB refresh its list for the leader.
	before, err := server.Records(ctx, s.old.Conn.Conn, "XA RECOVER")
	if err = cmp.Or(err, clock.Sleep(ctx, fence.WriterPoll)); err != nil || len(before) == 0 {
		return fault.At("source", err)
	}
	after, err := server.Records(ctx, s.old.Conn.Conn, "XA RECOVER")
	if slices.ContainsFunc(after, func(a server.Record) bool {
		return slices.ContainsFunc(before, func(b server.Record) bool { return a["data"] == b["data"] })
	}) {
		s.block("an XA transaction stays prepared on the source", "commit or roll back what XA RECOVER lists")
	}
	return fault.At("source", err)
}
