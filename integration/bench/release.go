package main

import (
	"cmp"
	"context"
	"slices"
)

// besideRelease times the uniform backlog and the copy with this build and an earlier one.
func (b *bench) besideRelease(ctx context.Context) error {
	source, target, err := b.startPair(ctx)
	if err != nil {
		return err
	}
	// Each needs its own target to catch up on, since their states may differ in format.
	otherTarget, err := b.start(ctx, infile)
	if err != nil {
		return err
	}
	earlier := &bench{binary: b.release}
	race := func(title string, goal float64, ours, theirs *contender, beforeRound func() error) error {
		for n := range b.rounds {
			if err := cmp.Or(beforeRound(), b.round(ctx, n, source, ours, theirs)); err != nil {
				return err
			}
		}
		b.report.section(title, ours, theirs).atLeast(ours.speed(theirs), goal, "times the earlier release's speed")
		return nil
	}

	uniform := backlogs()[slices.Index(backlogNames(), "uniform")]
	ours, theirs := b.replicatord("replicatord", source, target), earlier.replicatord("the earlier release", source, otherTarget)
	if err := cmp.Or(uniform.prepare(ctx, source), prime(ctx, ours, theirs)); err != nil {
		return err
	}
	write := func() error { return cmp.Or(rotate(ctx, source), uniform.write(ctx, source, uniform.size)) }
	if err := race("Catch-up beside a release: "+uniform.title, 1.2, ours, theirs, write); err != nil {
		return err
	}

	if err := (sbtest{4, 250_000}).prepare(ctx, source); err != nil {
		return err
	}
	ours, theirs = b.replicatord("replicatord", source, target), earlier.replicatord("the earlier release", source, target)
	fromNothing(ours, theirs)
	return race("Copy beside a release: 4 tables of 250,000 rows", 0.95, ours, theirs, func() error { return nil })
}
