package pipeline

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Check makes the checks of a start, by the same code, and goes on past each that fails.
func (p *Pipeline) Check(ctx context.Context) *check.Report {
	s, r := &session{Pipeline: p}, &check.Report{}
	defer s.close()
	defer r.Tidy()
	state := s.checkTarget(ctx, r)
	if !s.checkSource(ctx, r, state) || r.Fail(s.pair(ctx)) {
		return r
	}
	r.Advise(s.serverAdvice(ctx))
	r.Advise(s.Config.Limits.Unmeasured(ctx))
	chosen, err := s.list(ctx)
	r.Tables = len(chosen)
	// Without the grant for that, Binlog has said all that can be said of the filters.
	for _, f := range fault.All(err) {
		if f.Code != fault.GrantMissing && f.Code != fault.BinlogDisabled {
			r.Fail(f)
		}
	}
	var unfit error
	s.ledger, _, unfit = s.adoptWithheld(ctx, s.store, state)
	r.Fail(unfit)
	if s.hasState = state != nil; s.hasState && !s.source.Unlogged {
		r.Advise(s.matched(ctx))
	} else if !r.Fail(s.matched(ctx)) && !s.hasState && s.Config.Start != nil && len(r.Errors) == 0 {
		s.position = s.head
		_, err := s.locateStart(ctx, *s.Config.Start)
		r.Fail(err)
	}
	if !fault.Is(err, fault.SameTables) {
		s.checkTables(ctx, r, state, chosen)
	}
	return r
}

// checkTarget leaves the store nil if the target does not answer, and blind if the state cannot be read.
func (s *session) checkTarget(ctx context.Context, r *check.Report) (state *target.State) {
	store, err := target.Open(ctx, s.state())
	if r.Fail(err) {
		return nil
	}
	s.store, r.Target = store, s.Config.Target.String()+", "+store.Info.String()
	r.Fail(s.stateFits(ctx))
	r.Advise(check.LaterGrants(ctx, store.Conn, s.Config.StateDatabase))
	if state, err = store.Load(ctx, true); !fault.Is(err, fault.GrantMissing) { // stateFits has told of that
		r.Fail(err)
	}
	if store.Blind = err != nil; err != nil {
		return nil
	}
	return state
}

// checkSource reports whether a source has answered.
func (s *session) checkSource(ctx context.Context, r *check.Report, state *target.State) bool {
	if r.Fail(s.openSource(ctx, state, origin(state))) {
		return false
	}
	r.Source = s.source.Endpoint.String() + ", " + s.source.Info.String()
	for _, host := range s.Config.Sources {
		if host != s.source.Endpoint {
			r.Advise(fault.At("after a failover to "+host.String(), checkHost(ctx, host)))
		}
	}
	failed := r.Fail(check.Binlog(ctx, s.source))
	s.head, _ = s.source.Head(ctx)
	// Privileges come first, so this tells of the grant even where there is no binlog.
	if _, err := check.Probe(ctx, s.source, s.head); !failed || fault.Is(err, fault.GrantMissing) {
		failed = r.Fail(err) || failed
	}
	if from := origin(state); from != nil && !failed && !s.source.Unlogged {
		r.Fail(s.resumable(ctx, *from))
	}
	return true
}

func checkHost(ctx context.Context, host server.Endpoint) error {
	src, err := source.Connect(ctx, host)
	if err != nil {
		return err
	}
	defer src.Close()
	return check.Binlog(ctx, src)
}

// resumable fails unless the binlog can be read on from a position.
func (s *session) resumable(ctx context.Context, from position.Position) (err error) {
	config := s.streamConfig(from, noTables)
	if config.Seek, err = check.Continues(ctx, s.source, from); err != nil {
		return err
	}
	stream, err := binlog.Connect(ctx, config)
	if err == nil {
		stream.Close()
	}
	return err
}

// takeStock gives each chosen table the record that a leader would, and its present
// definition. It returns those whose copy has yet to be planned.
func (s *session) takeStock(ctx context.Context, state *target.State, chosen []schema.Name) (unplanned []*table, err error) {
	if state == nil {
		state = &target.State{}
		if s.store != nil {
			if state.Tables, err = s.store.Leftovers(ctx); err != nil {
				return nil, err
			}
		}
	}
	s.adopt(state)
	isChosen := map[schema.Name]bool{}
	for _, name := range chosen {
		isChosen[name] = true
	}
	for _, t := range s.every() {
		if !t.configured() || !isChosen[t.Source] {
			s.untrack(t)
			t.Restart(false)
			s.detached[t.Slot()] = cmp.Or(t.former(), t)
		}
	}
	s.collations = s.listed.Collations
	var errs []error
	for _, name := range chosen {
		for _, t := range s.missing(name) {
			if old := s.detached[t.Slot()]; old != nil {
				s.inherit(t, old, nil)
			}
			t.uncopied = s.Config.Start != nil && len(state.Tables) == 0
			s.track(t)
		}
		for _, t := range s.of(name) {
			if t.seen, err = s.definition(ctx, t); err != nil {
				errs = append(errs, err)
				s.untrack(t)
			} else if t.Definition == nil {
				s.inheritWithheld(t)
				t.Plan.First = t.Plan.First || !s.hasState
				unplanned = append(unplanned, t)
			}
		}
	}
	s.link()
	return unplanned, errors.Join(append(errs, s.namesKnown(unplanned))...)
}

func (s *session) checkTables(ctx context.Context, r *check.Report, state *target.State, chosen []schema.Name) {
	unplanned, err := s.takeStock(ctx, state, chosen)
	r.Fail(err)
	unplanned = slices.DeleteFunc(unplanned, func(t *table) bool {
		cause := s.judgeWithheld(t)
		return cause != nil && r.Fail(cause)
	})
	interrupted := state != nil && state.Intent != nil
	// These hold a database for each piece of advice on grants.
	copies, adopted, viewed := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, t := range s.every() {
		r.Advise(check.Caveats(ctx, s.source.Conn, s.rules, t.seen))
		if r.Fail(s.rules.Orphans(t.seen)); !t.seen.Keyed() && t.seen.Engine != "InnoDB" && !s.source.Unlogged {
			viewed[t.Source.Database] = true
		}
		if s.store == nil {
			continue
		}
		copies[t.Target.Database] = true
		if t.live() && !interrupted {
			r.Fail(cmp.Or(check.Grants(ctx, s.store.Conn, t.Target, check.Rows()...), s.bind(ctx, s.store.Conn, t)))
		} else if existing, _ := target.Definition(ctx, s.store.Conn, t.Target); existing != nil && !t.Plan.Owned {
			adopted[t.Target.Database] = true
		}
	}
	for _, database := range slices.Sorted(maps.Keys(viewed)) {
		r.Advise(check.Locks(ctx, s.source.Conn, database))
	}
	if s.store == nil {
		return
	}
	_, err = s.survey(ctx, s.store, unplanned)
	r.Fail(err)
	for _, database := range slices.Sorted(maps.Keys(copies)) {
		if r.Advise(check.LaterGrants(ctx, s.store.Conn, database)); adopted[database] {
			r.Advise(check.SeesTriggers(ctx, s.store.Conn, database))
		}
	}
}

// everyFault returns a first start's failure together with all else that would stop the next.
func (p *Pipeline) everyFault(ctx context.Context, first *fault.Error) error {
	p.leave()
	r := p.Check(ctx)
	if !slices.ContainsFunc(r.Errors, func(f *fault.Error) bool { return f.Code == first.Code }) {
		r.Errors = slices.Insert(r.Errors, 0, first)
	}
	return r.Err()
}
