// Command replicatord keeps a MySQL or MariaDB target an exact copy of chosen source tables.
package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/monitoring/progress"
	"github.com/replicatord/replicatord/internal/monitoring/report"
)

const description = `Keep a MySQL or MariaDB target an exact, always-on copy of chosen source tables.

This creates the tables of database shop on db2, copies them, and follows db1's binlog:

    replicatord run --source mysql://repl@db1/shop --target mysql://apply@db2

The position is stored on the target with the rows, so the same command resumes after any crash.

Exit codes: 0 done or stopped by a signal, 1 failed, 2 bad usage or configuration, 3 'verify' found differences.`

type commandLine struct {
	Run     runVerb     `cmd:"" help:"Create missing tables, copy them, and follow the binlog."`
	Load    loadVerb    `cmd:"" help:"Copy once, without the binlog: all rows, or those past a watermark."`
	Check   checkVerb   `cmd:"" help:"Test both servers, the grants and the tables, and list every problem with its fix."`
	Scan    scanVerb    `cmd:"" help:"List the source's tables, and print a configuration to start from."`
	Plan    planVerb    `cmd:"" help:"Print the SQL that readies the target."`
	Prepare prepareVerb `cmd:"" help:"Run the SQL that readies the target."`
	Verify  verifyVerb  `cmd:"" help:"Compare source and target while both are busy, and repair what differs."`
	Wait    waitVerb    `cmd:"" help:"Wait until the target holds all that the source has committed by now."`
	Refresh refreshVerb `cmd:"" help:"Copy tables again, or write only the rows that differ."`
	Pause   pauseVerb   `cmd:"" help:"Hold the pipeline, also across restarts."`
	Resume  resumeVerb  `cmd:"" help:"Let a paused pipeline go on."`
	Skip    skipVerb    `cmd:"" help:"Pass the transaction that blocks the pipeline, and have its tables repaired."`
	Reset   resetVerb   `cmd:"" help:"Forget the position, so that the next run copies the tables again."`
	Status  statusVerb  `cmd:"" help:"Show the leader, standbys, position, lag, last error and each table's state."`
	Cutover cutoverVerb `cmd:"" help:"Make the target the primary, and replicate the other way."`
	Relay   relayVerb   `cmd:"" help:"Keep the source's binlog on this host, and serve it to pipelines, replicas and mysqlbinlog."`
	Version versionVerb `cmd:"" help:"Print the version and its commit."`

	Rekey      rekeyVerb      `cmd:"" help:"Change the key of the masks, and have the masked values rewritten."`
	Disclose   discloseVerb   `cmd:"" help:"Allow tables and columns to be copied that the pipeline has withheld so far."`
	Completion completionVerb `cmd:"" help:"Print the script by which a shell completes verbs and flags."`
}

// process is what a verb may use of the outside world.
type process struct {
	ctx            context.Context
	stdin          io.Reader
	stdout, stderr io.Writer
	env            func(string) (string, bool)
	// variables names those of the environment that have a value.
	variables []string
	// terminal stands for stderr if that is one.
	terminal *progress.Terminal
	// several is set when it runs more than one pipeline.
	several bool
}

const (
	exitFailed  = 1
	exitUsage   = 2
	exitDiffers = 3
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	testStart()
	code := execute(&process{ctx: ctx, stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, env: os.LookupEnv, variables: variablesWithValues(os.Environ())}, os.Args[1:])
	testExit()
	os.Exit(code)
}

func execute(p *process, args []string) int {
	if isTerminal(p.stderr) {
		p.terminal = progress.NewTerminal(p.stderr)
	}
	exited := -1
	parser := kong.Must(&commandLine{}, kong.Name("replicatord"), kong.Description(description), kong.Writers(p.stdout, p.stderr),
		kong.Exit(func(code int) { exited = code }), kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 110}))
	if kongplete.Complete(parser); exited >= 0 { // a shell asked, through COMP_LINE
		return exited
	}
	split := splitURL(args, flagsOf(parser))
	command, err := parser.Parse(args)
	switch {
	case exited >= 0: // --help
		return exited
	case err != nil:
		err = cmp.Or(split, usageError(err, args))
	case split != nil:
		err = split
	default:
		err = command.Run(p)
	}
	if err == nil {
		return 0
	}
	for _, f := range fault.All(err) {
		fmt.Fprintf(p.stderr, "replicatord: %s: %s\n  remedy: %s\n", f.Code, report.Plain(f.Message), report.Plain(f.Remedy))
		if f.Fix != nil {
			fmt.Fprintf(p.stderr, "  fix: %s\n", report.Plain(f.Fix.String()))
		}
		if f.Position != "" {
			fmt.Fprintf(p.stderr, "  at fault: the transaction after %s\n", f.Position)
		}
	}
	switch fault.From(err).Code {
	case fault.ConfigInvalid:
		return exitUsage
	case fault.TablesDiffer:
		return exitDiffers
	default:
		return exitFailed
	}
}
