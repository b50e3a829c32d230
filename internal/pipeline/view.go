package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
	"github.com/replicatord/replicatord/pkg/snapshot"
)

const (
	// viewLabel marks the XA transactions that a view's reader keeps.
	viewLabel = "view "
	// A table whose engine has no read views is locked for a moment after this many tries without.
	quietTries = 10
	// After this long, a search says why it goes on, or asks for the grant to lock such a table.
	searchPatience = 30 * time.Second
)

// viewCopy is the copy of tables whose changes cannot be replayed over newer
// rows: a keyless table, a group, or one whose keys may collide. It reads them
// as of one known position. A second reader then takes them from there to where
// the main one is, and they go live.
type viewCopy struct {
	tables []*table
	view   *snapshot.View
	// moment is the view's position, and at is how far the second reader has written.
	moment, at position.Position
	stream     *binlog.Reader
	until      position.Position
	feed       feed
}

// viewSearch is the search for a view whose position is known.
type viewSearch struct {
	tries int
	// since is when the first try began, next when another is due, and reported when the log last told of the search.
	since, next, reported time.Time
}

func (v *viewCopy) has(t *table) bool { return v != nil && slices.Contains(v.tables, t) }

// reading is the table whose rows come next, or nil.
func (v *viewCopy) reading() *table {
	if v == nil {
		return nil
	}
	if at := slices.IndexFunc(v.tables, func(t *table) bool { return !t.Copied }); at >= 0 {
		return v.tables[at]
	}
	return nil
}

// endView lets the source forget old rows.
func (v *viewCopy) endView() {
	if v.view != nil {
		v.view.Close()
		v.view = nil
	}
}

// spareView ends a view that has been read, and keeps its connections while other tables wait for their copy.
func (s *session) spareView(v *viewCopy) {
	if v.view != nil && s.copier != nil && s.copier.spareView == nil && v.view.End() == nil {
		s.copier.spareView, v.view = v.view, nil
	}
	v.endView()
}

// connectView returns a view that has not begun, of the rows that meet a condition.
func (s *session) connectView(ctx context.Context, where string) (*snapshot.View, error) {
	if s.copier == nil || s.copier.spareView == nil {
		return s.watchedView(ctx, where)
	}
	view := s.copier.spareView
	s.copier.spareView = nil
	view.Show(where)
	return view, nil
}

func (s *session) closeView() {
	if v := s.view; v != nil {
		if v.endView(); v.stream != nil {
			v.stream.Close()
		}
		s.view = nil
	}
}

// awaitingView returns the tables for which a view may be looked for now.
func (s *session) awaitingView() []*table {
	if s.view != nil || time.Now().Before(s.search.next) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.unsettled), func(t *table) bool { return !t.Plan.View || !s.copyable(t) })
}

// openView makes one try to begin the next copy that needs a view. The position must be visible.
func (s *session) openView(ctx context.Context) (err error) {
	waiting := s.awaitingView()
	if len(waiting) == 0 {
		return nil
	}
	// Tables take turns, so that one whose position is hard to find does not hold up the others.
	v := &viewCopy{tables: slices.Clone(s.group(waiting[s.search.tries/quietTries%len(waiting)]))}
	v.feed = feed{takes: v.has, label: viewLabel}
	start := time.Now()
	if v.view, err = s.connectView(ctx, v.tables[0].window.where); err != nil {
		return err
	}
	if s.search.tries++; s.search.tries == 1 {
		s.search.since, s.search.reported = start, start
	}
	exact, err := s.beginView(ctx, v)
	if !exact || err != nil {
		v.endView()
		s.search.next = time.Now().Add(time.Since(start)) // replay gets as much time as the try took
		return s.viewFailed(ctx, v, err)
	}
	v.moment.Mode, v.moment.GTIDs = position.File, ""
	v.at, s.view, s.search = v.moment, v, viewSearch{}
	s.hook("view-opened")
	if err := s.leader.DiscardAll(ctx, viewLabel); err != nil {
		return err
	}
	return s.commit(ctx, target.Update{})
}

func (s *session) viewFailed(ctx context.Context, v *viewCopy, err error) error {
	switch t := v.tables[0]; {
	case err == nil, server.Contended(err):
		if time.Since(s.search.reported) > searchPatience {
			s.search.reported = time.Now()
			s.Log.Info("still looking for a read view whose binlog position can be proven", t.field(), zap.Int("tries", s.search.tries))
		}
		return nil
	case !fault.Is(err, fault.GrantMissing) || t.Definition.Engine == "InnoDB":
		return s.readFailed(ctx, err, v.tables...)
	case time.Since(s.search.since) < searchPatience:
		return nil
	default:
		return fault.New(fault.GrantMissing, fmt.Sprintf("%s must be copied as of one known position, but the engine %s has no read views and the table's writers never pause", t.Source, t.Definition.Engine),
			fmt.Sprintf("convert the table to InnoDB, or run GRANT LOCK TABLES ON %s.* TO the source account", server.Ident(t.Source.Database)))
	}
}

// beginView reports whether the view's position is known.
func (s *session) beginView(ctx context.Context, v *viewCopy) (exact bool, err error) {
	first := v.tables[0]
	begin := func() error { return v.view.Begin(first.Definition) }
	switch {
	case s.source.Unlogged:
		return true, begin()
	case first.Definition.Engine == "InnoDB":
		moment, err := s.locateView(ctx, v.view, v.tables, s.search.tries-1)
		if moment != nil {
			v.moment = *moment
		}
		return moment != nil, err
	case s.search.tries%quietTries == 0:
		v.moment, err = s.source.Freeze(ctx, first.Source, begin)
		return true, err
	}
	// An engine without transactions changes its rows before it logs them, so all before this mark is visible.
	before, err := s.source.Head(ctx)
	if err == nil {
		err = begin()
	}
	if err == nil {
		v.moment, err = s.source.Head(ctx)
	}
	if err != nil {
		return false, err
	}
	return s.quiet(ctx, first.Source, before, v.moment)
}

var errTouched = errors.New("the table has changed")

// quiet reports whether nothing between two positions has changed a table that has no transactions.
func (s *session) quiet(ctx context.Context, table schema.Name, from, until position.Position) (bool, error) {
	if from.Passed(until) {
		return true, nil
	}
	config := s.rangeConfig(from, until, func(name schema.Name) (*schema.Table, error) {
		if s.rules.Name(name.Database, name.Table) == table {
			return nil, errTouched
		}
		return nil, nil
	})
	err := s.scan(ctx, config, func(*change.Batch, *route.DDL) error { return nil })
	if errors.Is(err, errTouched) {
		return false, nil
	}
	return err == nil, err
}
