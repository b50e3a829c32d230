package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/pipeline"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/support/logfield"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/position"
)

const waitPoll = 25 * time.Millisecond

// errReconnect ends one round of waiting, since an open connection stays with its server when the address moves.
var errReconnect = errors.New("the servers must be dialled again")

// waiter is one run of `wait`.
type waiter struct {
	*Pipeline
	// goal is the end of the binlog when the source first answered.
	goal *position.Position
	// missing says what the target lacked at the last look.
	missing string
	// logged is the pipeline's last error that was logged.
	logged fault.Code
	// audited is set once the leader has been asked for an audit.
	audited bool
}

// Wait returns once every table is settled and the target holds all that the
// source has committed by now. If ctx ends first, the error says what was missing.
func (p *Pipeline) Wait(ctx context.Context) error {
	w := &waiter{Pipeline: p, missing: "the servers did not answer"}
	for retry := p.instance(pipeline.Daemon).NewBackOff(); ; {
		err := w.followDirection(ctx, p)
		if err == nil {
			err = w.connectAndWatch(ctx)
		}
		if err == nil {
			return nil
		}
		if errors.Is(err, errReconnect) {
			continue
		}
		if ctx.Err() == nil {
			f := fault.From(err)
			if !f.Code.Transient() {
				return f
			}
			w.missing = f.Message
			p.Log.Warn("retrying", zap.Error(f))
		}
		if clock.Sleep(ctx, retry.NextBackOff()) != nil {
			return fault.New(fault.Timeout, "the target has not caught up: "+w.missing, "see `replicatord status`, or wait longer")
		}
	}
}

// followDirection takes a new goal if a cutover has made the other server the source.
func (w *waiter) followDirection(ctx context.Context, given *Pipeline) error {
	routed, err := given.Routed(ctx)
	if err != nil {
		return err
	}
	if routed.Config.LastSwitch != w.Config.LastSwitch && routed.route.Record.Last != nil {
		w.Pipeline, w.goal, w.audited = routed, nil, false
	}
	return w.CheckNotEnded()
}

func (w *waiter) connectAndWatch(ctx context.Context) error {
	settings := &session.Settings{Config: &w.Config, Servers: w.servers()} // It reads no relay.
	src, err := settings.ConnectSource(ctx, nil, nil)
	if err != nil {
		return err
	}
	defer src.Close()
	if w.goal == nil {
		head, err := src.Head(ctx)
		if err != nil {
			return err
		}
		w.goal = &head
	}
	store, err := target.Open(ctx, w.servers().State())
	if err != nil {
		return err
	}
	defer store.Close()
	own := wanted{Rules: w.Config.Rules, withMappings: w.Config.FromFile || w.Config.Rules.HasMappings()}
	own.SourceFoldsNames, own.TargetFoldsNames = src.Profile().Info.FoldsNames, store.Info.FoldsNames
	return w.watch(ctx, &evidence{source: src, store: store, wanted: own, audited: &w.audited})
}

func (w *waiter) watch(ctx context.Context, e *evidence) error {
	for dialled, checked := time.Now(), false; ; {
		state, err := e.store.Load(ctx, false)
		if err != nil {
			return err
		}
		if state != nil && !state.Cutover.Underway() && (state.Cutover.LastID() != w.Config.LastSwitch || state.Cutover.Ended()) {
			return cmp.Or(clock.Sleep(ctx, waitPoll), errReconnect)
		}
		if !checked && session.Origin(state) != nil { // Another source's position could pass for reached, or never be.
			rebased, err := e.source.Rebase(ctx, state.Position)
			if err != nil {
				return err
			}
			checked = rebased.Unknown == ""
		}
		missing, err := w.lacking(ctx, e, state)
		if missing == "" && !checked && session.Origin(state) != nil {
			missing = "it has yet to be compared with this source"
		}
		if missing == "" && err == nil {
			w.warnOfRefusedObjects(state)
		}
		if missing == "" || err != nil {
			return err
		}
		w.missing = missing
		if state != nil && state.Error != nil && state.Error.Code != w.logged {
			w.logged = state.Error.Code
			w.Log.Warn("the pipeline is held up", zap.Error(state.Error))
		}
		if time.Since(dialled) > e.store.Endpoint.Patience() {
			return errReconnect
		}
		if err := clock.Sleep(ctx, waitPoll); err != nil {
			return err
		}
	}
}

// lacking says why a state is not enough, or returns "" if it is.
func (w *waiter) lacking(ctx context.Context, e *evidence, state *target.State) (string, error) {
	if state == nil {
		return fmt.Sprintf("pipeline %q has not begun", w.Config.Name), nil
	}
	switch reached, err := state.Reached(*w.goal, nil); {
	case state.Cutover.Underway():
		return "a cutover is under way", nil
	case !state.Cutover.Watch.Breach.IsZero():
		return "", state.Cutover.Watch.Breach.Err()
	case fault.Is(err, fault.TableHeldBack) && e.wanted.changesHeldBack(state.Tables):
		return "a table is held back under another configuration than this one" + adviceOnConfiguration, nil
	case err != nil:
		return "", err
	case reached && len(w.Config.Objects.Kinds) > 0 && w.Config.SettingsFingerprint()[objectstate.KindsKey] != state.Settings[objectstate.KindsKey]:
		return "the pipeline has other kinds under objects than this configuration" + adviceOnConfiguration, nil
	case reached:
		if missing, err := e.lacking(ctx, state); missing == "" || err != nil || state.Error == nil {
			return missing, err
		}
		return heldUp(state.Error), nil
	case state.Paused:
		return "it is paused", nil
	case state.Error != nil:
		return heldUp(state.Error), nil
	case state.Leader == "":
		return "no instance is running", nil
	}
	for _, t := range state.Tables {
		if !t.Settled() {
			return fmt.Sprintf("%s is not ready", t.Source), nil
		}
		if t.InDoubt() {
			return fmt.Sprintf("%s is in doubt: %s", t.Source, t.Plan.Doubt.Why), nil
		}
	}
	if awaited := state.AwaitedObjects(*w.goal); awaited != "" && state.Position.Covers(*w.goal) {
		return awaited, nil
	}
	return fmt.Sprintf("it is at %s, and the goal is %s", state.Position, w.goal), nil
}

// warnOfRefusedObjects tells of the objects that waiting will not bring.
func (w *waiter) warnOfRefusedObjects(state *target.State) {
	if objectstate.Selection(state.Settings) == "" {
		return
	}
	for _, e := range state.Objects.Entries {
		if e.Error != nil {
			w.Log.Warn("an object is not on the target", logfield.Fault(e.Error)...)
		}
	}
}

func heldUp(cause *fault.Error) string {
	return fmt.Sprintf("it is held up by %s: %s", cause.Code, cause.Message)
}
