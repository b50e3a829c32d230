package admin

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/backend"
	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/cutover"
	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/monitoring/metrics"
	"github.com/replicatord/replicatord/internal/pipeline"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/support/logfield"
)

// endPoll is the pause between two looks for a `cutover --finish`.
const endPoll = time.Second

// Daemon is what `run` starts: an instance of the pipeline in whichever direction that has, and after a cutover a guard of the
// fence. While it runs, one other goroutine may reload its settings.
type Daemon struct {
	pipeline *Pipeline
	point    *source.Point
	patient  bool

	mu sync.Mutex
	// file holds the settings as they were given. Instance runs with them on the route, and is nil between two routes.
	file     config.Config
	route    cutover.Route
	instance *pipeline.Pipeline
}

// NewDaemon returns one that will replicate until the target is at a point, or without end if that is nil. With patient
// set, a first start that fails is tried again, as in a process that has other pipelines.
func (p *Pipeline) NewDaemon(point *source.Point, patient bool) *Daemon {
	return &Daemon{pipeline: p, point: point, patient: patient, file: p.Config}
}

// Run replicates until the point is reached or ctx ends.
func (d *Daemon) Run(ctx context.Context) error { return cutover.Follow(ctx, &follower{daemon: d}) }

// follower is a Daemon as package cutover sees it.
type follower struct {
	daemon *Daemon
	// logged is the last reason why the direction was not known.
	logged string
}

func (f *follower) RecordReader() cutover.RecordReader {
	return backend.RecordReader{Config: new(f.daemon.Config())}
}

func (f *follower) Run(ctx context.Context, route cutover.Route) error {
	return f.daemon.follow(ctx, route)
}

func (f *follower) DirectionUnknown(cause *fault.Error) bool {
	if f.daemon.point != nil && !cause.Code.Transient() {
		return false
	}
	p := f.daemon.pipeline
	if p.Meter.Fail(cause, false); cause.Message != f.logged {
		p.Log.Error("the pipeline's direction is not known", logfield.Fault(cause)...)
		f.logged = cause.Message
	}
	return true
}

// follow runs an instance on a route, until a cutover changes that.
func (d *Daemon) follow(ctx context.Context, route cutover.Route) error {
	routed, instance, err := d.start(route)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	var guarding sync.WaitGroup
	defer guarding.Wait()
	defer stop(nil)
	if last := route.Record.Last; last != nil {
		routed.Log.Info("following the last cutover", zap.String("direction", string(last.Direction)), zap.String("primary", last.New.Address), zap.Bool("replicating", last.WayBack))
		guard := &cutover.Guard{Servers: routed.servers(), Last: *last, IdleLimit: routed.Config.LeaseTimeout, Log: routed.Log}
		guard.OnCheck = func(f *fault.Error) { routed.Meter.SetFenceWatch(metrics.FenceWatch{Watched: f == nil, Error: f}) }
		guarding.Go(func() {
			guard.Run(ctx)
			routed.Meter.SetFenceWatch(metrics.FenceWatch{})
		})
	}
	switch {
	case !route.Record.Ended():
		if route.ReversedTo != "" {
			guarding.Go(func() { stop(d.awaitEnd(ctx, route)) })
		}
		err := routed.runDaemon(ctx, instance)
		if cause := context.Cause(ctx); fault.Is(cause, fault.CutOver) {
			return cause
		}
		return err
	case d.point != nil:
		return cutoverstate.ErrEnded()
	}
	routed.Meter.StandBy()
	<-ctx.Done()
	return nil
}

// awaitEnd returns ErrEnded once the primary records a `cutover --finish`, or else ctx's error. An instance of the way back reads only the old
// primary's record, so it would retry for ever if that server is gone.
func (d *Daemon) awaitEnd(ctx context.Context, route cutover.Route) error {
	for {
		if err := clock.Sleep(ctx, endPoll); err != nil {
			return err
		}
		if d.pipeline.Meter.Instance().Ready {
			continue
		}
		file := d.Config()
		if record, err := (backend.RecordReader{Config: &file}).OfTarget(ctx); err == nil && record.Ended() && record.LastID() == route.Record.LastID() {
			return cutoverstate.ErrEnded()
		}
	}
}

func (d *Daemon) start(route cutover.Route) (*Pipeline, *pipeline.Pipeline, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	c, err := onRoute(d.file, route)
	if err != nil {
		return nil, nil, err
	}
	p := d.pipeline
	routed := &Pipeline{Config: c, Log: p.Log, Level: p.Level, Meter: p.Meter, Hook: p.Hook, route: route}
	d.route, d.instance = route, routed.instance(pipeline.Daemon)
	d.instance.Goal.Point, d.instance.Patient = d.point, d.patient
	p.reloaded.Store(&c)
	return routed, d.instance, nil
}

// Config returns the settings that are in force, as they were given.
func (d *Daemon) Config() config.Config {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.file
}

// Check is `check` with these settings.
func (d *Daemon) Check(ctx context.Context, file config.Config) *check.Report {
	d.mu.Lock()
	route := d.route
	d.mu.Unlock()
	next, err := d.with(file, route)
	if r := new(check.Report); r.Fail(err) || route.Record.Ended() {
		return r
	}
	return next.Check(ctx)
}

// with returns the pipeline as a command with these settings would see it. It logs nothing, since it changes nothing.
func (d *Daemon) with(file config.Config, route cutover.Route) (*Pipeline, error) {
	c, err := onRoute(file, route)
	return &Pipeline{Config: c, Log: zap.NewNop(), Meter: d.pipeline.Meter, Hook: d.pipeline.Hook, route: route}, err
}

// Adopt puts settings in force. If their tables or mappings differ, it cancels the present session, and does not wait for that to end.
func (d *Daemon) Adopt(file config.Config) {
	d.mu.Lock()
	defer d.mu.Unlock()
	p, newSession := d.pipeline, d.file.NeedsNewSession(file)
	next, err := d.with(file, d.route)
	if err != nil { // The direction has changed since Check.
		d.Refuse(err)
		return
	}
	next.Log, d.file = p.Log, file
	if d.instance != nil {
		servers := next.withRelays()
		servers.Running = true
		d.instance.Reconfigure(&next.Config, servers, next.servers(), newSession)
	}
	p.reloaded.Store(&next.Config)
	p.Meter.Reloaded(true)
	p.Level.SetLevel(min(p.Level.Level(), file.LogLevel)) // The line shows if either level lets it.
	p.Log.Info("configuration reloaded", zap.Bool("reconnects", newSession))
	p.Level.SetLevel(file.LogLevel)
}

// Refuse tells why the settings stay as they are.
func (d *Daemon) Refuse(err error) {
	d.pipeline.Meter.Reloaded(false)
	for _, f := range fault.All(err) {
		d.pipeline.Log.Error("reload refused: the previous configuration stays in force", logfield.Fault(f)...)
	}
}
