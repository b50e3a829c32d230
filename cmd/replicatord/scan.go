package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/replicatord/replicatord/internal/admin"
	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/monitoring/report"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

type scanVerb struct{ pipelineFlags }

func (scanVerb) Help() string {
	return `The output is a configuration that runs as it is, with the tables as comments, and the columns whose names suggest personal data. It excludes those that cannot be copied, and holds no password, and none of a given file's other settings. The target is optional.

    replicatord scan --source mysql://repl@db1/shop --target mysql://apply@db2 > replicatord.yaml`
}

func (v scanVerb) Run(p *process) error {
	pipeline, err := v.asConfigured(p, config.Input{TargetOptional: true})
	if err != nil {
		return err
	}
	items, err := pipeline.Inventory(p.ctx)
	if err != nil {
		return err
	}
	c := pipeline.Config
	for _, item := range items {
		if item.Refusal != nil {
			c.Rules.Exclude = append(c.Rules.Exclude, filter.Only(item.Name))
		}
	}
	file, err := c.Starter()
	if err != nil {
		return err
	}
	return show(p.stdout, inventory{items: items, config: c, file: file}, false)
}

type inventory struct {
	items  []*admin.Item
	config config.Config
	file   []byte
}

func (i inventory) Print(w io.Writer) {
	fmt.Fprint(w, "# TABLE\tROWS (ABOUT)\tSIZE\tKEY\tCAVEATS\n")
	for _, item := range i.items {
		key, codes := "-", "-"
		if t := item.Definition; t != nil && t.Keyed() {
			key = server.List(t.Key.Parts, func(p schema.Part) string { return t.Columns[p.Column].Name })
		}
		if item.Refusal != nil {
			codes = "excluded"
		} else if item.Caveats != nil {
			codes = server.List(fault.All(item.Caveats), func(f *fault.Error) string { return string(f.Code) })
		}
		fmt.Fprintf(w, "# %s\t%d\t%s\t%s\t%s\n", report.Plain(item.Name.String()), item.Size.Rows, humanize.IBytes(uint64(item.Size.Bytes)), report.Plain(key), codes)
	}
	var notes []string
	for _, item := range i.items {
		for _, f := range fault.All(cmp.Or(item.Refusal, item.Caveats)) {
			notes = append(notes, fmt.Sprintf("# %s: %s\n", f.Code, report.Plain(f.Message)))
		}
		if columns := item.PersonalColumns(); len(columns) > 0 && item.Refusal == nil {
			notes = append(notes, fmt.Sprintf("# %s may hold personal data, which mask or exclude_columns keeps from the target: %s\n",
				report.Plain(item.Name.String()), report.Plain(strings.Join(columns, ", "))))
		}
	}
	if i.config.Sources[0].Password != "" {
		notes = append(notes, "# Set REPLICATORD_SOURCE_PASSWORD, or add source.password_file.\n")
	}
	if i.config.Target.Password != "" {
		notes = append(notes, "# Set REPLICATORD_TARGET_PASSWORD, or add target.password_file.\n")
	} else if i.config.Target == (server.Endpoint{}) {
		notes = append(notes, "# Pass --target, or add target.url.\n")
	}
	fmt.Fprintf(w, "#\n%s%s", strings.Join(notes, ""), i.file)
}
