package backend

import (
	"context"
	"fmt"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/source"
)

// An open connection outlives a change of DNS, or of a proxy's routing. So now and then the session's source is compared
// with the server that a new connection reaches, and is given up if it still lacks, one look later, what that one had.
// That a new connection reaches another server is no reason by itself, since behind a load balancer it always may.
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
	var before *source.Comparison
	for {
		var now source.Comparison
		select {
		case <-ctx.Done():
			return nil
		case now.Held = <-s.progress:
		}
		if err := s.servers.checkTargetAddress(ctx, member); err != nil {
			return err
		}
		if s.Info.Relay { // Package relayed watches for the source.
			continue
		}
		var err error
		switch now.Dialed, err = s.servers.dialSource(ctx, now.Held); {
		case fault.Is(err, fault.SourceChanged): // The hosts of a list have parted.
			if before != nil && before.Held.Head().Covers(now.Held.Head()) {
				return s.servers.errLeftBehind()
			}
			now.Dialed = now.Held
		case err != nil: // The open connections outlive a changed password, and a server that is full.
			continue
		case before != nil && source.LeftBehind(*before, now):
			return s.servers.errLeftBehind()
		}
		before = &now
	}
}

func (s *Servers) errLeftBehind() error {
	return fault.New(fault.ConnectionFailed,
		fmt.Sprintf("source: another server at %s has gone on without the one that was being read", server.List(s.Config.Sources, server.Endpoint.String)),
		"replicatord connects again by itself")
}

// dialSource looks at the server that a new session would read.
func (s *Servers) dialSource(ctx context.Context, held source.Progress) (source.Progress, error) {
	src, err := source.Choose(ctx, s.Config.Sources, new(held.Head()))
	if err != nil {
		return source.Progress{}, err
	}
	defer src.Close()
	return src.Progress(ctx)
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
