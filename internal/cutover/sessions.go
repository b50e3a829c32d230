package cutover

import (
	"context"
	"fmt"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
)

// dialSource connects to a server of a switch. The hook may have moved that address along with the application's.
func dialSource(ctx context.Context, servers Servers, wanted cutoverstate.Server) (Session, error) {
	s, err := servers.DialSource(ctx, wanted.Address)
	if err == nil && s.Identity() != wanted.Identity {
		s.Close()
		return nil, errAddressMoved(wanted.Address)
	}
	return s, err
}

func errAddressMoved(address string) error {
	return fault.New(fault.ConfigInvalid, fmt.Sprintf("%s no longer leads to the server that the cutover was made from", address),
		"give the source and the target addresses of their own, which do not move with the application's")
}

// locked takes the lock of a session that has just been dialled.
func locked(ctx context.Context, s Session, dialing error) (Session, error) {
	if dialing != nil {
		return nil, dialing
	}
	if err := s.LockSwitch(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// sessions holds the locked sessions of a switch. Each is nil until it is needed.
type sessions struct {
	servers  Servers
	old, new Session
	// late holds the commands that may have taken effect without the lock.
	late []commandRun
}

func (s *sessions) lockNew(ctx context.Context) (err error) {
	if s.new == nil {
		dialed, dialing := s.servers.DialTarget(ctx)
		s.new, err = locked(ctx, dialed, dialing)
	}
	return fault.At(NewPrimary.String(), err)
}

// lockNewToSettle returns the new primary's record under its lock. It limits the session's idle time before it takes the lock, so
// that an instance which freezes right afterwards does not keep it. The switch may commit meanwhile, so it reads the record again.
func (s *sessions) lockNewToSettle(ctx context.Context) (cutoverstate.Record, error) {
	dialed, err := s.servers.DialTarget(ctx)
	if err != nil {
		return cutoverstate.Record{}, fault.At(NewPrimary.String(), err)
	}
	s.new = dialed
	if _, err := s.readAndLimitIdleTime(ctx); err != nil {
		return cutoverstate.Record{}, err
	}
	if err := s.new.LockSwitch(ctx); err != nil {
		return cutoverstate.Record{}, fault.At(NewPrimary.String(), err)
	}
	return s.readAndLimitIdleTime(ctx)
}

// readAndLimitIdleTime reads the new primary's record, and limits the session's idle time if the traffic has yet to move after the commit point.
func (s *sessions) readAndLimitIdleTime(ctx context.Context) (cutoverstate.Record, error) {
	record, err := s.new.Cutover(ctx)
	if err != nil || record.Phase != cutoverstate.Committed {
		return record, err
	}
	return record, s.limitIdleTime(ctx, *record.Pending)
}

func (s *sessions) lockOld(ctx context.Context, old cutoverstate.Server) (err error) {
	if s.old == nil {
		dialed, dialing := dialSource(ctx, s.servers, old)
		s.old, err = locked(ctx, dialed, dialing)
	}
	return fault.At(OldPrimary.String(), err)
}

// close frees the locks. The sessions can be locked again.
func (s *sessions) close() {
	for _, each := range []*Session{&s.old, &s.new} {
		if *each != nil {
			(*each).Close()
			*each = nil
		}
	}
}
