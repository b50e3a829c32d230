package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/target"
)

type statusVerb struct {
	pipelineFlags
	JSON bool `name:"json" help:"Print JSON."`
}

func (statusVerb) Help() string {
	return `It reads only the target, so it works from any host, and while no instance runs:

    replicatord status --target mysql://apply@db2 --json`
}

// report is the output of status. Its JSON names are a compatibility promise.
type report struct {
	Name       string            `json:"name"`
	State      string            `json:"state"`
	Leader     string            `json:"leader"`
	Standbys   []target.Instance `json:"standbys"`
	Position   string            `json:"position"`
	LagSeconds float64           `json:"lag_seconds"`
	Headroom   *uint64           `json:"binlog_headroom_bytes"`
	Error      *fault.Error      `json:"error"`
	Tables     []tableReport     `json:"tables"`
}

type tableReport struct {
	Source          string       `json:"source"`
	Target          string       `json:"target"`
	State           string       `json:"state"`
	RowsCopied      int64        `json:"rows_copied"`
	IndexesPending  int          `json:"indexes_pending"`
	Recopies        int          `json:"recopies"`
	InactiveColumns []string     `json:"inactive_columns"`
	Error           *fault.Error `json:"error"`
}

func (v statusVerb) Run(p *process) error {
	pipeline, err := v.pipeline(p, true, nil)
	if err != nil {
		return err
	}
	state, err := pipeline.State(p.ctx)
	if err != nil {
		return err
	}
	r := newReport(pipeline.Config, state)
	if v.JSON {
		out := json.NewEncoder(p.stdout)
		out.SetIndent("", "  ")
		return out.Encode(r)
	}
	return r.print(p.stdout)
}

func newReport(c config.Config, s *target.State) report {
	r := report{Name: c.Name, State: "following", Leader: s.Leader, Position: s.Position.String(), Error: s.Error, Tables: []tableReport{}}
	r.Standbys, r.Headroom = append([]target.Instance{}, s.Standbys...), s.Headroom
	for _, t := range s.Tables {
		r.Tables = append(r.Tables, tableReport{
			Source: t.Source.String(), Target: t.Target.String(), State: t.Condition(), Error: t.Plan.Quarantine,
			RowsCopied: t.Rows, IndexesPending: len(t.Plan.Unbuilt), Recopies: t.Plan.Recopies,
			InactiveColumns: append([]string{}, t.Plan.Inactive...),
		})
		if !t.Settled() && t.Phase != target.Stale {
			r.State = "copying"
		}
	}
	switch {
	case s.Paused:
		r.State = "paused"
	case s.Error != nil && s.Error.Code.Transient():
		r.State = "retrying"
	case s.Error != nil:
		r.State = "blocked"
	case s.Leader == "":
		r.State = "stopped"
	}
	// A working leader measures the lag several times in a lease. Without one, it grows.
	lag := s.Lag
	if s.Leader == "" || s.Error != nil || s.Age > c.LeaseTimeout {
		lag += s.Age
	}
	r.LagSeconds = lag.Round(time.Millisecond).Seconds()
	return r
}

func (r report) print(to io.Writer) error {
	w := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "pipeline\t%s\nstate\t%s\nleader\t%s\n", r.Name, r.State, cmp.Or(r.Leader, "none"))
	for _, s := range r.Standbys {
		if s.Error != nil {
			s.Name += fmt.Sprintf(" (not ready: %s: %s)", s.Error.Code, s.Error.Message)
		}
		fmt.Fprintf(w, "standby\t%s\n", s.Name)
	}
	fmt.Fprintf(w, "position\t%s\nlag\t%.1fs\n", r.Position, r.LagSeconds)
	if r.Headroom != nil {
		fmt.Fprintf(w, "headroom\t%s of binlog before the position\n", humanize.IBytes(*r.Headroom))
	}
	printFault(w, "error", r.Error)
	for _, t := range r.Tables {
		printFault(w, "quarantined "+t.Source, t.Error)
	}
	fmt.Fprint(w, "\nSOURCE\tTARGET\tSTATE\tROWS COPIED\tINDEXES PENDING\tRECOPIES\tINACTIVE COLUMNS\n")
	for _, t := range r.Tables {
		fmt.Fprintf(w, "%s\t%s\t%s\t%d\t%d\t%d\t%s\n", t.Source, t.Target, t.State, t.RowsCopied, t.IndexesPending, t.Recopies,
			strings.Join(t.InactiveColumns, ", "))
	}
	return w.Flush()
}

func printFault(w io.Writer, title string, f *fault.Error) {
	if f == nil {
		return
	}
	fmt.Fprintf(w, "%s\t%s: %s\n", title, f.Code, f.Message)
	if f.Table != "" {
		fmt.Fprintf(w, "  table\t%s\n", f.Table)
	}
	if f.Position != "" {
		fmt.Fprintf(w, "  at fault\tthe transaction after %s\n", f.Position)
	}
	fmt.Fprintf(w, "  remedy\t%s\n", f.Remedy)
}
