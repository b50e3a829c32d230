package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/replicatord/replicatord/internal/admin"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/monitoring/progress"
	"github.com/replicatord/replicatord/internal/monitoring/report"
	"github.com/replicatord/replicatord/internal/monitoring/web"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/target"
)

const progressLines = 30 * time.Second

// watch shows a pipeline's progress until the result is called, and gives each sample to these too.
func (p *process) watch(pipeline *admin.Pipeline, shows ...func(report.Sample)) (stop func()) {
	w, pause := &report.Watcher{State: pipeline.Config.State(), Sources: pipeline.Config.Sources}, time.Second
	w.Reloaded = func() (state target.Config, sources, relays []server.Endpoint) {
		c := pipeline.Current()
		return c.State(), c.Sources, c.Relays
	}
	bars := p.terminal != nil && !p.several
	if len(shows) == 0 && !bars {
		pause = progressLines
	}
	if bars {
		shows = append(shows, p.terminal.Show)
	} else {
		shows = append(shows, progress.Lines(pipeline.Log, progressLines))
	}
	show := func(s report.Sample) {
		for _, show := range shows {
			show(s)
		}
	}
	show(w.Initial())
	ctx, cancel := context.WithCancel(p.ctx)
	var watching sync.WaitGroup
	watching.Go(func() { w.Run(ctx, pause, show) })
	return func() {
		cancel()
		if watching.Wait(); bars {
			p.terminal.Show(report.Sample{})
		}
	}
}

// each does the work for all pipelines side by side, with their progress, and waits for all.
func (p *process) each(pipelines []*admin.Pipeline, site *web.Site, work func(int, *admin.Pipeline) error) error {
	errs := make([]error, len(pipelines))
	var running sync.WaitGroup
	for i, pipeline := range pipelines {
		running.Go(func() {
			var shows []func(report.Sample)
			if site != nil {
				shows = append(shows, pipeline.Meter.Show, site.Show)
			}
			defer p.watch(pipeline, shows...)()
			if errs[i] = work(i, pipeline); p.several {
				errs[i] = fault.At("pipeline "+pipeline.Config.Name, errs[i])
			}
		})
	}
	running.Wait()
	return errors.Join(errs...)
}
