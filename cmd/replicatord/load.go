package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/replicatord/replicatord/internal/admin"
	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/monitoring/report"
)

type loadVerb struct {
	pipelineFlags
	Mode string `placeholder:"full_replace" help:"For tables without one of their own: full_replace, full_append or full_upsert."`
	From string `placeholder:"VALUE" help:"Backfill incremental tables from this cursor value on. The watermark stays."`
	To   string `placeholder:"VALUE" help:"Backfill incremental tables up to this cursor value. The watermark stays."`
	JSON bool   `name:"json" help:"Print the summary as JSON."`
}

func (loadVerb) Help() string {
	return `The source account needs only SELECT, and the source no binlog. Readers of the target see each table, or each window of it, change at once. A run that fails leaves the old rows as they were.

    replicatord load --source mysql://reader@db1/shop --target mysql://apply@db2
    replicatord load --config nightly.yaml --from 2026-01-01 --to 2026-01-31`
}

// summary is the output of load. Its JSON names are a compatibility promise.
type summary struct {
	Rows   int64          `json:"rows"`
	Tables []admin.Loaded `json:"tables"`
}

func (v loadVerb) Run(p *process) error {
	pipelines, err := v.pipelines(p, config.Input{Verb: "load", Flags: map[string]string{"mode": v.Mode}})
	if err != nil {
		return err
	}
	if v.From+v.To != "" && !slices.ContainsFunc(pipelines, func(each *admin.Pipeline) bool {
		return slices.ContainsFunc(each.Config.Rules.Tables, func(t filter.Pattern) bool { return t.Settings != nil && t.Settings.Mode.Incremental() })
	}) {
		return fault.New(fault.ConfigInvalid, "--from and --to bound a cursor, and no table has one", "give an entry an incremental mode, or leave them out")
	}
	loads := make([][]admin.Loaded, len(pipelines))
	err = p.each(pipelines, nil, func(i int, each *admin.Pipeline) (err error) {
		loads[i], err = each.Load(p.ctx, v.From, v.To)
		return err
	})
	all := summary{Tables: []admin.Loaded{}}
	for _, load := range loads {
		for _, t := range load {
			all.Rows, all.Tables = all.Rows+t.Rows, append(all.Tables, t)
		}
	}
	if err != nil && len(all.Tables) == 0 {
		return err
	}
	return errors.Join(err, show(p.stdout, all, v.JSON))
}

func (s summary) Print(w io.Writer) {
	fmt.Fprint(w, "SOURCE\tTARGET\tMODE\tROWS\tWATERMARK\n")
	for _, t := range s.Tables {
		fmt.Fprintf(w, "%s\t%s\t%s\t%d\t%s\n", report.Plain(t.Source), report.Plain(t.Target), t.Mode, t.Rows, cmp.Or(t.Watermark, "-"))
	}
}
