package pipeline

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/schema"
)

// requestPoll is how often the leader looks for requests.
const requestPoll = 250 * time.Millisecond

// Refresh copies the matching tables again; with no pattern all of them, from a
// new position. It returns when they are live. If no instance leads, this one does.
func (p *Pipeline) Refresh(ctx context.Context, patterns []route.Pattern) error {
	if err := p.persist(ctx, func() error { return p.submit(ctx, patterns) }); err != nil {
		return err
	}
	p.Until = &source.Point{}
	if err := p.Run(ctx); err != nil || ctx.Err() == nil {
		return err
	}
	return fault.New(fault.Timeout, "interrupted before the refresh had ended", "it stays requested, and the leader goes on with it")
}

func (p *Pipeline) submit(ctx context.Context, patterns []route.Pattern) (err error) {
	if p.awaited, err = p.choose(ctx, patterns); err != nil {
		return err
	}
	request := target.Request{Refresh: p.awaited, RefreshAll: len(patterns) == 0}
	return p.withState(ctx, func(store *target.Store, _ *target.State) error { return store.Submit(ctx, request) })
}

// choose returns the pipeline's tables that match, for a verb that needs the pipeline to work.
func (p *Pipeline) choose(ctx context.Context, patterns []route.Pattern) (names []schema.Name, err error) {
	state, err := p.State(ctx)
	if err != nil {
		return nil, err
	}
	if state.Paused {
		return nil, target.ErrPaused()
	}
	if p.guest = true; state.Leader == "" && len(state.Standbys) == 0 && p.unlike(state) != nil {
		return nil, p.unlike(state)
	}
	// A wrong password must show before anything is given up.
	src, err := p.chooseSource(ctx, state, nil)
	if err != nil {
		return nil, err
	}
	defer src.Close()
	for _, pattern := range patterns {
		before := len(names)
		for _, t := range state.Tables {
			if t.Phase != target.Detached && pattern.Matches(t.Source, src.Info.FoldsNames) {
				names = append(names, t.Source)
			}
		}
		if len(names) == before {
			return nil, fault.New(fault.TableNotFound, fmt.Sprintf("no table of this pipeline matches %s", pattern), "use the source's names, as `replicatord status` lists them")
		}
	}
	slices.SortFunc(names, schema.Name.Compare)
	return slices.Compact(names), nil
}

// poll serves the requests that have come in.
func (s *session) poll(ctx context.Context) error {
	if time.Since(s.polled) < requestPoll {
		return nil
	}
	var work target.Work
	err := s.leader.Use(func(store *target.Store) (err error) {
		work, err = store.Work(ctx)
		return err
	})
	if err == nil {
		err = s.takeVerifications(ctx, work)
	}
	if s.polled = time.Now(); err != nil || len(work.Requests) == 0 {
		return err
	}
	if err := s.serve(ctx, work.Requests); err != nil {
		return err
	}
	return s.openStream(ctx)
}

// serve restarts the requested tables. The stream must be opened afterwards.
func (s *session) serve(ctx context.Context, requests []target.Request) error {
	e := &edit{}
	for _, r := range requests {
		if r.RefreshAll {
			if err := s.startOver(ctx, e); err != nil {
				return err
			}
		}
		for _, t := range s.every() {
			if r.RefreshAll || slices.Contains(r.Refresh, t.Source) {
				s.restart(e, t, false)
				if t.Refresh(); r.RefreshAll || t.trails() && s.cannotTrail(ctx, t) {
					t.Break()
				}
				t.Plan.Watermark, t.Plan.Next = "", ""
				t.Plan.First = t.Plan.First || r.RefreshAll
				s.Log.Info("refreshing a table", t.field())
			}
		}
		e.Done.Served = append(e.Done.Served, r.ID)
	}
	return s.carryOut(ctx, e)
}

// startOver moves to the end of the binlog. All tables must restart in the same commit.
func (s *session) startOver(ctx context.Context, e *edit) (err error) {
	if s.newcomers, err = s.anchor(ctx); err != nil {
		return err
	}
	s.joined, s.stuck, s.located, s.lag, e.Done.Collations = false, false, false, 0, s.collations
	clear(s.prepared)
	s.Log.Info("starting from a new position", zap.Stringer("position", s.position))
	return s.leader.DiscardAll(ctx, "")
}

// cannotTrail reports whether a history is gone or altered, which only its new copy will mend.
func (s *session) cannotTrail(ctx context.Context, t *table) bool {
	return fault.Is(s.leader.Use(func(store *target.Store) error {
		_, err := s.binding(ctx, store.Conn, t, false)
		return err
	}), fault.TargetMismatch)
}
