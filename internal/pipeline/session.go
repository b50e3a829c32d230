package pipeline

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/throttle"
	"github.com/replicatord/replicatord/internal/withheld"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// session is one attempt: its connections, and the state as it has loaded and
// changed it.
type session struct {
	*Pipeline
	fail    context.CancelCauseFunc
	helpers sync.WaitGroup
	// addresses is nil for a load.
	addresses *addressWatch

	source       *source.Source
	store        *target.Store
	leader       *target.Leader
	rules        route.Rules
	sameServer   bool
	despitePause bool
	// drafting is set while the SQL for a DBA is drawn up.
	drafting bool

	// ledger is what the pipeline withholds, at the position. It is nil in a session that copies nothing.
	ledger *withheld.Ledger

	// tables holds the linked records by source name, and branches the others that
	// are chosen. Detached holds the rest by slot, and unsettled those that may need work.
	tables, detached map[schema.Name]*table
	branches         map[schema.Name][]*table
	unsettled        []*table
	// newcomers are chosen tables without a record. They join once replay
	// reaches head, since the binlog before it may create or rename them.
	newcomers []schema.Name
	joined    bool
	// resumed is set unless this session made the records.
	resumed bool
	// head is the end of the binlog when the session began.
	head position.Position

	stream  *binlog.Reader
	catalog atomic.Pointer[catalog]
	replayState
	shaping  shaping
	throttle *throttle.Throttle
	// waiting are the verifications that were last seen to wait.
	waiting      []*target.Verification
	verification *verification

	doubts   doubts
	audit    audit
	native   nativeReplication
	upstream upstream

	copier    *copier
	lookahead lookahead
	builder   builder

	sequences sequences

	view   *viewCopy
	search viewSearch
	// These are when a copy was last planned, requests were read, and the headroom was measured.
	planned, polled, measured time.Time
	// leaderSeen is when a verb that may not lead last saw another do so.
	leaderSeen time.Time

	links  route.Links
	groups map[int][]*table
	// ancestors holds the parents that were read from the source since the last statement.
	ancestors map[schema.Name]ancestor
	// listed is what the source had at head.
	listed source.Catalog
	// collations holds the default of each source database, at the position.
	collations map[string]string
	// passed holds the chosen names that are views or sequences.
	passed   map[schema.Name]bool
	prepared map[string]*prepared

	replayedXA replayedXA
}

func (s *session) run(ctx context.Context) error {
	err := s.start(ctx)
	for err == nil && !s.reached() {
		if err = s.replay(ctx); err == nil && !s.open {
			err = s.tend(ctx)
		}
	}
	if err == nil && (s.moved || s.applied || !s.progressed) {
		err = s.commit(ctx, target.Update{})
	}
	if err == nil && s.Load != nil {
		err = s.endLoad(ctx)
	}
	if err == nil {
		_, err = target.Ready(records(s.every()), s.awaited)
	}
	if err == nil && s.ended {
		err = cmp.Or(s.unjoined(ctx), s.unresolved())
	}
	if err != nil && !errors.Is(err, errReached) {
		return s.contain(s.blameDefinition(ctx, err))
	}
	if s.Load != nil {
		s.Load.summarize(s.every())
	}
	s.Log.Info("caught up", zap.Stringer("position", s.position))
	return nil
}

// idle reports whether no table has work but replay.
func (s *session) idle() bool {
	return all(s.unsettled, func(t *table) bool { return t.Phase == target.Stale })
}

// tend does what is due between two commits.
func (s *session) tend(ctx context.Context) error {
	for _, step := range []func(context.Context) error{
		s.poll, s.join, s.plan, s.copyRound, s.catchUp, s.relink, s.finish, s.tidy, s.watchReplica, s.tendAudit, s.resolveDoubts, s.tendVerification, s.commitUnsaved, s.aim,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	s.pace()
	return nil
}

func (s *session) close() {
	s.helpers.Wait()
	if s.stream != nil {
		s.stream.Close()
	}
	s.copier.close()
	s.endVerification()
	s.closeView()
	if s.source != nil {
		s.source.Close()
	}
	if s.store != nil {
		s.store.Close()
	}
}

func (s *session) start(ctx context.Context) error {
	state, err := s.connect(ctx)
	if err != nil {
		return err
	}
	s.watchAddresses(ctx)
	if state, err = s.awaitLeaseIfFit(ctx, state); err != nil {
		return err
	}
	if state == nil {
		err = s.begin(ctx)
	} else {
		err = s.resume(ctx)
	}
	switch {
	case err != nil:
	case s.Load != nil:
		err = s.beginLoad(ctx)
	case s.source.Unlogged && s.verifying != 0:
		err = s.holdLoad()
	}
	if err == nil {
		err = s.watchReplica(ctx) // before the first write
	}
	if err != nil {
		return err
	}
	return s.openStream(ctx)
}

// connect checks all that can be checked without the lease, so that a standby's
// mistakes show before it is needed.
func (s *session) connect(ctx context.Context) (state *target.State, err error) {
	if err := s.member.Beside(s.store); err != nil {
		return nil, err
	}
	if state, err = s.store.Load(ctx, false); err != nil {
		return nil, err
	}
	s.hasState = state != nil
	if err := s.openSource(ctx, state, origin(state)); err != nil {
		return nil, err
	}
	if err := check.Binlog(ctx, s.source); err != nil {
		return nil, err
	}
	if s.audit.filtered, err = s.source.Filtered(ctx); err != nil {
		return nil, err
	}
	if err := s.pair(ctx); err != nil {
		return nil, err
	}
	if state != nil {
		headroom, err := s.source.Headroom(ctx, state.Position)
		if s.member.Measured(headroom); err != nil {
			return nil, err
		}
		s.measured = time.Now()
	}
	return state, s.aim(ctx)
}

// pair completes the rules with what the two servers are.
func (s *session) pair(ctx context.Context) (err error) {
	s.rules = s.Config.Rules
	s.rules.Source, s.rules.Target, s.rules.LogsCascades = s.source.Info, s.source.Info, s.source.LogsCascades || s.source.Unlogged
	s.rules.SawUnloggedCascade = s.sawUnloggedCascade
	if s.store == nil { // only a look at the source
		return nil
	}
	if s.sameServer, err = check.SameServer(ctx, s.source.Conn, s.store.Conn); err != nil {
		return err
	}
	s.rules.Target = s.store.Info
	s.rules.TargetCollations, err = s.store.Collations(ctx)
	return err
}
