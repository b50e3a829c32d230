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
	head := g.End()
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
		if err := source.AsRelay(s.source).ReportCheckpoint(ctx, s.Name, head); err != nil {
			return source.Progress{}, err
		}
	}
	behind, err := s.source.Behind(ctx, s.Store.View().Current().End())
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

// checkPlain comes before each file. MySQL can begin and cease to encrypt while it runs, and its events do not show that.
func (s *session) checkPlain(ctx context.Context, file string) error {
	if s.AcceptsEncrypted || s.plain[file] || !s.source.Info.MySQL(80014) {
		return nil
	}
	s.asking.Lock()
	defer s.asking.Unlock()
	files, err := server.Records(ctx, s.source.Conn.Conn, "SHOW BINARY LOGS")
	s.plain = map[string]bool{}
	for _, f := range files {
		s.plain[f["Log_name"]] = f["Encrypted"] != "Yes"
	}
	if plain, listed := s.plain[file]; listed && !plain {
		return s.errEncrypted()
	}
	return fault.At("source", err)
}
