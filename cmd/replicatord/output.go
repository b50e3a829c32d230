package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"sync"
	"text/tabwriter"
	"time"

	"golang.org/x/term"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/pipeline"
	"github.com/replicatord/replicatord/internal/progress"
	"github.com/replicatord/replicatord/internal/report"
	"github.com/replicatord/replicatord/internal/web"
)

// printer is a verb's result. It separates columns by tabs.
type printer interface{ Print(io.Writer) }

func show(to io.Writer, result printer, asJSON bool) error {
	if asJSON {
		out := json.NewEncoder(to)
		out.SetIndent("", "  ")
		out.SetEscapeHTML(false)
		return out.Encode(result)
	}
	w := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	result.Print(w)
	return w.Flush()
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

const progressLines = 30 * time.Second

// watch shows a pipeline's progress until the result is called, and gives each sample to these too.
func (p *process) watch(pipeline *pipeline.Pipeline, shows ...func(report.Sample)) (stop func()) {
	w, pause := &report.Watcher{State: pipeline.Config.State(), Sources: pipeline.Config.Sources}, time.Second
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
func (p *process) each(pipelines []*pipeline.Pipeline, site *web.Site, work func(int, *pipeline.Pipeline) error) error {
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
