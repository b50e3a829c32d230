package switchover

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/replicatord/replicatord/internal/cutover"
	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/schedule"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// daemon is a cutover.Daemon.
type daemon struct{ process *process }

func (w *world) startDaemon(name string) {
	p := w.spawn(name, func(ctx context.Context, p *process) {
		_ = cutover.Follow(ctx, daemon{p}) // The promises notice a daemon that has ended.
	})
	p.respawn = func() { w.startDaemon(name) }
}

func (d daemon) RecordReader() cutover.RecordReader { return d.process.on(cutover.Route{}, "route") }
func (d daemon) DirectionUnknown(*fault.Error) bool { return true }

func (d daemon) Run(ctx context.Context, route cutover.Route) error {
	ctx, stop := context.WithCancel(ctx)
	var guarding sync.WaitGroup
	defer guarding.Wait()
	defer stop()
	if last := route.Record.Last; last != nil {
		guard := &cutover.Guard{Servers: d.process.on(route, "guard"), Last: *last, IdleLimit: lease, Log: d.process.log}
		guarding.Go(func() { guard.Run(ctx) })
	}
	if route.Record.Ended() {
		<-ctx.Done()
		return nil
	}
	i := &instance{servers: d.process.on(route, "switch"), lastSwitch: route.Record.LastID()}
	return i.run(ctx)
}

// instance stands in for a pipeline.Pipeline, and takes the same steps around a switch.
type instance struct {
	servers    servers
	lastSwitch string
	// member holds the lease, and outlives a reload. Its context ends when it is found lost.
	member    *session
	membering context.Context
	// source, store and token are those of the present attempt.
	source, store *session
	token         int
}

func (i *instance) run(ctx context.Context) error {
	defer i.leave()
	for pause := 100 * time.Millisecond; ; {
		switch err := i.attempt(ctx); {
		case ctx.Err() != nil:
			return nil
		case fault.Is(err, fault.CutOver):
			return err
		case errors.Is(err, replay.ErrReload):
			continue
		}
		i.leave()
		_ = clock.Sleep(ctx, pause) // The next attempt fails if ctx has ended.
		pause = min(pause*3/2, lease/2)
	}
}

func (i *instance) join(ctx context.Context) error {
	if i.member != nil && i.membering.Err() == nil {
		return nil
	}
	i.leave()
	member, err := i.servers.process.dial(ctx, i.servers.target, "member")
	if err != nil {
		return err
	}
	membering, lost := context.WithCancel(ctx)
	i.member, i.membering = member, membering
	go func() {
		defer lost()
		for member.LimitIdleTime(membering, lease) == nil && clock.Sleep(membering, lease/3) == nil {
			continue
		}
	}()
	return nil
}

func (i *instance) leave() {
	if i.member != nil {
		i.member.Close()
		i.member = nil
	}
}

func (i *instance) acquire(seconds int) (bool, error) {
	var freed chan struct{}
	got, err := ask(i.membering, i.member.connection, "take the lease", func() bool {
		freed = i.member.server.freed
		return i.member.server.take(leading, i.member.connection)
	})
	if got || err != nil {
		return got, err
	}
	select {
	case <-freed:
	case <-time.After(time.Duration(seconds) * time.Second):
	}
	return i.member.TryLock(i.membering, leading)
}

func (i *instance) attempt(ctx context.Context) (err error) {
	if err := i.join(ctx); err != nil {
		return err
	}
	ctx, p := i.membering, i.servers.process
	if i.store, err = p.dial(ctx, i.servers.target, "replay"); err != nil {
		return err
	}
	defer i.store.Close()
	settler := i.servers.settler()
	record, err := i.store.Cutover(ctx)
	if err == nil && record.Underway() {
		return cmp.Or(settler.TakeOver(ctx, cutover.Standby{Acquire: i.acquire, Record: i.store.Cutover}), replay.ErrReload)
	}
	if err = cmp.Or(err, record.CheckReceives(i.lastSwitch)); err != nil {
		return err
	}
	if i.source, err = p.dial(ctx, i.servers.target.other, "replay"); err != nil {
		return err
	}
	defer i.source.Close()
	if err := i.lead(ctx); err != nil {
		return err
	}
	for {
		if record, err = i.receiving(ctx); err != nil {
			return err
		}
		if record.Phase == cutoverstate.Requested {
			(&cutover.Leader{Settler: settler, Pipeline: i}).Switch(ctx, *record.Pending)
			return replay.ErrReload
		}
		if _, err := i.Drain(ctx); err != nil {
			return err
		}
		_ = clock.Sleep(ctx, schedule.RequestPoll) // The next call fails if ctx has ended.
	}
}

// receiving fails unless the target still receives rows.
func (i *instance) receiving(ctx context.Context) (cutoverstate.Record, error) {
	record, err := i.store.Cutover(ctx)
	if err == nil && record.CheckReceives(i.lastSwitch) != nil {
		err = replay.ErrReload
	}
	return record, err
}

// lead waits for the lease, and replaces the token.
func (i *instance) lead(ctx context.Context) (err error) {
	for got := false; !got; {
		if got, err = i.acquire(1); err == nil {
			_, err = i.receiving(ctx)
		}
		if err != nil {
			return err
		}
	}
	i.token, err = ask(ctx, i.member.connection, "replace the token", func() int {
		i.member.server.token++
		return i.member.server.token
	})
	return err
}

func (i *instance) underToken(ctx context.Context, statement string, work func()) error {
	return i.store.call(ctx, statement, func() error {
		if i.token != i.store.server.token {
			return fault.New(fault.LeaseLost, "another instance has taken the lease", "")
		}
		work()
		return nil
	})
}

func (i *instance) Drain(ctx context.Context) (position.Position, error) {
	head, err := i.source.Head(ctx)
	if err != nil {
		return head, err
	}
	return head, i.underToken(ctx, "replay", func() { i.servers.process.world.replay(i.store.server, int(head.Offset)) })
}

func (i *instance) CheckAsPlanned(cutoverstate.Switch) error { return nil }
func (i *instance) Databases() (onSource, onTarget []string) { return nil, nil }

func (i *instance) StaysLocked(context.Context, []schema.Name, time.Duration) bool { return false }
func (i *instance) AdvanceSequences(context.Context, []schema.Name) error          { return nil }

func (i *instance) RaiseCounters(ctx context.Context, onSource, _ map[schema.Name]uint64) error {
	return i.store.do(ctx, "raise the counters", func() { i.store.server.counter = max(i.store.server.counter, onSource[table]) })
}

// replay applies the other server's binlog up to an offset.
func (w *world) replay(to *server, offset int) {
	for ; to.applied < offset; to.applied++ {
		w.require(to != w.primary, "nothing is replicated into the primary", "into %s", to.name)
		w.require(!to.trigger, "no trigger acts on a receiver", "on %s", to.name)
		e := to.other.binlog[to.applied]
		e.replicated = true
		to.log(e)
	}
}
