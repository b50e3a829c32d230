package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// errReached ends an attempt whose goal another instance has reached.
var errReached = errors.New("the goal is reached")

func untilRefused(why, remedy string) error { return fault.New(fault.UntilRefused, why, remedy) }

// aim sets the goal as soon as it is known. A reader that meets a transaction
// past it ends by itself; the goal is for a source that writes none.
func (s *session) aim(ctx context.Context) error {
	switch u := s.Until; {
	case u == nil || s.goal != nil:
	case u.Position.GTIDs != "":
		s.goal = &u.Position
	case u.End(), !u.Time.IsZero() && s.source.Age(u.Time) > time.Second: // some servers log whole seconds
		head, err := s.source.Head(ctx)
		if err != nil {
			return err
		}
		s.goal = &head
	}
	return nil
}

// reachable fails if the position is not on the way to the point.
func (s *session) reachable(ctx context.Context) error {
	switch u := s.Until; {
	case u == nil:
	case u.Position.GTIDs != "" && u.Position.Mode != s.position.Mode:
		return untilRefused(fmt.Sprintf("--until is of the kind %s, and the pipeline's position of the kind %s", u.Position.Mode, s.position.Mode), "give a time, or file:offset")
	case u.Position.Mode == position.File && s.position.File != "" && !source.NamedAlike(u.Position.File, s.position.File):
		return untilRefused(fmt.Sprintf("--until names the file %s, and this source's are named like %s", u.Position.File, s.position.File), "name a file that SHOW BINARY LOGS lists")
	default:
		return s.notPastUntil(ctx)
	}
	return nil
}

// limit has the main reader end at the point, and keep the delay.
func (s *session) limit(config *binlog.Config) {
	if u := s.Until; u != nil {
		config.UntilGTIDs, config.UntilTime = s.untilGTIDs, u.Time
		if u.Position.Mode == position.File {
			config.Until = &position.Position{Server: s.source.Info.Identity, File: u.Position.File, Offset: u.Position.Offset}
		}
	}
	if s.Config.Delay > 0 {
		config.Hold = s.holder()
	}
}

// alone fails if another instance would go on past the point as soon as this one ends.
func (s *session) alone(state *target.State) error {
	if s.Until == nil || s.Until.End() || state == nil || len(state.Standbys) == 0 {
		return nil
	}
	return untilRefused(fmt.Sprintf("%s is running too, and would not stop at %s", state.Standbys[0].Name, s.Until), "stop the other instances first")
}

// unjoined fails for a chosen table that has no record at the point, although the source had it then.
func (s *session) unjoined(ctx context.Context) error {
	missing := slices.DeleteFunc(slices.Clone(s.newcomers), s.recorded)
	if s.joined || len(missing) == 0 {
		return nil
	}
	err := s.scan(ctx, s.statementsConfig(s.head), func(_ *change.Batch, d *route.DDL) error {
		if d != nil && (d.Kind == ddl.CreateTable || d.Kind == ddl.RenameTable || d.RenameTo != nil) {
			missing = slices.DeleteFunc(missing, d.Changes)
		}
		return nil
	})
	if err != nil || len(missing) == 0 {
		return err
	}
	return s.errNotCopied(missing[0])
}

func (s *session) errNotCopied(name schema.Name) error {
	return untilRefused(fmt.Sprintf("the target is at %s, but %s is not copied yet, and its copy would show a later moment", s.Until, name),
		"name a later point, or exclude the table")
}

// watchLeader is a standby's part in reaching the goal.
func (s *session) watchLeader(state *target.State) error {
	switch {
	case s.Until == nil || s.Load != nil:
		return nil
	case !s.Until.End():
		return untilRefused(fmt.Sprintf("another instance leads, and would not stop at %s", s.Until), "stop the other instances first")
	case state == nil || state.Leader == "" || awaits(state.Verifying, s.verifying):
		return nil
	case s.verifying != 0:
		return errReached
	}
	reached, err := state.Reached(*s.goal, s.awaited)
	if reached {
		s.position = state.Position
		return errReached
	}
	return err
}

// reached reports whether nothing more can be done towards the goal.
func (s *session) reached() bool {
	if s.verifying != 0 {
		return !s.open && !s.polled.IsZero() && !awaits(s.waiting, s.verifying)
	}
	return !s.open && s.idle() && (s.ended || s.goal != nil && s.joined && s.atGoal() && !s.awaitsEvidence())
}

// linger stands in for replay once the reader has ended. Work that needs no more of the binlog goes on.
func (s *session) linger(ctx context.Context) error {
	for _, t := range s.unsettled {
		if !t.live() && t.Phase != target.Stale && (!t.Copied || t.mark == nil || !s.hasPassed(*t.mark)) {
			return s.errNotCopied(t.Source)
		}
	}
	return server.Explain(sleep(ctx, tendingWait))
}
