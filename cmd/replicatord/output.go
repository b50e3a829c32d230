package main

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"sync"
	"text/tabwriter"
	"time"

	"golang.org/x/term"

	"github.com/replicatord/replicatord/internal/pipeline"
	"github.com/replicatord/replicatord/internal/progress"
	"github.com/replicatord/replicatord/internal/report"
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
	if len(shows) == 0 && p.terminal == nil {
		pause = progressLines
	}
	if p.terminal != nil {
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
		if watching.Wait(); p.terminal != nil {
			p.terminal.Show(report.Sample{})
		}
	}
}
