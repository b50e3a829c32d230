package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/config"
)

// pipelineFlags name a pipeline. Package config reads their variables.
type pipelineFlags struct {
	Config        string   `placeholder:"FILE" help:"YAML configuration. Flags beat REPLICATORD_* variables, which beat the file."`
	Source        string   `placeholder:"URL" help:"mysql://user[:password]@host[:port][,host…][/database][?ssl-mode=…&ssl-ca=…&socket=…]. REPLICATORD_SOURCE_PASSWORD keeps the password off the command line."`
	Relay         string   `placeholder:"URL" help:"Relays that keep the source's binlog: mysql://user@host:port[,host:port…]. The source's user gets the source's password."`
	Target        string   `placeholder:"URL" help:"Like --source, with one host. A database here receives the tables of the source URL's database."`
	Tables        []string `placeholder:"a.*,b.c" sep:"none" help:"Tables to copy. Default: the source URL's database, or else every non-system database."`
	Exclude       []string `placeholder:"a.tmp_*" sep:"none" help:"Tables to leave out."`
	Name          string   `placeholder:"NAME" help:"The pipeline's name; 'default' if unset. Instances with one name and target are leader and standbys."`
	StateDatabase string   `placeholder:"NAME" help:"The target database that holds positions; '_replicatord' if unset."`
	Verbose       bool     `short:"v" help:"Log more, whatever log_level says."`
}

func (f pipelineFlags) input(p *process, in config.Input) config.Input {
	flags := map[string]string{
		"source": f.Source, "relay": f.Relay, "target": f.Target, "tables": strings.Join(f.Tables, ","), "exclude": strings.Join(f.Exclude, ","),
		"name": f.Name, "state-database": f.StateDatabase,
	}
	if f.Verbose {
		flags["log-level"] = "debug"
	}
	maps.Copy(flags, in.Flags)
	in.Variables = p.variables
	if in.File, in.Env, in.Flags = f.Config, p.env, flags; in.File == "" {
		in.File, _ = p.env("REPLICATORD_CONFIG")
	}
	return in
}

// variablesWithValues lists the names in an environment, without those that only a test build reads.
func variablesWithValues(environment []string) (names []string) {
	for _, pair := range environment {
		if name, value, _ := strings.Cut(pair, "="); value != "" && !slices.Contains(testVariables, name) {
			names = append(names, name)
		}
	}
	return names
}
