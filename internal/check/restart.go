package check

import (
	"context"
	"strconv"
	"time"

	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Ending is how a server stopped before a restart.
type Ending uint8

// The endings.
const (
	Shutdown Ending = iota
	Crash
	// HarmlessCrash is a crash of a server that now syncs its binlog and its redo log at each commit.
	HarmlessCrash
	// UnknownEnding means that the last binlog file before the restart has been purged.
	UnknownEnding
)

// Restart is a start of the source, as its binlog shows it.
type Restart struct {
	// At is the beginning of the file that the server opened then.
	At position.Position
	// After is how the server had stopped.
	After Ending
}

// Doubt returns the doubt that the restart casts on a table, or nil. Even a crash that seems harmless
// casts one, because the server's present settings do not prove what they were before it.
func (r Restart) Doubt(t *schema.Table) *doubt.Doubt {
	switch {
	case t == nil:
		return nil
	case t.Engine == "MEMORY":
		return &doubt.Doubt{Reason: doubt.SourceRestart, Scope: doubt.Rows, Why: "the source has restarted, which empties a MEMORY table"}
	case r.After == Shutdown:
		return nil
	case r.After == UnknownEnding:
		return &doubt.Doubt{Reason: doubt.SourceCrash, Scope: doubt.Rows, Precaution: true, Why: "the source may have crashed before it began " + r.At.File}
	}
	return &doubt.Doubt{
		Reason: doubt.SourceCrash, Scope: doubt.Rows, Precaution: r.After == HarmlessCrash && t.Engine == "InnoDB",
		Why: "the source crashed before it began " + r.At.File + ", so its binlog and its rows may disagree",
	}
}

// Restarts lists the source's restarts since a position, oldest first. It finds none for another server's position.
//
// The main reader cannot see restarts. With GTIDs it may begin in a later file, and never read the end of the one before.
func Restarts(ctx context.Context, s *source.Source, since position.Position) (restarts []Restart, err error) {
	if s.SnapshotOnly || since.Server != s.Info.Identity {
		return nil, nil
	}
	if ran, err := ranSince(ctx, s, since); ran || err != nil {
		return nil, err
	}
	files, err := s.Files(ctx)
	if err != nil {
		return nil, err
	}
	var previous *position.Position
	for _, file := range files {
		start := position.Position{Mode: position.File, Server: since.Server, File: file.Name, Offset: 4}
		if file.Name == since.File {
			previous = &since
		}
		if since.Passed(start) || file.Name == since.File {
			continue
		}
		started, err := binlog.FollowsStart(ctx, s.Endpoint, start)
		if started && err == nil {
			restart := Restart{At: start}
			restart.After, err = ending(ctx, s, previous, start)
			restarts = append(restarts, restart)
		}
		if err != nil && !fault.Is(err, fault.BinlogUnavailable) { // a file may be purged just now
			return nil, err
		}
		previous = &start
	}
	return restarts, nil
}

// ending finds how the server stopped, by reading the last binlog file before a restart. The position to read from is nil if
// that file is gone.
func ending(ctx context.Context, s *source.Source, from *position.Position, nextFile position.Position) (Ending, error) {
	if from == nil {
		return UnknownEnding, nil
	}
	clean, err := binlog.StoppedCleanly(ctx, s.Endpoint, *from, nextFile)
	switch {
	case fault.Is(err, fault.BinlogUnreadable) || fault.Is(err, fault.BinlogUnavailable): // the file is truncated
		return Crash, nil
	case clean || err != nil:
		return Shutdown, err
	}
	v, err := server.Variables(ctx, s.Conn.Conn, "sync_binlog", "innodb_flush_log_at_trx_commit")
	if v["sync_binlog"] == "1" && v["innodb_flush_log_at_trx_commit"] == "1" {
		return HarmlessCrash, nil
	}
	return Crash, fault.At("source", err)
}

// ranSince reports whether the server has been running since before a position's file was created. If so, the later files need
// not be read.
func ranSince(ctx context.Context, s *source.Source, p position.Position) (bool, error) {
	status, err := server.Status(ctx, s.Conn.Conn, "Uptime")
	seconds, _ := strconv.Atoi(status)
	const rounding = 2 * time.Second
	return s.Age(time.Unix(int64(p.Fingerprint.Created), 0))+rounding < time.Duration(seconds)*time.Second, fault.At("source", err)
}
