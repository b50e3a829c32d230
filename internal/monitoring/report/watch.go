package report

import (
	"context"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/position"
)

// Sample is a Report with what only the servers' connections tell.
type Sample struct {
	Report
	// Source and Target describe the servers.
	Source string `json:"source"`
	Target string `json:"target"`
	// Behind and Retention are nil while they are unknown.
	Behind    *uint64        `json:"binlog_behind_bytes"`
	Retention *time.Duration `json:"-"`
}

// Watcher takes samples on connections of its own, so it never waits for the leader's work.
type Watcher struct {
	State target.Config
	// Sources is nil to leave the source alone.
	Sources, Relays []server.Endpoint
	// Reloaded, unless it is nil, gives the three fields above anew before each sample.
	Reloaded func() (state target.Config, sources, relays []server.Endpoint)

	store  *target.Store
	source *source.Source
	last   Sample
	taken  time.Time
	// storeDialed and sourceDialed are when each address was last dialed.
	storeDialed, sourceDialed time.Time
	// oldest is the start of the source's oldest file at the last look, and oldestCreated is when that file was begun.
	oldest        position.Position
	oldestCreated time.Time
	// held is what the relays had of the position at heldAt.
	held   []holding
	heldAt time.Time
}

// Run shows a sample after each pause, until ctx ends.
func (w *Watcher) Run(ctx context.Context, pause time.Duration, show func(Sample)) {
	defer w.closeStore()
	defer w.closeSource()
	for wait := pause; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		start := time.Now()
		if sample := w.Sample(ctx); ctx.Err() == nil {
			show(sample)
		}
		wait = max(pause, min(10*time.Since(start), 5*time.Second)) // thousands of tables must not keep the target busy
	}
}

func (w *Watcher) closeStore() {
	if w.store != nil {
		w.store.Close()
		w.store = nil
	}
}

func (w *Watcher) closeSource() {
	if w.source != nil {
		w.source.Close()
		w.source = nil
	}
}

const patience = 3 * time.Second

// Sample asks the servers. Where the target does not answer, all is as it was, and the lag grows.
func (w *Watcher) Sample(ctx context.Context) Sample {
	if w.taken.IsZero() {
		w.last, w.taken = w.Initial(), time.Now()
	}
	w.followReload()
	state, record, err := w.load(ctx)
	s := &w.last
	switch elapsed := time.Since(w.taken).Seconds(); {
	case err != nil:
		w.closeStore()
		s.noteUnread(fault.From(err), elapsed)
	case state == nil:
		lag := s.LagSeconds + elapsed
		s.Report = w.Initial().Report
		s.LagSeconds, s.ReplayLagSeconds = lag, lag
		s.followCutover(record)
	default:
		s.Report = New(w.State, state)
	}
	w.taken, s.Behind = time.Now(), nil
	switch {
	case err != nil:
	case !readsSource(record):
		w.forgetSource()
	case state != nil && w.Sources != nil && s.Position != "":
		if w.measure(ctx, state.Position) != nil {
			w.closeSource() // the leader tells of the source's faults
		}
		w.measureRelays(ctx, state.Position)
	}
	return w.last.counting(w.held)
}

// noteUnread ages a report whose target has not answered. A pipeline that is finished stays so.
func (r *Report) noteUnread(cause *fault.Error, seconds float64) {
	if r.State != Finished {
		r.State = StateOf(cause)
	}
	r.LagSeconds += seconds
	r.ReplayLagSeconds += seconds
	r.Error, r.Leader, r.Standbys, r.Reading = cause, "", []target.Instance{}, nil
}

// forgetSource drops what was measured on a server that a cutover has fenced.
func (w *Watcher) forgetSource() {
	w.closeSource()
	w.last.Retention, w.held, w.heldAt = nil, nil, time.Time{}
}

// followReload takes up new URLs. For a new password, the connection to the target is replaced every few seconds anyway.
func (w *Watcher) followReload() {
	if w.Reloaded == nil {
		return
	}
	sources, address := w.Sources, w.State.Endpoint.Address()
	if w.State, w.Sources, w.Relays = w.Reloaded(); !slices.Equal(sources, w.Sources) {
		w.closeSource()
		w.last.Source = server.List(w.Sources, server.Endpoint.String)
	}
	if w.State.Endpoint.Address() != address { // A cutover has turned the pipeline.
		w.closeStore()
		w.forgetSource()
		w.last.Target = w.State.Endpoint.String()
	}
}

// Initial is the sample before any server has answered. It has no direction.
func (w *Watcher) Initial() Sample {
	s := Sample{Report: Report{Name: w.State.Pipeline, State: Starting, Standbys: []target.Instance{}, Tables: []Table{}}, Target: w.State.Endpoint.String()}
	if w.Sources != nil {
		s.Source = server.List(w.Sources, server.Endpoint.String)
	}
	return s
}

// load reads the state, and the record of a cutover, which outlasts a reset of the state. An open connection stays with its server
// when the address moves, so it is replaced now and then. It is kept if no new one can be had.
func (w *Watcher) load(ctx context.Context) (state *target.State, record cutoverstate.Record, err error) {
	if w.store == nil || time.Since(w.storeDialed) > w.State.Endpoint.Patience() {
		if err := w.dialStore(ctx); w.store == nil {
			return nil, record, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	switch state, err = w.store.Load(ctx, false); {
	case state != nil:
		record = state.Cutover
	case err == nil:
		record, err = w.store.Cutover(ctx)
	}
	return state, record, err
}

func (w *Watcher) dialStore(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	w.storeDialed = time.Now()
	store, err := target.Open(ctx, w.State)
	if err == nil {
		w.closeStore()
		w.store, w.last.Target = store, w.State.Endpoint.String()+", "+store.Info.String()
	}
	return err
}

func (w *Watcher) measure(ctx context.Context, at position.Position) (err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// The position is of another server. A single address may never lead there, so it is not dialed for every sample.
	if w.source != nil && w.source.Info.Identity != at.Server && (len(w.Sources) > 1 || time.Since(w.sourceDialed) > patience) {
		w.closeSource()
	}
	if w.source == nil {
		w.sourceDialed = time.Now()
		if w.source, err = source.Choose(ctx, w.Sources, &at); err != nil {
			return err
		}
		w.last.Source = w.source.Endpoint.String() + ", " + w.source.Info.String()
	}
	if w.last.Behind, err = w.source.Behind(ctx, at); err != nil {
		return err
	}
	retention, err := w.source.Retention(ctx)
	if err != nil {
		return err
	}
	left, err := w.timeLeftBySize(ctx, at)
	if left != nil { // The headroom is the retention less the lag.
		bySize := *left + time.Duration(w.last.ReplayLagSeconds*float64(time.Second))
		if retention == nil || bySize < *retention {
			retention = &bySize
		}
	}
	if err == nil {
		w.last.Retention = retention
	}
	return err
}

// timeLeftBySize estimates when a limit on the binlog's size would purge a position. It is nil if there is no limit.
func (w *Watcher) timeLeftBySize(ctx context.Context, at position.Position) (*time.Duration, error) {
	limit, err := w.source.SizeLimit(ctx)
	if limit.Bytes == 0 || at.Server != w.source.Info.Identity || err != nil {
		return nil, err
	}
	files, err := w.source.Files(ctx)
	if err != nil {
		return nil, err
	}
	if oldest := source.StartOf(at.Server, files[0].Name); oldest != w.oldest {
		if w.oldestCreated, err = binlog.Created(ctx, w.source, oldest.File); err != nil {
			return nil, err
		}
		w.oldest = oldest
	}
	return new(source.TimeToWrite(limit.Room(files, at.File), files, w.source.Age(w.oldestCreated))), nil
}
