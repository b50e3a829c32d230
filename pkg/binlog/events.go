package binlog

import (
	"context"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/position"
)

// Events is a server's binlog stream, undecoded and unchecked. It is for the relay, which keeps every byte.
type Events struct{ dump *dump }

// OpenEvents asks for the stream as Connect does. So by file and offset it begins one event before the position, or at the
// start of the file. It ends with ctx.
func OpenEvents(ctx context.Context, source server.Endpoint, from position.Position) (*Events, error) {
	gtids, err := parseGTIDs(from)
	if err != nil {
		return nil, err
	}
	d, err := startDump(ctx, Config{Source: source, From: from, verbatim: true}, gtids)
	if err != nil {
		return nil, err
	}
	return &Events{dump: d}, nil
}

// Server describes the server that sends the events.
func (e *Events) Server() server.Info { return e.dump.wire.Info }

// Next returns an event, which is valid until the next call.
func (e *Events) Next() ([]byte, error) { return e.dump.next() }

// Close disconnects.
func (e *Events) Close() { e.dump.wire.Close() }
