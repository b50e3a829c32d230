package main

import (
	"fmt"
	"strings"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/objects"
)

const nothingToPrepare = "-- The target is ready."

type planVerb struct{ pipelineFlags }

func (planVerb) Help() string {
	return `It prints just what 'prepare' would run: the state tables, and each missing database and table with all its indexes, and the missing objects of the kinds under objects. A DBA can run that in one session of the mysql client. With create_tables: false, 'run' then creates none itself.

    replicatord plan --config replicatord.yaml > prepare.sql`
}

func (v planVerb) Run(p *process) error {
	pipeline, err := v.pipeline(p, config.Input{})
	if err != nil {
		return err
	}
	statements, err := pipeline.Plan(p.ctx)
	if err != nil {
		return err
	}
	text := nothingToPrepare
	if len(statements) > 0 {
		for i, statement := range statements {
			statements[i] = terminated(statement)
		}
		text = strings.Join(statements, "\n")
	}
	_, err = fmt.Fprintln(p.stdout, text)
	return err
}

// terminated ends a statement for the mysql client, which would cut the body of a routine or an event at its first semicolon.
func terminated(statement string) string {
	switch {
	case objects.IsComment(statement):
		return statement
	case !strings.HasPrefix(statement, "CREATE DEFINER="):
		return statement + ";"
	}
	delimiter := ";;"
	for strings.Contains(statement, delimiter) {
		delimiter += ";"
	}
	return "DELIMITER " + delimiter + "\n" + statement + "\n" + delimiter + "\nDELIMITER ;"
}

type prepareVerb struct{ pipelineFlags }

func (prepareVerb) Help() string {
	return `It runs what 'plan' prints, and prints each statement that has run. It copies no rows, and changes no table that is there.

    replicatord prepare --config replicatord.yaml --target mysql://admin@db2`
}

func (v prepareVerb) Run(p *process) error {
	pipeline, err := v.pipeline(p, config.Input{})
	if err != nil {
		return err
	}
	ran := false
	err = pipeline.Prepare(p.ctx, func(statement string) {
		fmt.Fprintln(p.stdout, terminated(statement))
		ran = true
	})
	if !ran && err == nil {
		fmt.Fprintln(p.stdout, nothingToPrepare)
	}
	return err
}
