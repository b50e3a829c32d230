package cutover

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/support/testhook"
)

const (
	// settleTime bounds each part of an undo or a finish, and each run of a user's command there.
	settleTime = time.Minute
	// refenceTime is how long the new primary stays closed for an old one that does not answer.
	refenceTime = time.Second
	// settleLockWait is short, because a server's readers queue behind a statement that waits.
	settleLockWait = time.Second
	// clockAllowance is how long the events wait for a new primary whose clock is behind the old one's.
	clockAllowance = 3 * time.Second

	hookTries = 3
	hookPause = 200 * time.Millisecond
)

// Settler undoes a switch that has not committed, and finishes one that has. It needs no lease.
type Settler struct {
	Servers  Servers
	Commands config.Cutover
	Log      *zap.Logger
	// Hook is for tests. The user's hook is among the Commands.
	Hook testhook.Hook
}

// Settle undoes or finishes the switch that is under way, if one is. Cause is recorded as the reason of an undo.
func (s *Settler) Settle(ctx context.Context, cause *fault.Error) error {
	ctx = context.WithoutCancel(ctx)
	both := &sessions{servers: s.Servers}
	defer both.close()
	var record cutoverstate.Record
	err := bounded(ctx, settleTime, func(ctx context.Context) (err error) {
		record, err = both.lockNewToSettle(ctx)
		return err
	})
	if err != nil || !record.Underway() {
		return err
	}
	pending := *record.Pending
	defer s.correctLate(ctx, both, pending)
	if !record.HasCommitted() {
		return s.undo(ctx, both, pending, cause)
	}
	s.Log.Info("finishing a switch that was interrupted")
	if record.Phase != cutoverstate.Releasing {
		// The old primary may have restarted meanwhile. If it is down now, the Guard fences it when it returns.
		if err := bounded(ctx, refenceTime, func(ctx context.Context) error { return s.refence(ctx, both, pending) }); err != nil && both.old != nil {
			both.old.Close()
			both.old = nil
		}
	}
	return s.finish(ctx, both, pending, record.Phase)
}

func bounded(ctx context.Context, limit time.Duration, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return work(ctx)
}

// alterEvents passes over an event that is gone. Someone may have dropped it since the plan, and the server drops one after its last run.
func alterEvents(ctx context.Context, s Session, statements []cutoverstate.Statement) error {
	for one := range slices.Chunk(statements, 1) {
		if err := s.Run(ctx, one, settleLockWait); err != nil && !server.NoSuchEvent(err) {
			return err
		}
	}
	return nil
}

// Standby is an instance that finds a switch under way.
type Standby struct {
	// Acquire waits some seconds for the lease, and reports whether it is held.
	Acquire func(seconds int) (bool, error)
	// Record reads the target's.
	Record func(context.Context) (cutoverstate.Record, error)
}

// TakeOver waits for the lease, and then settles the switch. It returns early if someone else has settled it.
func (s *Settler) TakeOver(ctx context.Context, standby Standby) error {
	for {
		got, err := standby.Acquire(1)
		if err != nil {
			return err
		}
		switch record, err := standby.Record(ctx); {
		case err != nil || !record.Underway():
			return err
		case got:
			return s.Settle(ctx, ErrLeaderLost())
		}
	}
}
