package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/replicatord/replicatord/integration/compare"
	"github.com/replicatord/replicatord/integration/proxy"
	"github.com/replicatord/replicatord/integration/servers"
)

const roundTrip = 20 * time.Millisecond

// track is the servers that every backlog runs on. Each contender has its own target.
type track struct {
	source, target, floor *servers.Server
	durable               *replica
}

func (b *bench) catchUp(ctx context.Context) (err error) {
	var t track
	if t.source, t.target, err = b.startPair(ctx); err != nil {
		return err
	}
	if t.floor, err = b.start(ctx, infile); err != nil {
		return err
	}
	if t.durable, err = b.replica(ctx, "native replica, durable", t.source); err != nil {
		return err
	}
	var speeds []float64
	var unprepared *backlog
	for _, l := range backlogs() {
		if l.prepare != nil {
			unprepared = &l
		}
		if !b.chosen("catch-up", l.name) {
			continue
		}
		if unprepared != nil {
			err = cmp.Or(unprepared.prepare(ctx, t.source), t.target.Script(ctx, "", forget), t.floor.Script(ctx, "", forget))
		}
		if unprepared = nil; err != nil {
			return err
		}
		speed, err := b.race(ctx, t, l)
		if speeds = append(speeds, speed); err != nil {
			return fmt.Errorf("%s: %w", l.name, err)
		}
	}
	mean := 1.0
	for _, speed := range speeds {
		mean *= math.Pow(speed, 1/float64(len(speeds)))
	}
	b.report.section(fmt.Sprintf("Catch-up: all %d backlogs", len(speeds))).atLeast(mean, 5, "times the durable replica, as the geometric mean")
	return nil
}

// race gives all contenders the same backlog in each round, and returns our speed against the durable replica.
func (b *bench) race(ctx context.Context, t track, l backlog) (speed float64, err error) {
	write := func(size int) error { return cmp.Or(rotate(ctx, t.source), l.write(ctx, t.source, size)) }
	replicas, shared := []*replica{t.durable}, len(b.running)
	defer func() { err = cmp.Or(err, b.stopFrom(shared)) }()
	if l.name == "uniform" {
		fastest, err := b.replica(ctx, "native replica, not durable, no binlog", t.source, "--skip-log-bin", "--log-replica-updates=OFF", "--innodb-flush-log-at-trx-commit=0")
		if replicas = append(replicas, fastest); err != nil {
			return 0, err
		}
	}
	if err := tune(ctx, func() error { return write(l.size / 10) }, replicas...); err != nil {
		return 0, err
	}
	durable, ours, floor := t.durable.contender(), b.replicatord("replicatord", t.source, t.target), catchUpFloor(t.source, t.floor)
	contenders, v := []*contender{durable, ours, floor}, &variants{}
	if l.name == "uniform" {
		if v, err = b.variants(ctx, t.source); err != nil {
			return 0, err
		}
		defer v.line.Close()
		v.fastest = replicas[1].contender()
		contenders = append(contenders, v.fastest, v.stock, v.far, v.history)
	}
	// The floor cannot make tables.
	err = cmp.Or(t.floor.Script(ctx, "", forget), prime(ctx, b.replicatord("", t.source, t.floor)), prime(ctx, contenders...))
	for n := 0; n < b.rounds && err == nil; n++ {
		if err = write(l.size); err == nil {
			err = b.round(ctx, n, t.source, contenders...)
		}
	}
	if err != nil {
		return 0, err
	}
	s := b.report.section("Catch-up: "+l.title, contenders...)
	s.Chart, speed = l.label, ours.speed(durable)
	switch l.name {
	case "uniform":
		s.atLeast(speed, 8, "times the durable replica")
		s.atLeast(ours.speed(v.fastest), 4, "times the fastest replica")
		s.atLeast(v.stock.speed(durable), 5, "times the durable replica, with local_infile=OFF")
		s.atLeast(v.history.speed(durable), 2, "times the durable replica, as histories")
		s.atLeast(v.far.speed(ours), 0.7, "of the speed remains with the round trip")
	case "huge":
		s.atLeast(speed, 1.3, "times the durable replica")
	default:
		s.atLeast(speed, 1, "times the durable replica")
	}
	s.note(ratio{What: "times the floor's time", Value: floor.speed(ours)})
	s.atMost(median(ours.cpu)/median(ours.targetCPU), cpuGoal, "of the target's CPU is our own")
	s.fits(contenders...)
	return speed, nil
}

// variants also take the uniform backlog.
type variants struct {
	fastest, stock, far, history *contender
	line                         *proxy.Proxy
}

func (b *bench) variants(ctx context.Context, source *servers.Server) (v *variants, err error) {
	var targets [3]*servers.Server
	for i, flag := range []string{"--local-infile=OFF", infile, infile} {
		if targets[i], err = b.start(ctx, flag); err != nil {
			return nil, err
		}
	}
	v = &variants{
		stock:   b.replicatord("replicatord, local_infile=OFF", source, targets[0]),
		far:     &contender{name: fmt.Sprint("replicatord, ", roundTrip, " from the target"), target: targets[1]},
		history: &contender{name: "replicatord, as histories", target: targets[2], check: replays},
	}
	if v.line, err = proxy.Start(ctx, "127.0.0.1:0", targets[1].Address()); err != nil {
		return nil, err
	}
	v.line.Delay(roundTrip)
	v.far.run = b.verb(source, "mysql://apply:"+servers.Password+"@"+v.line.Address, nil, "run", "--until", "caught-up")
	v.history.run = b.verb(source, targets[2].URL("apply", ""), []string{"REPLICATORD_MODE=cdc_append"}, "run", "--until", "caught-up")
	return v, nil
}

// replays checks that the last row of each key in sysbench's histories is the source's.
func replays(ctx context.Context, source, target *servers.Server) error {
	return sameSums(ctx, source, target, "id, k, c, pad", "", " JOIN (SELECT MAX(_seq) _seq FROM {table} GROUP BY id) l USING (_seq) WHERE _op<>'delete'")
}

// sameSums compares some columns of sysbench's tables. Each server's query ends with clauses of its own, in which {table} is the table.
func sameSums(ctx context.Context, source, target *servers.Server, columns, onSource, onTarget string) error {
	sum := "SELECT COUNT(*), SUM(CRC32(CONCAT_WS(',', " + columns + "))) FROM {table}"
	for n := 1; n <= 4; n++ {
		table := fmt.Sprintf("%s.sbtest%d", database, n)
		if err := sameLines(ctx, source, target, strings.ReplaceAll(sum+onSource, "{table}", table), strings.ReplaceAll(sum+onTarget, "{table}", table)); err != nil {
			return err
		}
	}
	return nil
}

// sameLines fails unless a query on each server gives the same result.
func sameLines(ctx context.Context, source, target *servers.Server, onSource, onTarget string) error {
	want, err := compare.Database{DB: source.Root}.Lines(ctx, onSource)
	got, failed := compare.Database{DB: target.Root}.Lines(ctx, onTarget)
	if err := cmp.Or(err, failed); err != nil || slices.Equal(got, want) {
		return err
	}
	return fmt.Errorf("%s gives %v on the target, and the source has %v", onTarget, got, want)
}

// keyless deletes scattered rows from a table without any index, in one
// transaction. That is the native replica's best case: it scans once for each event.
func (b *bench) keyless(ctx context.Context) error {
	source, target, err := b.startPair(ctx)
	if err != nil {
		return err
	}
	err = source.Script(ctx, database, thousand+`CREATE TABLE bare (n INT, word VARCHAR(40), at DATETIME);
		INSERT INTO bare SELECT a.i*1000+b.i, SHA1(a.i*1000+b.i), NOW() FROM n a, n b ORDER BY 1`)
	if err != nil {
		return err
	}
	durable, err := b.replica(ctx, "native replica, durable", source)
	if err != nil {
		return err
	}
	peer, ours := durable.contender(), b.replicatord("replicatord", source, target)
	err = prime(ctx, peer, ours)
	for n := 0; n < b.rounds && err == nil; n++ {
		if err = source.Script(ctx, database, fmt.Sprintf("DELETE FROM bare WHERE n%%100=%d", n)); err == nil {
			err = b.round(ctx, n, source, peer, ours)
		}
	}
	if err == nil {
		b.report.section("Keyless: 10,000 deletes from 1,000,000 rows", peer, ours).atLeast(ours.speed(peer), 1, "times the durable replica")
	}
	return err
}
