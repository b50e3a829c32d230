package backend

import (
	"context"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/source"
)

// An open connection outlives a change of DNS, or of a proxy's routing. So now and then a source.HostWatch looks at the source.
// The target is given up as soon as a new connection does not see the instance's lock.
//
// Only the session's own connection can tell how far its source is. The new
// connections are made beside it, so that a host that is down holds up no replay.

// CheckAddresses has the watch take one look, unless it is still busy with the last. It fails if gtid_mode has changed.
func (s *sourceConn) CheckAddresses(ctx context.Context) error {
	if s.SnapshotOnly {
		return nil
	}
	if err := s.CheckModeUnchanged(ctx); err != nil {
		return err
	}
	progress, err := s.Progress(ctx)
	if err == nil {
		select {
		case s.progress <- progress:
		default:
		}
	}
	return err
}

func (s *sourceConn) WatchAddresses(ctx context.Context, member session.Member) error {
	hosts := source.HostWatch{Hosts: s.servers.Config.Sources}
	for {
		var held source.Progress
		select {
		case <-ctx.Done():
			return nil
		case held = <-s.progress:
		}
		err := s.servers.checkTargetAddress(ctx, member)
		if err == nil && !s.Info.Relay { // On a relay alone, package relayed watches for the source.
			err = hosts.Look(ctx, held)
		}
		if err != nil {
			return err
		}
	}
}

// checkTargetAddress fails if the target's address leads to another server than the one that holds the lease.
func (s *Servers) checkTargetAddress(ctx context.Context, member session.Member) error {
	store, err := s.OpenStore(ctx)
	if err != nil {
		return nil //nolint:nilerr // the open connections outlive a changed password, and a server that is full
	}
	defer store.Close()
	if err := member.SharesServerWith(store); fault.Is(err, fault.LeaseLost) {
		return err
	}
	return nil
}
