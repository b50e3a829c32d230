package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/monitoring/report"
	"github.com/replicatord/replicatord/internal/target"
)

type verifyVerb struct {
	pipelineFlags
	Table   []string `arg:"" optional:"" sep:"none" help:"Source tables, as database.table; * stands for any text. Default: all."`
	Repair  bool     `help:"Give the rows that differ the source's values."`
	Mirrors bool     `help:"Leave out histories and other tables that are appended to or loaded by a query."`
	JSON    bool     `name:"json" help:"Print JSON."`
}

func (verifyVerb) Help() string {
	return `Both servers may be busy: a row that is on its way raises no alarm. It exits 3 if a difference remains, and else 1 if anything is left uncompared. The output names rows by their keys.

The running leader does the work. If there is none, this command does, and replays up to the present; so give it the same configuration as 'run'. It refuses to move a target that --until has stopped at a point.

    replicatord verify --config replicatord.yaml --repair shop.orders`
}

// verdict is the output of verify. Its JSON names are a compatibility promise.
type verdict struct {
	Rows        int64           `json:"rows"`
	Differences int64           `json:"differences"`
	Repaired    int64           `json:"repaired"`
	Tables      []target.Result `json:"tables"`
}

func (v verifyVerb) Run(p *process) error {
	pipeline, patterns, err := v.tablesOf(p, v.Table)
	if err != nil {
		return err
	}
	stop := p.watch(pipeline)
	results, err := pipeline.Verify(p.ctx, patterns, v.Repair, v.Mirrors)
	if stop(); err != nil {
		return err
	}
	all, uncompared, differing := verdict{Tables: results}, []string{}, "rows"
	var refused int64
	for _, r := range results {
		if len(r.Examples) > 0 && r.Examples[0].Kind == target.OtherObject {
			refused = r.Differences
		}
		all.Rows, all.Differences, all.Repaired = all.Rows+r.Rows, all.Differences+r.Differences, all.Repaired+r.Repaired
		if slices.ContainsFunc(r.Examples, func(d target.Difference) bool {
			return d.Kind == target.OtherDefinition || d.Kind == target.OtherTables
		}) {
			differing = "tables and rows"
		}
		if r.Uncompared != "" {
			uncompared = append(uncompared, label(r))
		}
	}
	switch err := show(p.stdout, all, v.JSON); {
	case err != nil:
		return err
	case refused > 0 && refused == all.Differences-all.Repaired:
		return fault.New(fault.TablesDiffer, fmt.Sprintf("objects that the target cannot take: %d", refused), "`replicatord status` gives the remedy for each")
	case all.Differences > all.Repaired:
		return fault.New(fault.TablesDiffer, fmt.Sprintf("%s that differ from the source's: %d", differing, all.Differences-all.Repaired),
			"find what else writes to the target, then run `replicatord verify --repair`")
	case len(uncompared) > 0:
		return fault.New(fault.NotCompared, "these tables were not compared whole: "+strings.Join(uncompared, ", "), "fix what the output says, and run it again")
	}
	return nil
}

func (v verdict) Print(w io.Writer) {
	fmt.Fprint(w, "TABLE\tROWS\tDIFFERENCES\tREPAIRED\tVERDICT\n")
	for _, r := range v.Tables {
		word := "equal"
		switch {
		case r.Uncompared != "":
			word = "not compared: " + r.Uncompared
		case r.Differences > r.Repaired:
			word = "differs"
		case r.Differences > 0:
			word = "repaired"
		}
		fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%s\n", report.Plain(label(r)), r.Rows, r.Differences, r.Repaired, report.Plain(word))
	}
	for _, r := range v.Tables {
		if len(r.Examples) > 0 {
			fmt.Fprintf(w, "\n%s, on the target:\n", report.Plain(label(r)))
		}
		for _, d := range r.Examples {
			fmt.Fprintf(w, "  %s\t%s\n", d.Kind, report.Plain(d.Where))
		}
	}
}

func label(r target.Result) string {
	if r.Target == r.Table {
		return r.Table
	}
	return r.Table + " as " + r.Target
}
