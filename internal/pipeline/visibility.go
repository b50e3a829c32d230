package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
)

// visible tells whether the source's readers see all that has been replayed or skipped.
func (s *session) visible(ctx context.Context) (source.Visibility, error) {
	seen, err := s.source.Visible(ctx, s.position)
	if seen == source.AskRows && err == nil {
		seen, err = s.visibleByCount(ctx, s.position)
	}
	if seen == source.NotYet || err != nil || s.source.Unlogged || !s.source.XACommitsLate() {
		return seen, err
	}
	if ended, err := s.xaCommitsEnded(ctx); !ended {
		return source.NotYet, err
	}
	return seen, nil
}

// visibleByCount is the proof for a file position on a MySQL source that is never idle: more
// transactions have been logged since than are committing. It needs commits to be in order.
func (s *session) visibleByCount(ctx context.Context, p position.Position) (source.Visibility, error) {
	head, err := s.source.Head(ctx)
	if err != nil {
		return source.NotYet, err
	}
	committing, err := s.source.Committing(ctx)
	switch {
	case err != nil:
		return source.NotYet, err
	case committing.Count == 0:
		return source.Visible, nil
	case !committing.Ordered:
		return source.AskRows, nil
	case p.Passed(head):
		return source.NotYet, nil
	}
	config, logged := s.rangeConfig(p, head, noTables), 0
	config.PassWrites = true
	err = s.scan(ctx, config, func(b *change.Batch, _ *route.DDL) error {
		if logged += b.Transactions; committing.Excludes(logged) {
			return binlog.ErrUntil
		}
		return nil
	})
	if !committing.Excludes(logged) {
		return source.NotYet, onlyTransient(err) // replay will meet the same event
	}
	return source.Visible, nil
}

// replayedXA remembers the latest XA COMMITs that replay has passed, until they are known to be visible.
type replayedXA struct {
	// When recent is full it takes the place of older, so that memory is bounded while no copy asks.
	recent, older map[string]bool
	// checked is set after the session's first proof.
	checked bool
}

func (r *replayedXA) add(xid string) {
	const generation = 10_000
	if r.recent == nil || len(r.recent) >= generation {
		r.older, r.recent = r.recent, map[string]bool{}
	}
	r.recent[xid] = true
}

func (r *replayedXA) has(xid string) bool { return r.recent[xid] || r.older[xid] }

// xaCommitsEnded waits a moment for XA RECOVER to stop listing the transactions whose commit has been
// replayed. The first call also waits for those that an earlier session may have passed, but it cannot
// tell them from one that was prepared before the pipeline began, and so does not insist.
func (s *session) xaCommitsEnded(ctx context.Context) (bool, error) {
	r := &s.replayedXA
	if r.checked && r.recent == nil {
		return true, nil
	}
	listed, _, err := s.source.PreparedXA(ctx)
	if err != nil {
		return false, err
	}
	// A name that has been prepared again was free in between.
	waiting, err := s.awaitXA(ctx, slices.DeleteFunc(listed, func(xid string) bool { return s.prepared[xid] != nil || r.checked && !r.has(xid) }))
	if err != nil || slices.ContainsFunc(waiting, r.has) {
		return false, err
	}
	*r = replayedXA{checked: true}
	return true, nil
}

// awaitXA waits a moment for XA transactions to end, and returns those that have been listed throughout.
func (s *session) awaitXA(ctx context.Context, xids []string) ([]string, error) {
	const tries, pause = 10, 2 * time.Millisecond
	for try := 1; try < tries && len(xids) > 0; try++ {
		time.Sleep(time.Duration(try) * pause)
		listed, _, err := s.source.PreparedXA(ctx)
		if err != nil {
			return nil, err
		}
		xids = slices.DeleteFunc(xids, func(xid string) bool { return !slices.Contains(listed, xid) })
	}
	return xids, nil
}
