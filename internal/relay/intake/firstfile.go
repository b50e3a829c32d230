package intake

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/replicatord/replicatord/internal/encoding/gtid"
	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/position"
)

// beginning is why a session reads from where it does.
type beginning uint8

const (
	// sameFile goes on in the open file. The others begin a generation.
	sameFile beginning = iota
	firstStart
	// laterFile follows on the last generation without a gap in its GTIDs, on another server or after a purge.
	laterFile
	afterGap
)

// locate decides with which of the source's files the session begins.
func (s *session) locate(ctx context.Context) (file string, _ beginning, err error) {
	files, err := s.source.Files(ctx)
	if err != nil {
		return "", 0, err
	}
	g := s.Store.View().Current()
	if g == nil {
		file, err = s.startFile(ctx, files)
		return file, firstStart, err
	}
	if oldest := source.StartOf(s.origin.Server, files[0].Name); g.Server == s.origin.Server {
		if hasFile(files, g.Open.Name) {
			return g.Open.Name, sameFile, nil
		}
		if source.NamedAlike(oldest.File, g.Open.Name) && !oldest.Passed(g.End()) { // The numbers have begun again.
			return "", 0, binlog.Replaced(g.End())
		}
	}
	if reached := g.Furthest(); reached.Mode != position.File && reached.Mode == s.source.Mode() {
		if file, err = s.fileWith(ctx, reached); !fault.Is(err, fault.BinlogUnavailable) {
			return file, laterFile, err
		}
	}
	return files[0].Name, afterGap, nil
}

func hasFile(files []source.File, name string) bool {
	return slices.ContainsFunc(files, func(f source.File) bool { return f.Name == name })
}

// fileWith has the server find the file of the first transaction after some GTIDs.
func (s *session) fileWith(ctx context.Context, p position.Position) (string, error) {
	events, err := binlog.OpenEvents(ctx, s.source.Endpoint, position.Position{Mode: p.Mode, GTIDs: p.GTIDs})
	if err != nil {
		return "", err
	}
	defer events.Close()
	raw, err := events.Next()
	if err != nil {
		return "", err
	}
	e, _ := logevent.Parse(raw)
	file, _, ok := e.Rotation()
	if !ok || e.Kind != logevent.Rotate {
		return "", errOutOfOrder()
	}
	return file, nil
}

// startFile returns the file in which the point of --start lies.
func (s *session) startFile(ctx context.Context, files []source.File) (file string, err error) {
	refused := func(why string) error {
		return fault.New(fault.StartRefused, fmt.Sprintf("the relay cannot start at %s: %s", s.Start, why), "give a point that the source's binlog has, or leave --start out")
	}
	switch point := s.Start; {
	case point == nil:
		return s.oldestSendable(ctx, files)
	case point.End():
		return files[len(files)-1].Name, nil
	case !point.Time.IsZero():
		if file, err = s.fileAtTime(ctx, files, point.Time); file == "" && err == nil {
			err = refused("the source's binlog begins later, or that time is still to come")
		}
		return file, err
	case point.Position.Mode == position.File && !hasFile(files, point.Position.File):
		return "", refused(fmt.Sprintf("the source has %s to %s", files[0].Name, files[len(files)-1].Name))
	case point.Position.Mode == position.File:
		return point.Position.File, nil
	case point.Position.Mode != s.source.Mode():
		return "", refused("the source has no GTIDs of that kind")
	}
	if file, err = s.fileWith(ctx, s.Start.Position); fault.Is(err, fault.BinlogUnavailable) || fault.Is(err, fault.SourceChanged) {
		err = refused(fault.From(err).Message)
	}
	return file, err
}

func (s *session) fileAtTime(ctx context.Context, files []source.File, t time.Time) (string, error) {
	for i := len(files) - 1; i >= 0 && !t.After(s.source.Now()); i-- {
		start, err := binlog.Probe(ctx, s.source, source.StartOf(s.origin.Server, files[i].Name))
		if err != nil {
			return "", err
		}
		// A file's time is cut off to the second.
		if created := time.Unix(int64(start.Fingerprint.Created), 0); t.Sub(created) >= time.Second || i == 0 && !t.Before(created) {
			return files[i].Name, nil
		}
	}
	return "", nil
}

// oldestSendable passes over the files that MySQL refuses to send, because they are from before a change of its gtid_mode.
// Each change begins a new file.
func (s *session) oldestSendable(ctx context.Context, files []source.File) (string, error) {
	refusedKind := map[string]string{"ON": "Anonymous_Gtid", "OFF": "Gtid"}[s.origin.Facts.Variables["gtid_mode"]]
	for i := len(files) - 2; i >= 0 && refusedKind != "" && !s.source.Info.Relay; i-- {
		// The first transaction follows the format description and the list of GTIDs.
		first, err := server.Records(ctx, s.source.Conn.Conn, "SHOW BINLOG EVENTS IN "+server.String(files[i].Name)+" LIMIT 2, 1")
		if err != nil {
			return "", source.Denied(ctx, s.source.Conn, fault.At("source", err), "REPLICATION SLAVE", "")
		}
		if len(first) > 0 && first[0]["Event_type"] == refusedKind {
			return files[i+1].Name, nil
		}
	}
	return files[0].Name, nil
}

// completeOrigin notes, for a new generation, what the server has executed beyond its files.
func (s *session) completeOrigin(ctx context.Context, file string) error {
	if s.source.Info.MariaDB {
		both, err := server.Value[string](ctx, s.source.Conn.Conn, "SELECT CONCAT(@@global.gtid_slave_pos, '/', @@global.gtid_binlog_state)")
		appliedText, loggedText, _ := strings.Cut(both, "/")
		applied, _ := gtid.ParseList(appliedText)
		logged, _ := gtid.ParseList(loggedText)
		s.origin.Applied = slices.DeleteFunc(applied, logged.Reaches).String()
		return fault.At("source", err)
	}
	start, err := s.source.FileStart(ctx, file)
	if err == nil {
		s.origin.Unlogged, err = s.source.UnloggedGTIDs(ctx, start)
	}
	return err
}
