package target

import (
	"context"
	"time"

	"github.com/replicatord/replicatord/internal/server"
)

// sideSession writes rows beside the leader's own connection. It connects when it is first used.
type sideSession struct {
	rowSession
	leader *Leader
	slot   int
}

// Close disconnects. The session can be used again.
func (s *sideSession) Close() {
	if s.Store != nil {
		s.Store.Close()
		s.Store = nil
	}
}

// longestRest is for how long a connection may have been idle and still be used, since the server drops it after the lease timeout.
func (c Config) longestRest() time.Duration { return c.LeaseTimeout / 3 }

// connected is false for a connection that has rested for too long.
func (s *sideSession) connected() bool {
	return s.Store != nil && time.Since(s.used) <= s.longestRest()
}

// connect replaces the connection, and runs some settings on the new one.
func (s *sideSession) connect(ctx context.Context, settings ...string) (err error) {
	s.Close()
	if s.session, err = s.leader.session.sibling(ctx, server.ConnectScripted); err != nil {
		return err
	}
	script := s.Script()
	script.Exec(settings...)
	if err = s.start(ctx, s.slot, script); err != nil {
		s.Close()
	}
	return at(err)
}

// beginChecked opens a transaction that commits without the pipeline's row, and so checks that row's serial itself.
func (s *sideSession) beginChecked(ctx context.Context) error {
	if !s.connected() {
		if err := s.connect(ctx); err != nil {
			return err
		}
	}
	committed := s.leader.serial.Load()
	return s.script(ctx, func(script *server.Script) {
		script.Ask(s.serialSQL(), func(r server.Result) error {
			if r.Int(0) < committed { // The leader only raises it, so a backup has been restored.
				return errReplaced()
			}
			return nil
		})
	})
}

// finish runs a script's statements, and commits.
func (s *sideSession) finish(ctx context.Context, script *server.Script, writes Writes, hook string) error {
	s.triggers.ask(script)
	if err := script.Run(ctx); err != nil {
		return at(err)
	}
	defer s.Hook.At("after-" + hook)
	return s.commit(ctx, s.Script(), writes, hook)
}

// despiteDeadlocks runs a transaction again after a deadlock, since neighbouring chunks or patches can meet in a unique index.
func (s *sideSession) despiteDeadlocks(transaction func() error) error {
	const tries = 5
	for try := 1; ; try++ {
		err := transaction()
		if err == nil {
			s.used = time.Now()
			return nil
		}
		s.Close()
		if server.Number(err) != server.ErrDeadlock || try == tries {
			return err
		}
	}
}
