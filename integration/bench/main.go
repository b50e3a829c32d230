// Command bench measures replicatord beside its peers and the floor, on real
// servers, in one run. It prints each section, and writes all as JSON and a chart.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/servers"
)

type bench struct {
	binary daemon.Binary
	// release is an earlier replicatord, for the part of that name.
	release daemon.Binary
	// dir is for what the run leaves, and scratch for the rest.
	dir, scratch string
	rounds       int
	// relayScale is the fraction of their size at which the relay's workloads run.
	relayScale float64
	// only holds the names of the chosen parts and backlogs.
	only    []string
	profile bool
	running []*servers.Server
	report  report
}

// part is a run of sections that share servers.
type part struct {
	name string
	run  func(*bench, context.Context) error
}

func parts() []part {
	return []part{
		{"catch-up", (*bench).catchUp}, {"filters", (*bench).filters}, {"copy", (*bench).copy}, {"repair", (*bench).repair}, {"repair-scale", (*bench).repairScale},
		{"lag", (*bench).lag}, {"copy-lag", (*bench).lagDuringCopy}, {"ddl", (*bench).migrations}, {"one-by-one", (*bench).oneByOne},
		{"scale", (*bench).scale}, {"many-tables", (*bench).manyTables},
		{"keyless", (*bench).keyless}, {"memory", (*bench).memory}, {"takeover", (*bench).takeover}, {"rolling", (*bench).rolling},
		{"cutover-100", (*bench).cutover}, {"cutover-5000", (*bench).cutoverMany}, {"5gb", (*bench).fiveGigabytes}, {"release", (*bench).besideRelease},
		{"relay-intake", (*bench).relayBacklog}, {"relay-lag", (*bench).relayLag}, {"relay-files", (*bench).relayFiles}, {"relay-memory", (*bench).relayMemory},
	}
}

// names are those that choose a part in -only.
func (p part) names() []string {
	switch p.name {
	case "catch-up":
		return append(backlogNames(), p.name)
	case "cutover-100", "cutover-5000":
		return []string{p.name, "cutover"}
	case "relay-intake":
		return []string{p.name, "relay-catch-up"}
	}
	return []string{p.name}
}

func main() {
	b := &bench{}
	flag.IntVar(&b.rounds, "rounds", 3, "rounds of each timed workload")
	flag.StringVar(&b.dir, "out", "dist/bench", "where bench.json, bench.svg and profiles go")
	flag.StringVar((*string)(&b.binary), "binary", "", "a replicatord to measure in place of this tree's")
	flag.StringVar((*string)(&b.release), "release", "", "an earlier replicatord, which -only release measures beside this one")
	flag.BoolVar(&b.profile, "profile", false, "write replicatord's CPU profile and the target's statement times for each section")
	flag.Float64Var(&b.relayScale, "relay-scale", 1, "the fraction of their size at which the relay's workloads run; a small one shows only that they work")
	only := flag.String("only", "catch-up,filters,copy,repair,repair-scale,lag,copy-lag,ddl,one-by-one,scale,many-tables,keyless,memory,takeover,rolling,cutover,relay",
		"the parts to run; 5gb is another, and takes 40 GB of disk. Single backlogs of catch-up: "+strings.Join(backlogNames(), ", ")+
			". Single parts of cutover: cutover-100, cutover-5000. Single parts of relay: "+strings.Join(relayParts(), ", "))
	flag.Parse()
	b.only = strings.Split(*only, ",")
	if at := slices.Index(b.only, "relay"); at >= 0 {
		b.only = slices.Replace(b.only, at, at+1, relayParts()...)
	}
	if err := b.run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) chosen(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(b.only, name) })
}

func (b *bench) validate() error {
	for _, name := range b.only {
		if !slices.ContainsFunc(parts(), func(p part) bool { return slices.Contains(p.names(), name) }) {
			return fmt.Errorf("-only cannot be %q; see -help", name)
		}
	}
	if b.chosen("release") && b.release == "" {
		return errors.New("-only release needs the path of that binary in -release")
	}
	if b.relayScale < 0.001 || b.relayScale > 1 {
		return errors.New("-relay-scale must be from 0.001 to 1")
	}
	if b.rounds < 1 {
		return errors.New("-rounds must be at least 1")
	}
	return nil
}

func (b *bench) run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := cmp.Or(b.validate(), os.MkdirAll(b.dir, 0o755)); err != nil {
		return err
	}
	if b.scratch, err = os.MkdirTemp("", "replicatord-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	if b.binary == "" {
		tags := "-tags="
		if b.profile {
			tags += "hooks"
		}
		if b.binary, err = daemon.Build(ctx, b.scratch, tags); err != nil {
			return err
		}
	}
	b.report.Cores, b.report.Rounds = runtime.NumCPU(), b.rounds
	fmt.Printf("MySQL 8.4, %d cores, median (range) of %d rounds; tables are compared after each\n", b.report.Cores, b.rounds)
	for _, p := range parts() {
		if !b.chosen(p.names()...) {
			continue
		}
		if err := errors.Join(p.run(b, ctx), b.stopAll(), b.report.write(b.dir)); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
	}
	return nil
}
