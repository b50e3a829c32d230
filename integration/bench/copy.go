package main

import (
	"cmp"
	"context"

	"github.com/replicatord/replicatord/integration/servers"
)

// fromNothing has each run of these contenders start on an empty target.
func fromNothing(contenders ...*contender) {
	for _, c := range contenders {
		before := c.before
		c.before = func(ctx context.Context) error {
			return cmp.Or(c.target.Script(ctx, "", forget), optional(ctx, before))
		}
	}
}

func (b *bench) copy(ctx context.Context) error {
	source, target, err := b.startPair(ctx)
	if err != nil {
		return err
	}
	single, err := b.startSource(ctx)
	if err != nil {
		return err
	}
	stockTarget, err := b.start(ctx, "--local-infile=OFF")
	if err != nil {
		return err
	}
	if err := cmp.Or(sbtest{4, 250_000}.prepare(ctx, source), sbtest{1, 1_000_000}.prepare(ctx, single)); err != nil {
		return err
	}
	peer, ours, floor := b.mydumper(source, target), b.replicatord("replicatord", source, target), copyFloor(source, target)
	stock, large := b.replicatord("replicatord, local_infile=OFF", source, stockTarget), b.replicatord("replicatord, as one table", single, target)
	large.check = func(ctx context.Context, _, target *servers.Server) error { return equal(ctx, single, target) }
	contenders := []*contender{peer, ours, floor, stock, large}
	fromNothing(contenders...)
	// These two find the tables that replicatord has just copied.
	verify := &contender{name: "replicatord verify", target: target, run: b.verb(source, target.URL("apply", ""), nil, "verify")}
	replace := &contender{name: "replicatord load, full_replace, over that copy", target: target, run: b.verb(source, target.URL("apply", ""), nil, "load", "--mode", "full_replace")}
	replace.before = func(ctx context.Context) error { return target.Script(ctx, "", "DROP DATABASE _replicatord") }
	ours.after = func(ctx context.Context) error { return b.round(ctx, 0, source, verify, replace) }
	for n := range b.rounds {
		if err := b.round(ctx, n, source, contenders...); err != nil {
			return err
		}
	}
	contenders = append(contenders, replace, verify)
	s := b.report.section("Copy: 4 tables of 250,000 rows", contenders...)
	s.Chart = "Copy of 1,000,000 rows"
	s.atLeast(ours.speed(peer), 1.4, "times mydumper then myloader")
	s.atLeast(stock.speed(peer), 1, "times mydumper then myloader, with local_infile=OFF")
	s.atMost(floor.speed(ours), 1.25, "times the floor's time")
	s.atLeast(large.speed(ours), 1, "of the speed remains as one table")
	s.atLeast(replace.speed(ours), 0.9, "of the speed remains for full_replace")
	s.atLeast(verify.speed(ours), 2, "times the copy's speed for verify")
	s.fits(contenders...)
	return nil
}
