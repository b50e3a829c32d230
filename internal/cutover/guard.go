package cutover

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/support/logfield"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/position"
)

const (
	fencePoll      = 100 * time.Millisecond
	searchInterval = time.Second
	// Storing how far the search has got writes to the binlog that is searched, so it is not done every time.
	storeInterval = 10 * time.Second
)

// Guard keeps the old primary fenced after a switch, and finds the writes that get past. Every daemon runs one beside its pipeline,
// so it works while that is blocked, paused or over.
type Guard struct {
	Servers Servers
	// Last is the switch whose fence it watches. With a way back the fenced server is the target, and otherwise the source.
	Last cutoverstate.Switch
	// IdleLimit is the wait_timeout of its session. A frozen instance loses its locks after that, and another takes the search over.
	IdleLimit time.Duration
	Log       *zap.Logger
	// OnCheck, unless it is nil, is called after each check of the fence, with nil or with the reason why the check has failed.
	OnCheck func(*fault.Error)
}

// Run returns when ctx ends.
func (g *Guard) Run(ctx context.Context) {
	var reconciling sync.WaitGroup
	defer reconciling.Wait()
	reconciling.Go(func() { g.keepReconciling(ctx) })
	for logged := fault.Code(""); ; {
		err := g.watch(ctx)
		if ctx.Err() != nil {
			return
		}
		f := fault.From(err)
		g.reportCheck(f)
		if f.Code != logged {
			g.Log.Warn("the old primary's fence cannot be watched", logfield.Fault(f)...)
			logged = f.Code
		}
		if clock.Sleep(ctx, fencePoll) != nil {
			return
		}
	}
}

func (g *Guard) reportCheck(failure *fault.Error) {
	if g.OnCheck != nil {
		g.OnCheck(failure)
	}
}

// watcher holds a Guard's connections and how far it has searched. After an error the Guard starts over with a new one.
type watcher struct {
	*Guard
	// fenced is the old primary. RecordHolder is the server that stores the Watch: the old primary while there is a way back,
	// and otherwise the new one. It is nil until it is needed.
	fenced, recordHolder Session
	// searched is how far this instance has searched. It is nil until it has read how far the record says.
	searched             *position.Position
	searchedAt, storedAt time.Time
}

// watch checks the fence and searches the binlog in turn, until the first error.
func (g *Guard) watch(ctx context.Context) (err error) {
	w := &watcher{Guard: g}
	if w.fenced, err = g.dialFenced(ctx); err != nil {
		return err
	}
	if g.Last.WayBack {
		w.recordHolder = w.fenced
	}
	defer w.close()
	err = w.fenced.LimitIdleTime(ctx, g.IdleLimit)
	for err == nil {
		err = w.keepFenced(ctx)
		if err == nil && time.Since(w.searchedAt) >= searchInterval {
			err, w.searchedAt = w.search(ctx), time.Now()
		}
		if err == nil {
			g.reportCheck(nil)
			err = clock.Sleep(ctx, fencePoll)
		}
	}
	return err
}

func (g *Guard) dialFenced(ctx context.Context) (Session, error) {
	if g.Last.WayBack {
		return g.Servers.DialTarget(ctx)
	}
	return dialSource(ctx, g.Servers, g.Last.Old)
}

func (w *watcher) close() {
	w.fenced.Close()
	if w.recordHolder != nil && w.recordHolder != w.fenced {
		w.recordHolder.Close()
	}
}

// isResponsibleFor reports whether a server's record is still that of this Guard's switch, and no other is opening it.
func (g *Guard) isResponsibleFor(r cutoverstate.Record) bool {
	// A `cutover --finish` may have given up on this server while it was down in the middle of the switch.
	unreleased := r.In(g.Last.ID, cutoverstate.Fencing)
	// The primary has a record of the same switch, and the old primary's address may have been moved to it.
	return unreleased || r.LastID() == g.Last.ID && r.Role == cutoverstate.Replica && !r.Underway() && r.Phase != cutoverstate.Fencing
}

// keepFenced puts a lost read_only up again. It does not take the lock from its holder, since that may be a switch which has just
// opened this server on purpose.
func (w *watcher) keepFenced(ctx context.Context) error {
	readOnly, err := w.fenced.ReadOnly(ctx)
	if readOnly || err != nil || w.Last.Fence != cutoverstate.ReadOnly {
		return err
	}
	if held, err := w.fenced.TryLock(ctx, target.SwitchLock); !held || err != nil {
		return err
	}
	record, err := w.fenced.Cutover(ctx)
	restored := false
	if err == nil && w.isResponsibleFor(record) {
		restored, err = restoreFence(ctx, w.fenced, w.Last.Old, w.Log)
	}
	if err == nil {
		err = w.fenced.ReleaseLock(ctx, target.SwitchLock)
	}
	if err != nil || !restored {
		return err
	}
	return w.amend(ctx, noteRestored(w.fenced.Now()))
}

// restoreFence reports whether the fence was down. The session must hold the server's lock.
func restoreFence(ctx context.Context, s Session, fenced cutoverstate.Server, log *zap.Logger) (bool, error) {
	if readOnly, err := s.ReadOnly(ctx); readOnly || err != nil {
		return false, err
	}
	if err := s.FenceKillingWriters(ctx, fenced.Persists); err != nil {
		return false, err
	}
	log.Error("the old primary had lost its fence, and is read-only again", zap.String("server", fenced.Address))
	return true, killOpenWriters(ctx, s)
}

func noteRestored(at time.Time) func(*cutoverstate.Record) error {
	return func(r *cutoverstate.Record) error {
		r.Watch.NoteRestored(at)
		return nil
	}
}

func (w *watcher) dialRecordHolder(ctx context.Context) (err error) {
	if w.recordHolder == nil {
		w.recordHolder, err = w.Servers.DialTarget(ctx)
	}
	return err
}

func (w *watcher) amend(ctx context.Context, amend func(*cutoverstate.Record) error) error {
	if err := w.dialRecordHolder(ctx); err != nil {
		return err
	}
	return w.recordHolder.AmendCutover(ctx, func(r *cutoverstate.Record) error {
		if r.LastID() != w.Last.ID {
			return cutoverstate.ErrOvertaken()
		}
		return amend(r)
	})
}

// search goes on through the fenced server's binlog, if no other instance does.
func (w *watcher) search(ctx context.Context) error {
	if held, err := w.fenced.TryLock(ctx, target.SearchLock); !held || err != nil {
		return err
	}
	if err := w.dialRecordHolder(ctx); err != nil {
		return err
	}
	fenced, err := w.fenced.Cutover(ctx)
	if err != nil || !w.isResponsibleFor(fenced) {
		return err
	}
	if w.searched == nil {
		record, err := w.recordHolder.Cutover(ctx)
		if err != nil {
			return err
		}
		w.searched = &record.Watch.Position
	}
	breach, end, err := w.fenced.Search(ctx, *w.searched, w.keepFenced)
	if err != nil {
		return err
	}
	if breach.IsZero() && (end == *w.searched || time.Since(w.storedAt) < storeInterval) {
		w.searched = &end
		return nil
	}
	err = w.amend(ctx, func(r *cutoverstate.Record) error {
		if r.HasCommitted() { // The writes that it has found are the application's, on the primary.
			return cutoverstate.ErrOvertaken()
		}
		r.Watch.Position, r.Watch.Breach = end, r.Watch.Breach.With(breach)
		return nil
	})
	if err == nil && !breach.IsZero() {
		w.Log.Error("the old primary's fence has not held", logfield.Fault(fault.From(breach.Err()))...)
	}
	w.searched, w.storedAt = &end, time.Now()
	return err
}
