package switchover

import (
	"context"
	"time"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/cutover"
	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/target"
)

// commandTime is how long a user's command runs. It takes effect at its end.
const commandTime = 30 * time.Millisecond

var commands = config.Cutover{Quiet: 100 * time.Millisecond}

// servers is cutover.Servers and cutover.RecordReader for a part of a process, in one direction.
type servers struct {
	process *process
	caller  string
	target  *server
}

// on returns the servers in the direction of a route. The zero Route gives those of the configuration.
func (p *process) on(route cutover.Route, caller string) servers {
	if route.ReversedTo != "" {
		return servers{p, caller, p.world.servers[0]}
	}
	return servers{p, caller, p.world.servers[1]}
}

func (s servers) settler() cutover.Settler {
	return cutover.Settler{Servers: s, Commands: commands, Log: s.process.log, Hook: s.process.reach}
}

func (s servers) dial(ctx context.Context, to *server) (cutover.Session, error) {
	dialed, err := s.process.dial(ctx, to, s.caller)
	if err != nil {
		return nil, err
	}
	return dialed, nil
}

func (s servers) DialSource(ctx context.Context, _ string) (cutover.Session, error) {
	return s.dial(ctx, s.target.other)
}

func (s servers) DialTarget(ctx context.Context) (cutover.Session, error) {
	return s.dial(ctx, s.target)
}

func (s servers) OfTarget(ctx context.Context) (cutoverstate.Record, error) {
	return s.recordOf(ctx, s.target)
}

func (s servers) OfSource(ctx context.Context, _ string) (cutoverstate.Record, error) {
	return s.recordOf(ctx, s.target.other)
}

func (s servers) recordOf(ctx context.Context, of *server) (cutoverstate.Record, error) {
	dialed, err := s.dial(ctx, of)
	if err != nil {
		return cutoverstate.Record{}, err
	}
	defer dialed.Close()
	return dialed.Cutover(ctx)
}

func (s servers) Addresses() (target string, sources []string) {
	return s.target.name, []string{s.target.other.name}
}

// RunCommand has two points: one before the command starts, and one while it runs.
func (s servers) RunCommand(ctx context.Context, command cutover.Command, side cutover.Side, _ string) error {
	p, w := s.process, s.process.world
	c := &connection{process: p, server: s.target, caller: s.caller}
	if side == cutover.OldPrimary {
		c.server = s.target.other
	}
	failed := fault.New(fault.CommandFailed, "cutover."+string(command)+" has failed", "")
	time.Sleep(p.latency(string(command)))
	w.mu.Lock()
	defer w.mu.Unlock()
	if p.proceed(s.caller); ctx.Err() != nil {
		return failed
	}
	w.point(c, "start "+string(command))
	takes := commandTime
	if p.thawed != nil { // A command that starts late does most harm if it is too quick to be stopped.
		takes = time.Nanosecond
	}
	p.proceed(s.caller)
	var ran, stopped bool
	w.after(takes, func() {
		reaches := command == cutover.Hook || !c.server.down && c.cutFor() <= 0
		if ran = !stopped && !p.dead && reaches; ran {
			w.runCommand(command, c.server, p)
		}
	})
	f := w.point(c, "run "+string(command))
	p.pause(func() {
		time.Sleep(time.Microsecond)                          // Stopping a command takes a moment.
		_ = clock.Sleep(ctx, commandTime+p.latency(s.caller)) // If ctx has ended, any but a late command has not run.
	})
	p.proceed(s.caller)
	if stopped = true; !ran || f.Kind == LoseReply {
		return failed
	}
	return nil
}

// runCommand is the effect of one.
func (w *world) runCommand(command cutover.Command, s *server, by *process) {
	w.tracef("%s: %s of %s takes effect", s.name, command, by.name)
	if holder := s.locks[target.SwitchLock]; holder == nil || holder.process != by {
		w.disturb(0)
		w.late = append(w.late, by)
		if command == cutover.UnfenceCommand && (s != w.primary || s.record.Phase == cutoverstate.Fencing) {
			w.loseFence(s)
		}
	}
	if command == cutover.Hook {
		w.traffic = s
	} else {
		s.shut = command == cutover.FenceCommand
	}
}
