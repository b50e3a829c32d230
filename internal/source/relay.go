package source

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/position"
)

// A relay answers this package's questions about the binlog as the server whose files it keeps. So a Source on a relay checks a
// position just as one on that server does. This file has the questions that only a relay takes.
//
// Head is then the end of the relay's files. It says nothing of how far the source is.

// Needed returns the error of work that cannot be done from a relay alone.
func Needed(work string) error {
	return fault.New(fault.SourceNeeded, work+" needs the source, and the pipeline reads a relay alone",
		"it goes on by itself once the source can continue its position; if that will not happen, point it at a source and run `replicatord refresh --all --in-place`")
}

// Generation is an unbroken run of one server's files in a relay. A failover or a gap begins another.
type Generation struct {
	// Endpoint reaches the relay as that server.
	Endpoint server.Endpoint
	// Server is that server's Identity.
	Server string
}

// Generations lists those of which a relay has files, oldest first. There are none until it has reached its source.
func (s *Source) Generations(ctx context.Context) (generations []Generation, err error) {
	rows, err := s.records(ctx, "SHOW RELAY GENERATIONS")
	for _, r := range rows {
		g := Generation{Endpoint: s.Endpoint, Server: r["Server"]}
		g.Endpoint.Generation, _ = strconv.Atoi(r["Generation"])
		generations = append(generations, g)
	}
	return generations, err
}

// RelayKeepsUp is the staleness below which a relay keeps up, and reports none. It allows for the pause between two heartbeats,
// and for commit times in whole seconds.
const RelayKeepsUp = 2 * time.Second

// Staleness tells for how long a relay may have been missing its source's commits. It is 0 while the relay keeps up.
func (s *Source) Staleness(ctx context.Context) (time.Duration, error) {
	microseconds, err := server.Value[int64](ctx, s.Conn.Conn, "SELECT @@global.replicatord_relay_staleness")
	return time.Duration(microseconds) * time.Microsecond, fault.At("relay", err)
}

// ReportCheckpoint tells a relay from where on a pipeline still needs its files. The position may be of any generation.
func (s *Source) ReportCheckpoint(ctx context.Context, pipeline string, p position.Position) error {
	return fault.At("relay", s.Exec(ctx, fmt.Sprintf("CALL report_checkpoint(%s, %s, %s, %d)", server.String(pipeline), server.String(p.Server), server.String(p.File), p.Offset)))
}

// Keeps reports whether a server or a relay has purged nothing that follows a position. Continues tells whether it has come that far.
func (s *Source) Keeps(ctx context.Context, p position.Position) (bool, error) {
	files, err := s.Files(ctx)
	switch {
	case err != nil:
		return false, err
	case p.Server == s.Info.Identity && slices.ContainsFunc(files, func(f File) bool { return f.Name == p.File }):
		return true, nil
	case p.Mode == position.File || p.Mode != s.Mode():
		return false, nil
	}
	purged, err := s.Purged(ctx, files[0])
	return err == nil && p.Covers(purged), err
}
