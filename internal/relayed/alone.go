package relayed

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/stream"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// absence is why a session does without the source.
type absence uint8

const (
	sourceDown absence = iota
	// sourcePurged means that it answers, and has purged what replay needs.
	sourcePurged
)

// alone is a generation in the source's place. Such a session copies nothing, so it simply ends where the other kind would move.
type alone struct {
	session.Source
	*relays
	servers *Servers
	on      *generation
	absence absence
	// unreachable is the error of a source that is down.
	unreachable error
	// from is the stored position when the session began.
	from position.Position
	// leads is set once the main reader has been opened.
	leads    atomic.Bool
	restarts restartWatch
}

func (s *Servers) newAlone(relays *relays, g *generation, from position.Position, why absence, unreachable error) *alone {
	delete(g.relay.opened, g.endpoint.Generation) // The session's connection must not be replaced under it.
	a := &alone{Source: g.Source, relays: relays, servers: s, on: g, absence: why, unreachable: unreachable, from: from}
	a.restarts.list = a.Restarts
	return a
}

func (a *alone) Unwrap() session.Source { return a.Source }

func (a *alone) BridgesPurge() bool { return a.absence == sourcePurged }

// Reading is also a standby's, so that a leader can tell which standbys have the source.
func (a *alone) Reading() target.Reading {
	return target.Reading{From: target.FromRelay, Address: a.on.endpoint.String(), WithoutSource: a.why()}
}

func (a *alone) Close() {
	a.close()
	a.Source.Close()
}

func (a *alone) why() string {
	if a.absence == sourcePurged {
		return "the source has purged the binlog after the position"
	}
	return "the source does not answer: " + strings.TrimPrefix(fault.From(a.unreachable).Message, "source: ")
}

// Head fails, since the source may have gone on without the relay.
func (a *alone) Head(context.Context) (position.Position, error) {
	return position.Position{}, source.Needed("finding the end of the binlog")
}

// Evaluate fails, since a relay has no collations.
func (a *alone) Evaluate(context.Context, string, func(first, second []byte)) error {
	return source.Needed("filtering or hashing text by its collation")
}

// AnyDefinition fails, since a relay has no tables.
func (a *alone) AnyDefinition(_ context.Context, table schema.Name) (*schema.Table, error) {
	return nil, source.Needed("reading the definition of " + table.String())
}

// Size is asked only for a table that has just been created.
func (a *alone) Size(context.Context, schema.Name) (source.Size, error) { return source.Size{}, nil }

// EngineOf answers as for a table that is gone, which may have had any engine.
func (a *alone) EngineOf(context.Context, schema.Name) (string, error) { return "", nil }

// unproven keeps what one relay lacks from being blamed on the source, with a refresh for the remedy. Another leader may have gone
// on since this relay was chosen, or the relay may have purged a file.
func (a *alone) unproven(err error) error {
	if !isSuppliersFault(err) {
		return err
	}
	if err = a.on.relay.blame(err); fault.IsTransient(err) {
		return err
	}
	return fault.At(fault.From(err).Message, source.Needed("going on"))
}

func (a *alone) Continues(ctx context.Context, p position.Position) error {
	_, err := a.CheckHistory(ctx, p)
	return err
}

func (a *alone) CheckHistory(ctx context.Context, p position.Position) (bool, error) {
	atOffset, err := a.Source.CheckHistory(ctx, p)
	return atOffset, a.unproven(err)
}

// Rebase takes nothing out of a position. A relay that lacks a transaction may only be behind.
func (a *alone) Rebase(ctx context.Context, p position.Position) (source.Rebased, error) {
	if p.Server != a.from.Server || p.Provenance.Instance != a.from.Provenance.Instance {
		return source.Rebased{}, fmt.Errorf("another leader has moved to another server since this relay was chosen: %w", replay.ErrReload)
	}
	if err := a.Continues(ctx, p); err != nil {
		return source.Rebased{}, err
	}
	rebased, err := a.Source.Rebase(ctx, p)
	return rebased, a.unproven(err)
}

func (a *alone) Restarts(ctx context.Context, since position.Position) ([]check.Restart, error) {
	end, err := a.End(ctx)
	if err != nil {
		return nil, a.unproven(err)
	}
	restarts, err := a.Source.Restarts(ctx, since)
	a.restarts.knownTo = end
	return restarts, a.unproven(err)
}

// FollowBinlog opens the main reader.
func (a *alone) FollowBinlog(ctx context.Context, c binlog.Config) (stream.Reader, error) {
	r, err := a.OpenBinlog(ctx, c)
	if err != nil {
		return nil, a.unproven(err)
	}
	if !a.leads.Swap(true) {
		a.log.Warn("reading a relay alone; copies and comparisons wait for the source", zap.Stringer("address", a.on.endpoint), zap.String("why", a.why()))
	}
	return guided(ctx, r, c.From, a), nil
}

// review ends the session once the relay has nothing more, and another place may have.
func (a *alone) review(ctx context.Context, at position.Position) error {
	if err := a.on.refresh(ctx); err != nil || a.on.hasMoreAfter(at) {
		return a.unproven(err)
	}
	switch {
	case a.absence == sourcePurged:
		return replay.ErrReload
	case a.on.relay.keepsUp():
		return nil
	}
	at.Provenance = a.stored().Provenance // as in the checkpoint, with which the next session chooses
	at.Provenance.Instance = a.Profile().Info.Instance
	if g := a.anyWithMoreAfter(ctx, at, nil); g != nil && g.endpoint != a.on.endpoint {
		return replay.ErrReload
	}
	return nil
}

func (a *alone) stored() position.Position {
	if p := a.relays.stored.Load(); p != nil {
		return *p
	}
	return a.from
}

func (a *alone) admit(ctx context.Context, b *change.Batch) error { return a.restarts.pass(ctx, b.End) }

func (a *alone) recover(err error) error { return a.unproven(err) }

// WatchAddresses also ends the session once the source can take over, or an instance that reaches it.
func (a *alone) WatchAddresses(ctx context.Context, member session.Member) error {
	watches, ctx := errgroup.WithContext(ctx)
	watches.Go(func() error { return a.Source.WatchAddresses(ctx, member) })
	watches.Go(func() error { return a.awaitSource(ctx) })
	if a.absence == sourceDown {
		watches.Go(func() error { return a.awaitBetterLeader(ctx) })
	}
	return watches.Wait()
}

func (a *alone) awaitSource(ctx context.Context) error {
	for clock.Sleep(ctx, lookInterval) == nil {
		src, purged, err := a.servers.dialSource(ctx, new(a.stored()))
		if err == nil {
			src.Close()
		}
		if !fault.IsTransient(err) && (a.absence == sourceDown || !purged) {
			return fmt.Errorf("the source answers: %w", replay.ErrReload)
		}
	}
	return nil
}

// awaitBetterLeader has a leader give up the lease to a standby that can copy and compare.
func (a *alone) awaitBetterLeader(ctx context.Context) error {
	for clock.Sleep(ctx, steadyTime) == nil {
		if !a.leads.Load() {
			continue
		}
		store, err := a.servers.OpenTarget(ctx)
		if err != nil {
			continue // The session's own connections tell of the target's faults.
		}
		state, err := store.Load(ctx, false)
		if store.Close(); err != nil || state == nil {
			continue
		}
		for _, standby := range state.Standbys {
			if standby.Error == nil && !standby.OnRelayAlone {
				return fault.At(standby.Name+" has the source, and this instance does not", a.unreachable)
			}
		}
	}
	return nil
}
