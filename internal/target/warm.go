package target

import (
	"context"
	"slices"
	"strconv"
	"sync"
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

// readAheads lists what the early writers are about to change.
type readAheads struct {
	mu   sync.Mutex
	list []*apply.Ahead
	// added gets a value when the list grows.
	added chan struct{}
}

func (r *readAheads) add(ahead *apply.Ahead) (remove func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.list = append(r.list, ahead)
	select {
	case r.added <- struct{}{}:
	default:
	}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.list = slices.DeleteFunc(r.list, func(other *apply.Ahead) bool { return other == ahead })
	}
}

// writing returns the rows of each writer that is at a large batch, the earliest batch first.
func (l *Leader) writing() []*apply.Ahead {
	l.early.mu.Lock()
	defer l.early.mu.Unlock()
	return slices.DeleteFunc(append([]*apply.Ahead{l.own.writer.Ahead()}, l.early.list...), func(a *apply.Ahead) bool { return !a.Writing() })
}

// Warm reads the rows of large batches ahead of their writers while the target waits on
// its disk, until ctx ends. Nothing waits for it or depends on it, so its errors are dropped.
func (l *Leader) Warm(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.own.writer.Ahead().Begun:
		case <-l.early.added:
		}
		_ = l.warm(ctx)
	}
}

func (l *Leader) warm(ctx context.Context) error {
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
		if writing := l.writing(); len(writing) > 0 {
			reads, err := diskReads(ctx, s.Conn)
			if err != nil {
				return err
			}
			for i := 0; i < len(writing) && query == "" && before >= 0 && reads-before >= busyReads; i++ {
				query = writing[i].Next()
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
