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
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/target"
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

	source     *source.Source
	store      *target.Store
	leader     *target.Leader
	rules      route.Rules
	sameServer bool

	// tables holds the chosen tables by source name, detached the others by
	// target name, and unsettled those of tables that may need work.
	tables, detached map[schema.Name]*table
	unsettled        []*table
	// newcomers are chosen tables without a record. They join once replay
	// reaches head, since the binlog before it may create or rename them.
	newcomers []schema.Name
	joined    bool
	// head is the end of the binlog when the session began.
	head position.Position

	stream  *binlog.Reader
	catalog atomic.Pointer[catalog]
	replayState
	copier  *copier
	builder builder

	view   *viewCopy
	search viewSearch
	// planned is when a copy was last planned, and polled when requests were last read.
	planned, polled time.Time

	links  route.Links
	groups map[int][]*table
	// listed is what the source had at head.
	listed source.Catalog
	// collations holds the default of each source database, at the position.
	collations map[string]string
	// passed holds the chosen names that are views or sequences.
	passed   map[schema.Name]bool
	prepared map[string]*prepared
}

// errReached ends an attempt whose goal another instance has reached.
var errReached = errors.New("the goal is reached")

func (s *session) run(ctx context.Context) error {
	err := s.start(ctx)
	for err == nil && !s.reached() {
		if err = s.replay(ctx); err == nil && !s.open {
			err = s.tend(ctx)
		}
	}
	if err == nil {
		if err = s.commit(ctx, target.Update{}); err == nil {
			_, err = target.Ready(records(s.unsettled))
		}
	}
	if err != nil && !errors.Is(err, errReached) && (!s.refreshing || !fault.Is(err, fault.RefreshNeeded)) {
		return err
	}
	s.Log.Info("caught up", zap.Stringer("position", s.position))
	return nil
}

// reached reports whether nothing more can be done towards the goal.
func (s *session) reached() bool {
	return s.goal != nil && s.joined && !s.open && s.idle() && s.position.Covers(*s.goal)
}

// idle reports whether no table has work but replay.
func (s *session) idle() bool {
	return all(s.unsettled, func(t *table) bool { return t.Phase == target.Stale })
}

// tend does what is due between two commits.
func (s *session) tend(ctx context.Context) error {
	for _, step := range []func(context.Context) error{s.poll, s.join, s.plan, s.copyRound, s.catchUp, s.finish} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) close() {
	s.helpers.Wait()
	if s.stream != nil {
		s.stream.Close()
	}
	s.copier.close()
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
	if state, err = s.awaitLock(ctx, state); err != nil {
		return err
	}
	s.tables, s.detached, s.passed = map[schema.Name]*table{}, map[schema.Name]*table{}, map[schema.Name]bool{}
	s.collations, s.prepared, s.written, s.main = map[string]string{}, map[string]*prepared{}, map[*table]*binding{}, feed{takes: followsMain}
	if state == nil {
		err = s.begin(ctx)
	} else {
		err = s.resume(ctx)
	}
	if err != nil {
		return err
	}
	return s.openStream(ctx)
}

// connect checks all that can be checked without the lease, so that a standby's
// mistakes show before it is needed.
func (s *session) connect(ctx context.Context) (state *target.State, err error) {
	if s.store, err = target.Open(ctx, s.state()); err != nil {
		return nil, err
	}
	if state, err = s.store.Load(ctx, false); err != nil {
		return nil, err
	}
	s.hasState = state != nil
	if s.source, err = source.Connect(ctx, s.Config.Source); err != nil {
		return nil, err
	}
	if err := check.Binlog(ctx, s.source); err != nil {
		return nil, err
	}
	if s.sameServer, err = check.SameServer(ctx, s.source.Conn, s.store.Conn); err != nil {
		return nil, err
	}
	s.rules = s.Config.Rules
	s.rules.Source, s.rules.Target, s.rules.LogsCascades = s.source.Info, s.store.Info, s.source.LogsCascades
	if s.rules.TargetCollations, err = s.store.Collations(ctx); err != nil {
		return nil, err
	}
	if s.UntilCaughtUp && s.goal == nil {
		head, err := s.source.Head(ctx)
		if err != nil {
			return nil, err
		}
		s.goal = &head
	}
	return state, nil
}

// awaitLock is the life of a standby. It returns the state as it is under the lock.
func (s *session) awaitLock(ctx context.Context, state *target.State) (*target.State, error) {
	for announced := false; ; announced = true {
		if state != nil && !startsOver(state) {
			if err := s.source.Continues(ctx, state.Position); err != nil {
				return nil, err
			}
		}
		got, err := s.store.Lock(ctx)
		if err != nil {
			return nil, err
		}
		if state, err = s.store.Load(ctx, false); err != nil {
			return nil, err
		}
		s.hasState = state != nil
		if got {
			return state, nil
		}
		if state != nil && s.goal != nil && state.Leader != "" {
			if reached, err := state.Reached(*s.goal); reached || err != nil {
				s.position = state.Position
				return nil, cmp.Or(err, errReached)
			}
		}
		if !announced {
			s.Log.Info("standing by: another instance holds the lease")
		}
	}
}

func (s *session) lead(ctx context.Context) (err error) {
	if s.leader, err = s.store.Lead(ctx); err != nil {
		return err
	}
	s.helpers.Go(func() {
		if err := s.leader.KeepAlive(ctx); err != nil {
			s.fail(err)
		}
	})
	s.committed = time.Now()
	s.Log.Info("leading", zap.Stringer("source", s.source.Info), zap.Stringer("target", s.store.Info))
	return nil
}
