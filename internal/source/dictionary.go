package source

import (
	"context"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
)

// Dictionary is the part of a Source that asks about the server, its tables, collations and time zones. It knows no position: each
// answer is about the present, and not about an event that replay has reached.
type Dictionary struct {
	*server.Conn
	Endpoint server.Endpoint
	// SnapshotOnly is set for a load, which knows no binlog: it always ends at the zero position.
	SnapshotOnly bool
}

func (d *Dictionary) records(ctx context.Context, query string) ([]server.Record, error) {
	records, err := server.Records(ctx, d.Conn.Conn, query)
	return records, fault.At("source", err)
}

func (d *Dictionary) text(ctx context.Context, query string) (string, error) {
	text, err := server.Value[string](ctx, d.Conn.Conn, query)
	return text, fault.At("source", err)
}
