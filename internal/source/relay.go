package source

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/position"
)

// A relay answers this package's questions about the binlog as the server whose files it keeps. So a Source on a relay checks a
// position just as one on that server does. A Relay has the questions that only a relay takes.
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

// Relay is a connection to a relay as itself, for one goroutine.
type Relay struct {
	session *Dictionary
}

// AsRelay returns a Relay on the connection of a Source. Closing either closes both.
func AsRelay(s *Source) *Relay { return &Relay{session: &s.Dictionary} }

// Close ends the connection.
func (r *Relay) Close() { r.session.Close() }

// Generations lists those of which the relay has files, oldest first. A relay that is still empty cannot be asked, since it refuses
// the login.
func (r *Relay) Generations(ctx context.Context) (generations []Generation, err error) {
	rows, err := r.session.records(ctx, "SHOW RELAY GENERATIONS")
	for _, row := range rows {
		g := Generation{Endpoint: r.session.Endpoint, Server: row["Server"]}
		g.Endpoint.Generation, _ = strconv.Atoi(row["Generation"])
		generations = append(generations, g)
	}
	return generations, err
}

// RelayKeepsUp is the staleness below which a relay keeps up, and reports none. It allows for the pause between two heartbeats,
// and for commit times in whole seconds.
const RelayKeepsUp = 2 * time.Second

// Staleness tells for how long the relay may have been missing its source's commits. It is 0 while the relay keeps up.
func (r *Relay) Staleness(ctx context.Context) (time.Duration, error) {
	microseconds, err := server.Value[int64](ctx, r.session.Conn.Conn, "SELECT @@global.replicatord_relay_staleness")
	return time.Duration(microseconds) * time.Microsecond, fault.At("relay", err)
}

// ReportCheckpoint tells the relay from where on a pipeline still needs its files. The position may be of any generation.
func (r *Relay) ReportCheckpoint(ctx context.Context, pipeline string, p position.Position) error {
	return fault.At("relay", r.session.Exec(ctx, fmt.Sprintf("CALL report_checkpoint(%s, %s, %s, %d)", server.String(pipeline), server.String(p.Server), server.String(p.File), p.Offset)))
}
