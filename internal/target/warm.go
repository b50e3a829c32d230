package target

import (
	"context"
	"strconv"
	"time"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/apply"
)

const (
	// The disk is looked at this often while it rests, and counts as busy from this many reads between two looks.
	diskPoll, busyReads = 40 * time.Millisecond, 4
	// warmLinger keeps the session from one batch to the next.
	warmLinger = time.Second
)

// Warm reads the rows of large batches ahead of the writer while the target waits on
// its disk, until ctx ends. Nothing waits for it or depends on it, so its errors are dropped.
func (l *Leader) Warm(ctx context.Context) { l.warmFor(ctx, l.own.writer.Ahead()) }

func (l *Leader) warmFor(ctx context.Context, ahead *apply.Ahead) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-ahead.Begun:
			_ = l.warm(ctx, ahead)
		}
	}
}

func (l *Leader) warm(ctx context.Context, ahead *apply.Ahead) error {
	s, err := l.session.sibling(ctx, server.Connect)
	if err != nil {
		return err
	}
	defer s.Close()
	// It needs no read view, and must not hold one.
	if err := s.Exec(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED"); err != nil {
		return err
	}
	before := int64(-1)
	for needed := time.Now(); time.Since(needed) < warmLinger; {
		query := ""
		if ahead.Writing() {
			reads, err := diskReads(ctx, s.Conn)
			if err != nil {
				return err
			}
			if before >= 0 && reads-before >= busyReads {
				query = ahead.Next()
			}
			before, needed = reads, time.Now()
		}
		if query != "" {
			if _, err := s.ExecContext(ctx, query); err != nil {
				return err
			}
			continue
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(diskPoll):
		}
	}
	return nil
}

func diskReads(ctx context.Context, conn *server.Conn) (int64, error) {
	status, err := server.Status(ctx, conn.Conn, "Innodb_buffer_pool_reads")
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(status, 10, 64)
}
