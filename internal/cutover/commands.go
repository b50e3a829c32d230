package cutover

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/support/logfield"
)

const (
	// lockPoll is the pause between two looks at the lock while a user's command runs.
	lockPoll = 250 * time.Millisecond
	// A correction is tried for settleTime, and at least correctionTries times, since the instance may freeze again.
	correctionTries = 3
	correctionPause = 500 * time.Millisecond
	// noIdleLimit outlasts every step.
	noIdleLimit = 24 * time.Hour
)

// commandRun is a user's command for one of the servers.
type commandRun struct {
	command Command
	side    Side
}

// supersedes reports whether nothing is left of an earlier run after this one.
func (r commandRun) supersedes(earlier commandRun) bool {
	if r.command == Hook || earlier.command == Hook {
		return r.command == earlier.command
	}
	return r.side == earlier.side
}

// runCommand runs a command under its server's lock, which must have been taken. It stops the command if the lock is lost, and
// then notes it for correctLate.
func (s *sessions) runCommand(ctx context.Context, run commandRun, of cutoverstate.Switch) error {
	held, address := s.new, of.New.Address
	if run.side == OldPrimary {
		held, address = s.old, of.Old.Address
	}
	checkLock := func() error { // The session must outlast a command that has timed out.
		_, err := held.Cutover(context.WithoutCancel(ctx))
		return err
	}
	if err := checkLock(); err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	var checking sync.WaitGroup
	checking.Go(func() {
		for clock.Sleep(running, lockPoll) == nil {
			if checkLock() != nil {
				stop()
			}
		}
	})
	err := s.servers.RunCommand(running, run.command, run.side, address)
	stop()
	checking.Wait()
	lost := checkLock()
	if lost != nil || err == nil {
		s.late = slices.DeleteFunc(s.late, run.supersedes)
	}
	if lost != nil {
		s.late = append(s.late, run)
	}
	return cmp.Or(lost, err)
}

// limitIdleTime makes the new primary drop the lock of an instance that freezes before the traffic has moved. The command cannot
// go by the time there, since a user's command may take long.
func (s *sessions) limitIdleTime(ctx context.Context, of cutoverstate.Switch) error {
	if !of.Plan.HasHook && !of.Plan.Unfences {
		return nil
	}
	return s.new.LimitIdleTime(ctx, max(of.Plan.Timeout, refenceTime)+grace)
}

// correctLate puts right the commands that may have taken effect after someone else had gone on with this switch, or with a later one.
func (s *Settler) correctLate(ctx context.Context, both *sessions, of cutoverstate.Switch) {
	ctx = context.WithoutCancel(ctx)
	for start, failures := time.Now(), 0; len(both.late) > 0; {
		both.close()
		run := both.late[0]
		err := bounded(ctx, settleTime, func(ctx context.Context) error { return s.correct(ctx, both, run, of) })
		if err == nil {
			both.late = slices.DeleteFunc(both.late, run.supersedes)
			continue
		}
		both.close()
		if failures++; failures >= correctionTries && time.Since(start) > settleTime {
			s.Log.Error("a cutover's command may have run late; see that only the primary lets the application in, and gets its traffic",
				append(logfield.Fault(fault.From(err)), zap.String("command", string(run.command)))...)
			return
		}
		_ = clock.Sleep(ctx, correctionPause) // ctx never ends
	}
}

// correct looks without the lock first, since taking that ends whichever switch has it.
func (s *Settler) correct(ctx context.Context, both *sessions, late commandRun, of cutoverstate.Switch) error {
	record, err := both.peek(ctx, late.side, of)
	if err != nil {
		return err
	}
	var wanted commandRun
	switch {
	case late.command != Hook && fenceFor(record, late.side, of) == late:
		return nil
	case late.command != Hook:
		record, err = both.lockedRecord(ctx, late.side, of)
		wanted = fenceFor(record, late.side, of)
	case record.HasCommitted(), record.Role == cutoverstate.Primary && record.Phase != cutoverstate.Fencing:
		return nil
	default:
		wanted, err = both.hookForPrimary(ctx, of)
	}
	if err != nil || wanted == late {
		return err
	}
	s.Log.Warn("a cutover's command may have run late, and is put right", zap.String("command", string(late.command)))
	return both.runCommand(ctx, wanted, of)
}

// fenceFor returns the command that leaves a server as its record says. A switch whose own fence is in doubt never commits.
func fenceFor(record cutoverstate.Record, side Side, of cutoverstate.Switch) commandRun {
	if record.NeedsFenceCommand() && !record.In(of.ID, cutoverstate.Fencing) {
		return commandRun{FenceCommand, side}
	}
	return commandRun{UnfenceCommand, side}
}

// hookForPrimary takes both locks, so that no switch commits meanwhile. The switch must have committed.
func (s *sessions) hookForPrimary(ctx context.Context, of cutoverstate.Switch) (commandRun, error) {
	onNew, err := s.lockedRecord(ctx, NewPrimary, of)
	if err != nil {
		return commandRun{}, err
	}
	onOld, err := s.lockedRecord(ctx, OldPrimary, of)
	if onNew.HasCommitted() || onNew.Role == cutoverstate.Primary && !onOld.HasCommitted() {
		return commandRun{Hook, NewPrimary}, err
	}
	return commandRun{Hook, OldPrimary}, err
}

func (s *sessions) lockedRecord(ctx context.Context, side Side, of cutoverstate.Switch) (cutoverstate.Record, error) {
	if side == NewPrimary {
		if err := s.lockNew(ctx); err != nil {
			return cutoverstate.Record{}, err
		}
		return s.new.Cutover(ctx)
	}
	if err := s.lockOld(ctx, of.Old); err != nil {
		return cutoverstate.Record{}, err
	}
	return s.old.Cutover(ctx)
}

// peek reads a server's record without its lock.
func (s *sessions) peek(ctx context.Context, side Side, of cutoverstate.Switch) (_ cutoverstate.Record, err error) {
	var dialed Session
	if side == NewPrimary {
		dialed, err = s.servers.DialTarget(ctx)
	} else {
		dialed, err = dialSource(ctx, s.servers, of.Old)
	}
	if err != nil {
		return cutoverstate.Record{}, err
	}
	defer dialed.Close()
	return dialed.Cutover(ctx)
}
