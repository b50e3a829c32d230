package intake

import (
	"cmp"
	"context"
	"reflect"
	"time"

	"github.com/replicatord/replicatord/internal/encoding/gtid"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/support/clock"
)

// watch keeps the generation's knowledge of its server up to date, and fails once another server should be read.
func (s *session) watch(ctx context.Context) error {
	hosts := source.HostWatch{Hosts: s.Hosts}
	for {
		progress, err := s.look(ctx)
		if err == nil {
			err = hosts.Look(ctx, progress)
		}
		if err == nil {
			err = clock.Sleep(ctx, s.source.Endpoint.Patience()/2)
		}
		if err != nil {
			return err
		}
	}
}

func (s *session) look(ctx context.Context) (source.Progress, error) {
	s.asking.Lock()
	defer s.asking.Unlock()
	g := s.Store.View().Current()
	head := g.Head()
	if err := cmp.Or(s.source.CheckModeUnchanged(ctx), s.describe(ctx)); err != nil {
		return source.Progress{}, err
	}
	unlogged, err := s.source.UnloggedGTIDs(ctx, head)
	if err != nil {
		return source.Progress{}, err
	}
	if unlogged != "" {
		all, _ := gtid.ParseSet(s.origin.Unlogged + "," + unlogged)
		s.origin.Unlogged = all.String()
	}
	const skewThatMatters = 100 * time.Millisecond
	if o := s.origin; o.Unlogged != g.Unlogged || (o.Skew-g.Skew).Abs() > skewThatMatters || !reflect.DeepEqual(o.Facts, g.Facts) {
		if err := s.Store.Describe(o); err != nil {
			return source.Progress{}, err
		}
	}
	if s.source.Info.Relay {
		if err := s.source.ReportCheckpoint(ctx, s.Name, head); err != nil {
			return source.Progress{}, err
		}
	}
	behind, err := s.source.Behind(ctx, s.Store.View().Current().Head())
	if err != nil {
		return source.Progress{}, err
	}
	s.update(func(status *Status) { status.Behind = behind })
	return s.source.Progress(ctx)
}

// describe reads the server's facts and its clock into the origin.
func (s *session) describe(ctx context.Context) (err error) {
	if err := s.source.ReadClock(ctx); err != nil {
		return fault.At("source", err)
	}
	s.origin.Skew = time.Until(s.source.Now())
	if s.origin.Facts, err = s.source.Facts(ctx); err != nil {
		return err
	}
	return s.checkEncryption(s.origin.Facts)
}

// checkStillPlain comes before each file, since MySQL can begin to encrypt while it runs, and does so with a new file.
func (s *session) checkStillPlain(ctx context.Context) error {
	if s.AcceptsEncrypted {
		return nil
	}
	s.asking.Lock()
	defer s.asking.Unlock()
	variables, err := server.Variables(ctx, s.source.Conn.Conn, "binlog_encryption")
	if err != nil {
		return fault.At("source", err)
	}
	return s.checkEncryption(source.Facts{Variables: variables})
}
