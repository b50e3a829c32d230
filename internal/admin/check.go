package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/replicatord/replicatord/internal/backend"
	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/stream"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/withhold"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Check makes the checks of a start, by the same code, and goes on past each that fails.
//
// DDL may run meanwhile. A table on the source then changes while it is read, or a leader follows the statement, and the target's
// tables no longer fit the records that the check has read. A check whose errors may have such a cause is made again.
func (p *Pipeline) Check(ctx context.Context) *check.Report {
	const mostTries = 5
	for try := 1; ; try++ {
		r, outdated := p.checkOnce(ctx)
		if !outdated || try == mostTries {
			return r
		}
	}
}

func (p *Pipeline) checkOnce(ctx context.Context) (r *check.Report, outdated bool) {
	s := p.newSession()
	defer s.Close()
	r, before := p.check(ctx, s)
	if metDDL := slices.ContainsFunc(r.Errors, comesFromConcurrentDDL); metDDL || len(r.Errors) == 0 || before == nil {
		return r, metDDL
	}
	now, err := s.Store.Load(ctx, true)
	return r, err == nil && now != nil && (now.Intent != nil && now.Leader != "" || !maps.Equal(before, shapesOf(now)))
}

// comesFromConcurrentDDL reports whether a table was altered while its definition was read, or dropped after it was listed.
func comesFromConcurrentDDL(f *fault.Error) bool {
	return f.Table != "" && (f.Code == fault.ServerBusy && server.Number(f) == 0 || server.Absent(f))
}

// shapes tells what the records demand of each target table.
type shapes map[schema.Name]string

// shapesOf returns nil for a pipeline without a state.
func shapesOf(state *target.State) shapes {
	if state == nil {
		return nil
	}
	found := shapes{}
	for _, t := range state.Tables {
		if found[t.Slot()] = t.State().String(); t.Definition != nil {
			found[t.Slot()] += " " + t.Definition.Create
		}
	}
	return found
}

// check also returns the shapes that it has compared the target with.
func (p *Pipeline) check(ctx context.Context, s *session.Session) (*check.Report, shapes) {
	r := &check.Report{}
	defer r.Tidy()
	store, state := p.checkTarget(ctx, s, r)
	read := shapesOf(state)
	p.Hook.At("check-read-state")
	if !p.checkSource(ctx, s, r, state) || r.Fail(s.DescribeTarget(ctx)) {
		return r, nil
	}
	r.Advise(s.Source.Advice(ctx, s.Tables.Rules, s.Store))
	r.Advise(p.Config.Limits.Unmeasured(ctx))
	chosen, listing := s.Lister.Followable(ctx)
	r.Tables = len(chosen)
	// Without the grant for that, the check of the binlog has said all that can be said of its filters.
	for _, f := range fault.All(listing) {
		if f.Code != fault.GrantMissing && f.Code != fault.BinlogDisabled {
			r.Fail(f)
		}
	}
	ledger, err := s.Withholding.Check(ctx, state)
	r.Fail(err)
	s.Tables.Ledger, s.Tables.Stored = ledger, state != nil
	if state != nil && !s.Tables.SnapshotOnly {
		r.Advise(s.Lister.CheckMatched(ctx))
	} else if !r.Fail(s.Lister.CheckMatched(ctx)) && state == nil && p.Config.Start != nil && len(r.Errors) == 0 {
		changes, err := s.Locator().Locate(ctx, *p.Config.Start)
		r.Fail(err)
		chosen = slices.DeleteFunc(chosen, changes.Touches) // The target need not fit their present definitions.
	}
	if !fault.Is(listing, fault.SameTables) {
		checkTables(ctx, s, store, r, state, chosen)
		if store != nil {
			checkObjects(ctx, s, r)
		}
	}
	return r, read
}

// checkTarget returns no store if the target does not answer or its state is damaged, and a blind one if the account may not read the state.
func (p *Pipeline) checkTarget(ctx context.Context, s *session.Session, r *check.Report) (*backend.Store, *target.State) {
	store, err := p.openTarget(ctx, s)
	if r.Fail(err) {
		return nil, nil
	}
	r.Target = p.Config.Target.String() + ", " + store.Info().String()
	r.Fail(store.CheckStateFits(ctx))
	r.Advise(check.LaterGrants(ctx, store.Raw.Conn, p.Config.StateDatabase))
	state, err := store.Load(ctx, true)
	if !fault.Is(err, fault.GrantMissing) { // CheckStateFits has told of that.
		r.Fail(err)
	}
	store.Raw.Blind = err != nil
	if fault.Is(err, fault.StateUnreadable) { // Our own tables would pass for someone else's, with the advice to drop them.
		return nil, nil
	}
	return store, state
}

// checkSource reports whether a source has answered. It leaves the session's checkpoint at the end of the binlog.
func (p *Pipeline) checkSource(ctx context.Context, s *session.Session, r *check.Report, state *target.State) bool {
	from := session.Origin(state)
	unreachable := r.Fail(s.OpenSource(ctx, state, from))
	relayHasMore := p.withRelays().Check(ctx, s.Source, from, r)
	if unreachable {
		return false
	}
	r.Source = s.Profile.Endpoint.String() + ", " + s.Profile.Info.String()
	for _, host := range p.Config.Sources {
		if host != s.Profile.Endpoint {
			r.Advise(fault.At("after a failover to "+host.String(), checkHost(ctx, host)))
		}
	}
	failed := r.Fail(s.Source.CheckBinlog(ctx))
	s.Checkpoint.Position, _ = s.Source.Head(ctx)
	// A server checks privileges first, so this tells of the grant even where there is no binlog.
	if _, err := s.Source.Probe(ctx, s.Checkpoint.Position); !failed || fault.Is(err, fault.GrantMissing) {
		failed = r.Fail(err) || failed
	}
	if from != nil && !failed && !s.Tables.SnapshotOnly {
		if err := checkResumable(ctx, s, *from); !relayHasMore || !fault.Is(err, fault.BinlogUnavailable) {
			r.Fail(err)
		}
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

// checkResumable fails unless the binlog can be read on from a position.
func checkResumable(ctx context.Context, s *session.Session, from position.Position) error {
	rebased, err := s.Source.Rebase(ctx, from)
	if err != nil {
		return err
	}
	c := s.Binlog.From(rebased.Position, stream.NoTables)
	if c.Seek, err = s.Source.CheckHistory(ctx, c.From); err != nil {
		return err
	}
	reader, err := s.Binlog.Open(ctx, c)
	if err == nil {
		reader.Close()
	}
	return err
}

// checkTables checks each chosen table on the source and, unless the store is nil, on the target.
func checkTables(ctx context.Context, s *session.Session, store *backend.Store, r *check.Report, state *target.State, chosen []schema.Name) {
	unplanned, err := takeStock(ctx, s, state, chosen)
	r.Fail(err)
	unplanned = slices.DeleteFunc(unplanned, func(t *tableset.Table) bool {
		cause := withhold.Suspicion(s.Tables, t)
		return cause != nil && r.Fail(cause)
	})
	interrupted := state != nil && state.Intent != nil
	// Each of these holds the databases for one piece of advice on grants.
	copies, adopted, locked := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, t := range s.Tables.List() {
		seen := t.Copy.Seen
		r.Advise(s.Source.Caveats(ctx, s.Tables.Translator(), seen))
		if !seen.Keyed() && seen.Engine != "InnoDB" && !s.Tables.SnapshotOnly {
			locked[t.Source.Database] = true
		}
		if store == nil {
			continue
		}
		copies[t.Target.Database] = true
		if t.Live() && !interrupted {
			binder := replay.Binder{Catalog: store, Tables: s.Tables}
			r.Fail(cmp.Or(store.CheckGrants(ctx, t.Target, check.Rows()...), binder.Bind(ctx, t)))
			if t.Binding != nil {
				r.Advise(s.Tables.Servers.CheckNotExposed(seen, t.Binding.Definition))
			}
		} else if existing, _ := store.Definition(ctx, t.Target); existing != nil && !t.Owned() {
			adopted[t.Target.Database] = true
		}
	}
	for _, database := range slices.Sorted(maps.Keys(locked)) {
		r.Advise(check.Locks(ctx, backend.RawSource(s.Source).Conn, database))
	}
	if store == nil {
		return
	}
	_, err = s.Planner.Plan(ctx, unplanned, nil)
	r.Fail(err)
	for _, t := range unplanned {
		if projection, err := t.Project(t.Copy.Seen); err == nil { // Otherwise the plan has failed.
			r.Fail(check.Filter(ctx, backend.RawSource(s.Source).Conn, projection))
			check.Text(ctx, backend.RawSource(s.Source).Conn, s.Tables.Servers, projection, r)
		}
	}
	for _, database := range slices.Sorted(maps.Keys(copies)) {
		r.Advise(check.LaterGrants(ctx, store.Raw.Conn, database))
		if adopted[database] {
			r.Advise(store.CheckSeesTriggers(ctx, database))
		}
	}
}
