package check

import (
	"context"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/position"
)

// The checks in this file are implemented in lower layers, because binlog.Open makes them too.

// Binlog fails unless the source logs every change as whole rows.
func Binlog(ctx context.Context, s *source.Source) error { return source.CheckBinlog(ctx, s) }

// Continues fails unless the source has the history that led to a position. See binlog.Continues.
func Continues(ctx context.Context, s *source.Source, p position.Position) (located bool, err error) {
	return binlog.Continues(ctx, s, p)
}

// Probe proves that the account may read the binlog. See binlog.Probe.
func Probe(ctx context.Context, s *source.Source, at position.Position) (position.Position, error) {
	return binlog.Probe(ctx, s, at)
}

// Denied adds the GRANT that fixes it to the source's error about a missing privilege.
func Denied(ctx context.Context, conn *server.Conn, err error, privilege, database string) error {
	return source.Denied(ctx, conn, err, privilege, database)
}
