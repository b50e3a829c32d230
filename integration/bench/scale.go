package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/replicatord/replicatord/integration/servers"
)

// scale times each workload once at two sizes, a factor of ten apart.
func (b *bench) scale(ctx context.Context) error {
	source, err := b.startSource(ctx)
	if err != nil {
		return err
	}
	const backlog = 50_000
	// sysbench's rows take about 256 bytes with their index.
	quarter := func(t sbtest) string { return fmt.Sprint("--innodb-buffer-pool-size=", t.tables*t.rows*256/4) }
	small, large := sbtest{4, 100_000}, sbtest{4, 1_000_000}
	var sizes [4]sized
	for i, plan := range []struct {
		tables   sbtest
		flags    []string
		backlogs []int
	}{
		{small, []string{infile, quarter(small)}, []int{backlog, 10 * backlog}}, {large, []string{infile, quarter(large)}, []int{backlog}},
		{sbtest{500, 100}, []string{infile}, []int{backlog / 10}}, {sbtest{5000, 100}, []string{infile}, []int{backlog}},
	} {
		if sizes[i], err = b.size(ctx, source, plan.tables, plan.flags, plan.backlogs); err != nil {
			return err
		}
	}
	for i, pool := range []string{"", ", with a buffer pool of a quarter of the data"} {
		b.tenfold("the rows, copied"+pool, sizes[0][0][i], sizes[1][0][i])
		b.tenfold("the rows, under the same backlog"+pool, sizes[0][1][i], sizes[1][1][i])
		b.tenfold("the backlog"+pool, sizes[0][1][i], sizes[0][2][i])
	}
	b.tenfold("the tables, copied", sizes[2][0][0], sizes[3][0][0])
	b.tenfold("the tables and their backlog", sizes[2][1][0], sizes[3][1][0])
	return nil
}

// sized holds the copy and then each backlog, with a contender for each target.
type sized [][]*contender

// size starts a target for each flag.
func (b *bench) size(ctx context.Context, source *servers.Server, t sbtest, flags []string, backlogs []int) (steps sized, err error) {
	if err := t.prepare(ctx, source); err != nil {
		return nil, err
	}
	targets, shared := make([]*servers.Server, len(flags)), len(b.running)
	for i, flag := range flags {
		if targets[i], err = b.start(ctx, infile, "--innodb-buffer-pool-chunk-size=1M", flag); err != nil {
			return nil, err
		}
	}
	for _, transactions := range append([]int{0}, backlogs...) {
		name := fmt.Sprintf("%d tables of %d rows", t.tables, t.rows)
		if transactions > 0 {
			name += fmt.Sprintf(", %d transactions", transactions)
			err = cmp.Or(rotate(ctx, source), t.run(ctx, source, "oltp_write_only", transactions))
		}
		var step []*contender
		for _, target := range targets {
			step = append(step, b.replicatord(name, source, target))
		}
		if steps = append(steps, step); err == nil {
			err = b.round(ctx, 0, source, step...)
		}
		if err != nil {
			return nil, err
		}
	}
	return steps, b.stopFrom(shared)
}

func (b *bench) tenfold(what string, small, large *contender) {
	s := b.report.section("Ten times "+what, small, large)
	s.atMost(small.speed(large), 12, "times the time")
	s.fits(small, large)
}
