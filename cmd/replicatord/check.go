package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/monitoring/report"
)

type checkVerb struct {
	pipelineFlags
	Load bool `help:"Check for 'load', where the configuration would also suit 'run'."`
	JSON bool `name:"json" help:"Print JSON."`
}

func (checkVerb) Help() string {
	return `It logs in to both servers, changes nothing, and lists every problem with its fix. An error would stop 'run', and makes this exit 1; advice would not.

    replicatord check --source mysql://repl@db1/shop --target mysql://apply@db2`
}

func (v checkVerb) Run(p *process) error {
	verb := "check"
	if v.Load {
		verb = "load"
	}
	pipeline, err := v.pipeline(p, config.Input{Verb: verb})
	if err != nil {
		return err
	}
	r := pipeline.Check(p.ctx)
	pipeline.AddCutoverGrants(p.ctx, r)
	if err := show(p.stdout, findings{r}, v.JSON); err != nil || len(r.Errors) == 0 {
		return err
	}
	return fault.New(fault.CheckFailed, fmt.Sprintf("errors found: %d", len(r.Errors)), "apply the fixes, and check again")
}

type findings struct{ *check.Report }

func (f findings) Print(w io.Writer) {
	fmt.Fprintf(w, "source\t%s\ntarget\t%s\ntables\t%d\n", cmp.Or(f.Source, "not checked"), cmp.Or(f.Target, "not checked"), f.Tables)
	for _, failure := range f.Errors {
		fmt.Fprintln(w)
		report.PrintFault(w, "ERROR", failure)
	}
	for _, advice := range f.Advice {
		fmt.Fprintln(w)
		report.PrintFault(w, "advice", advice)
	}
	if len(f.CutoverGrants) > 0 {
		fmt.Fprintln(w, "\nOnly a cutover needs these grants too:")
	}
	for _, grant := range f.CutoverGrants {
		fmt.Fprintf(w, "  %s\n", report.Plain(grant.String()))
	}
	fmt.Fprintf(w, "\nerrors: %d, advice: %d\n", len(f.Errors), len(f.Advice))
}
