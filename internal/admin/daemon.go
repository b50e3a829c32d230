package admin

import (
	"context"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/pipeline"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/support/logfield"
)

// Daemon is the instance that `run` starts. While it runs, one other goroutine may reload its settings.
type Daemon struct {
	pipeline *Pipeline
	instance *pipeline.Pipeline
}

// NewDaemon returns an instance that will replicate until the target is at a point, or without end if that is nil. With patient
// set, a first start that fails is tried again, as in a process that has other pipelines.
func (p *Pipeline) NewDaemon(point *source.Point, patient bool) *Daemon {
	instance := p.instance(pipeline.Daemon)
	instance.Goal.Point, instance.Patient = point, patient
	return &Daemon{pipeline: p, instance: instance}
}

// Run replicates until the point is reached or ctx ends.
func (d *Daemon) Run(ctx context.Context) error { return d.pipeline.runDaemon(ctx, d.instance) }

// Config returns the settings that are in force.
func (d *Daemon) Config() config.Config { return d.pipeline.Current() }

// Check is `check` with these settings.
func (d *Daemon) Check(ctx context.Context, c config.Config) *check.Report {
	return d.with(c).Check(ctx)
}

// with returns the pipeline as a command with these settings would see it. It logs nothing, since it changes nothing.
func (d *Daemon) with(c config.Config) *Pipeline {
	return &Pipeline{Config: c, Log: zap.NewNop(), Meter: d.pipeline.Meter, Hook: d.pipeline.Hook}
}

// Adopt puts settings in force. If their tables or mappings differ, it cancels the present session, and does not wait for that to end.
func (d *Daemon) Adopt(c config.Config) {
	p, next := d.pipeline, d.with(c)
	newSession := p.Current().NeedsNewSession(c)
	servers := next.withRelays()
	servers.Log, servers.Running = p.Log, true
	d.instance.Reconfigure(&next.Config, servers, newSession)
	p.reloaded.Store(&c)
	p.Meter.Reloaded(true)
	p.Level.SetLevel(min(p.Level.Level(), c.LogLevel)) // The line shows if either level lets it.
	p.Log.Info("configuration reloaded", zap.Bool("reconnects", newSession))
	p.Level.SetLevel(c.LogLevel)
}

// Refuse tells why the settings stay as they are.
func (d *Daemon) Refuse(err error) {
	d.pipeline.Meter.Reloaded(false)
	for _, f := range fault.All(err) {
		d.pipeline.Log.Error("reload refused: the previous configuration stays in force", logfield.Fault(f)...)
	}
}
