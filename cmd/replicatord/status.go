package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/monitoring/report"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/target"
)

type statusVerb struct {
	pipelineFlags
	JSON  bool `name:"json" help:"Print JSON."`
	Watch bool `help:"Print it every second, until interrupted. JSON comes one line at a time."`
}

func (statusVerb) Help() string {
	return `It reads only the target, so it works from any host, and while no instance runs. After a cutover it reads the source, and needs that URL too:

    replicatord status --target mysql://apply@db2 --json`
}

func (v statusVerb) Run(p *process) error {
	configured, err := v.asConfigured(p, config.Input{TargetOnly: true})
	if err != nil {
		return err
	}
	pipeline, err := configured.Routed(p.ctx)
	if err != nil {
		return err
	}
	state, err := pipeline.State(p.ctx)
	if err != nil {
		return err
	}
	c := pipeline.Config.State()
	if !v.Watch {
		return show(p.stdout, report.New(c, state), v.JSON)
	}
	ctx, fail := context.WithCancelCause(p.ctx)
	defer fail(nil)
	w := &report.Watcher{State: c, Reloaded: func() (target.Config, []server.Endpoint, []server.Endpoint) {
		return configured.Current().State(), nil, nil
	}}
	frame := func(s report.Sample) {
		// The way back may have been ended on the primary alone, while the server that is being read is down.
		if f := s.Error; f != nil && (f.Code == fault.CutOver || f.Code == fault.ConnectionFailed && s.Cutover != nil) {
			if routed, failure := configured.Routed(ctx); failure == nil && routed.Config.Target.Address() != w.State.Endpoint.Address() {
				s = w.Sample(ctx)
			}
		}
		if err = v.frame(p.stdout, s.Report); err != nil {
			fail(err)
		}
	}
	frame(w.Sample(ctx))
	w.Run(ctx, time.Second, frame)
	return err
}

// frame is one of many: a line of JSON, or a screen.
func (v statusVerb) frame(to io.Writer, r report.Report) error {
	if v.JSON {
		return json.NewEncoder(to).Encode(r)
	}
	var text strings.Builder
	if !isTerminal(to) {
		_ = show(&text, r, false) // a Builder takes all
		_, err := fmt.Fprintln(to, &text)
		return err
	}
	// The tables that need an eye come first, since the screen may not hold all.
	slices.SortStableFunc(r.Tables, func(a, b report.Table) int { return cmp.Compare(calm(a), calm(b)) })
	_ = show(&text, r, false)
	lines := strings.SplitAfter(text.String(), "\n")
	if _, height, err := term.GetSize(int(to.(*os.File).Fd())); err == nil && height > 2 && len(lines) > height {
		lines = append(lines[:height-2], fmt.Sprintf("and %d more\n", len(lines)-height+1))
	}
	const clearScreen = "\x1b[H\x1b[2J"
	_, err := io.WriteString(to, clearScreen+strings.Join(lines, ""))
	return err
}

func calm(t report.Table) int { return slices.Index([]string{"live", "detached"}, t.State) }
