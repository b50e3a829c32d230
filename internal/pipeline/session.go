package pipeline

import (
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

	// collations holds the default of each source database.
	collations map[string]string
	// harmlessXA holds the prepared XA transactions that change no chosen table.
	harmlessXA map[string]bool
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
	switch {
	case errors.Is(err, errReached):
	case err != nil:
		return err
	default:
		if err := s.commit(ctx, target.Update{}); err != nil {
			return err
		}
	}
	s.Log.Info("caught up", zap.Stringer("position", s.position))
	return nil
}

func (s *session) reached() bool {
	return s.goal != nil && s.joined && !s.open && len(s.unsettled) == 0 && s.position.Covers(*s.goal)
}

// tend does what is due between two commits.
func (s *session) tend(ctx context.Context) error {
	for _, step := range []func(context.Context) error{s.join, s.plan, s.copyRound, s.finish} {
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
	s.tables, s.detached, s.harmlessXA = map[schema.Name]*table{}, map[schema.Name]*table{}, map[string]bool{}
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
	s.rules.Source, s.rules.Target = s.source.Info, s.store.Info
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
		if state != nil {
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
		switch {
		case got:
			return state, nil
		case state != nil && s.goal != nil && state.Leader != "" && state.Reached(*s.goal):
			s.position = state.Position
			return nil, errReached
		case !announced:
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
