package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/servers"
)

// relayBacklog writes the uniform backlog while the relay is down. It times the relay's intake of that, and then a catch-up through the relay.
func (b *bench) relayBacklog(ctx context.Context) error {
	source, err := b.startSource(ctx)
	if err != nil {
		return err
	}
	r, err := b.newRelay(ctx, source)
	if err != nil {
		return err
	}
	defer r.remove()
	tables, size := sbtest{4, b.scaled(100_000)}, b.scaled(50_000)
	if err := cmp.Or(tables.prepare(ctx, source), r.startLevel(ctx, source)); err != nil {
		return err
	}
	receivers := []*receiver{relayReceiver(r)}
	if b.chosen("relay-intake") {
		native, err := b.nativeReceiver(ctx, source)
		if err != nil {
			return err
		}
		receivers = append(receivers, native)
	}
	var pipelines []*contender
	if b.chosen("relay-catch-up") {
		if pipelines, err = b.withAndWithoutRelay(ctx, source, r); err != nil {
			return err
		}
	}

	var megabytes float64
	for n := range b.rounds {
		r.kill()
		if err := cmp.Or(rotate(ctx, source), tables.run(ctx, source, "oltp_write_only", size)); err != nil {
			return err
		}
		end, err := endOfBinlog(ctx, source.Root)
		megabytes = float64(end.offset) / 1e6
		for i := range receivers {
			if err == nil {
				err = b.timeIntake(ctx, source, receivers[(n+i)%len(receivers)], end)
			}
		}
		if err == nil {
			err = b.round(ctx, n, source, pipelines...)
		}
		if err != nil {
			return err
		}
	}

	backlog := fmt.Sprintf("%d oltp_write_only transactions, %.0f MB", size, megabytes)
	if b.chosen("relay-intake") {
		ours, native := &receivers[0].times, &receivers[1].times
		b.report.section("Relay: intake of "+backlog, native, ours).atLeast(ours.speed(native), 1, "times the receiver thread")
	}
	if b.chosen("relay-catch-up") {
		direct, relayed := pipelines[0], pipelines[1]
		b.report.section("Relay: catch-up of "+backlog, direct, relayed).atMost(direct.speed(relayed), 1.05, "times the time from the source")
	}
	return nil
}

// receiver copies the source's binlog to its own disk.
type receiver struct {
	times contender
	start func(context.Context) error
	reach func(context.Context, point) error
	// stop is nil for one that stays up.
	stop func(context.Context) error
}

func relayReceiver(r *relay) *receiver {
	return &receiver{times: contender{name: "relay, synced"}, start: r.start, reach: r.reach}
}

// nativeReceiver is a replica that never starts its applier. It has received all that the source has by now.
func (b *bench) nativeReceiver(ctx context.Context, source *servers.Server) (*receiver, error) {
	native, err := b.replica(ctx, "native replica's receiver thread", source)
	if err != nil {
		return nil, err
	}
	statement := func(text string) func(context.Context) error {
		return func(ctx context.Context) error {
			_, err := native.target.Root.ExecContext(ctx, text)
			return err
		}
	}
	r := &receiver{times: contender{name: native.name}, start: statement("START REPLICA IO_THREAD"), stop: statement("STOP REPLICA IO_THREAD")}
	r.reach = func(ctx context.Context, p point) (err error) {
		for received, failure := false, ""; !received && err == nil; {
			restBetweenPolls()
			err = native.target.Root.QueryRowContext(ctx, `SELECT GTID_SUBSET(?, received_transaction_set), last_error_message
				FROM performance_schema.replication_connection_status`, p.gtids()).Scan(&received, &failure)
			if failure != "" {
				err = fmt.Errorf("the receiver thread failed: %s", failure)
			}
		}
		return err
	}
	end, err := endOfBinlog(ctx, source.Root)
	if err = cmp.Or(err, statement("CHANGE REPLICATION SOURCE TO SOURCE_SSL=1")(ctx), r.start(ctx)); err != nil {
		return nil, err
	}
	return r, cmp.Or(r.reach(ctx, end), r.stop(ctx))
}

// timeIntake starts the clock when the source shows the receiver's request for the binlog. So neither a start nor a login counts.
func (b *bench) timeIntake(ctx context.Context, source *servers.Server, r *receiver, end point) error {
	const threads = " FROM performance_schema.threads"
	var newest int
	if err := cmp.Or(b.settle(ctx), source.Root.QueryRowContext(ctx, "SELECT MAX(thread_id)"+threads).Scan(&newest)); err != nil {
		return err
	}
	if err := r.start(ctx); err != nil {
		return err
	}
	asking, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := until(asking, source, fmt.Sprint("SELECT 1"+threads+" WHERE processlist_command LIKE 'Binlog Dump%' AND thread_id>", newest), time.Millisecond); err != nil {
		return fmt.Errorf("%s: no request for the binlog: %w", r.times.name, err)
	}
	start := time.Now()
	if err := r.reach(ctx, end); err != nil {
		return err
	}
	r.times.seconds = append(r.times.seconds, time.Since(start).Seconds())
	return optional(ctx, r.stop)
}

// withAndWithoutRelay returns a pipeline that reads the source and one that reads the relay, both level with the source.
func (b *bench) withAndWithoutRelay(ctx context.Context, source *servers.Server, r *relay) (_ []*contender, err error) {
	var targets [2]*servers.Server
	for i := range targets {
		if targets[i], err = b.start(ctx, infile); err != nil {
			return nil, err
		}
	}
	direct, relayed := b.replicatord("replicatord, from the source", source, targets[0]), b.replicatord("replicatord, through the relay", source, targets[1])
	if err := prime(ctx, direct, relayed); err != nil {
		return nil, err
	}
	// A pipeline passes over a relay that has not yet heard from the source that it lacks nothing.
	relayed.before = func(ctx context.Context) error {
		return r.await(ctx, "keep up", restBetweenPolls, func() (bool, error) {
			var staleness int
			err := r.db.QueryRowContext(ctx, "SELECT @@global.replicatord_relay_staleness").Scan(&staleness)
			return staleness == 0, err
		})
	}
	run := b.verb(source, targets[1].URL("apply", ""), nil, "run", "--until", "caught-up", "--relay", r.url())
	relayed.run = func(ctx context.Context) (*daemon.Process, error) {
		p, err := run(ctx)
		if err == nil && !readOnlyFrom(p.Stderr.String(), r.address) {
			err = fmt.Errorf("the backlog was not all read from the relay:\n%s", &p.Stderr)
		}
		return p, err
	}
	return []*contender{direct, relayed}, nil
}

// readOnlyFrom reports whether a pipeline's log names an address, and no other, as the place where it reads.
func readOnlyFrom(log, address string) bool {
	moves := slices.DeleteFunc(strings.Split(log, "\n"), func(line string) bool { return !strings.Contains(line, "reading the binlog") })
	return len(moves) == 1 && strings.Contains(moves[0], address)
}
