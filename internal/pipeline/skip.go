package pipeline

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// skipped is the transaction that blocks a pipeline.
type skipped struct {
	end        position.Position
	time       time.Time
	rows       map[schema.Name]bool
	statements []route.DDL
}

// Skip passes the transaction that blocks the pipeline. A blocked instance holds
// no lease, so this takes it.
func (p *Pipeline) Skip(ctx context.Context, confirm Confirm) error {
	defer p.leave()
	return p.attempt(ctx, func(s *session, ctx context.Context) error { return s.skip(ctx, confirm) })
}

func (s *session) skip(ctx context.Context, confirm Confirm) error {
	state, err := s.connect(ctx)
	if err == nil && state != nil {
		state, err = s.store.Load(ctx, true)
	}
	if err != nil {
		return err
	}
	if err := s.blockedAt(state, nil); err != nil {
		return err
	}
	s.adopt(state)
	txn, err := s.readBlocking(ctx)
	if err != nil {
		return err
	}
	if err := confirm(s.describe(txn, state.Error)); err != nil {
		return err
	}
	if err := s.leadBlocked(ctx, s.position); err != nil {
		return err
	}
	if s.doubts.restarts, err = check.Restarts(ctx, s.source, s.position); err != nil {
		return err
	}
	s.doubtRestarts(txn.end)
	e := &edit{}
	for _, d := range txn.statements { // the source has run them, and withheld data has gone where they took it
		s.followWithheld(e, d)
	}
	dirty, unfit := s.marred(txn)
	for _, t := range dirty {
		if t.live() {
			t.Plan.Dirty = true
			s.save(e, t)
		} else if t.Definition != nil {
			s.recopy(e, t, "a change was skipped during its copy")
		}
	}
	for _, t := range unfit {
		s.quarantine(e, t, fault.New(fault.DefinitionMismatch, "a schema change was skipped, so later rows cannot be read", "run `replicatord refresh` on the table"))
	}
	for _, d := range txn.statements {
		if d.Kind == ddl.XACommit {
			if err := s.leader.Discard(ctx, d.Name); err != nil {
				return err
			}
		}
	}
	s.position, s.time, s.stuck = txn.end, txn.time, false
	return s.carryOut(ctx, e)
}

// blockedAt fails unless a transaction blocks the pipeline, and at this position if it is given.
func (s *session) blockedAt(state *target.State, at *position.Position) error {
	switch {
	case state == nil:
		return s.errNoState()
	case at != nil && at.String() != state.Position.String():
		return fault.New(fault.NotBlocked, "the pipeline has moved on meanwhile, and nothing was skipped", "see `replicatord status`")
	case state.Error == nil:
		return fault.New(fault.NotBlocked, "the pipeline is not blocked", "see `replicatord status`")
	case state.Error.Position != state.Position.String() || state.Intent != nil:
		return fault.New(fault.NotBlocked, fmt.Sprintf("the pipeline is held up by %s, and not by one transaction", state.Error.Code), state.Error.Remedy)
	}
	return nil
}

// leadBlocked takes the lease, between two tries of the blocked instances.
func (s *session) leadBlocked(ctx context.Context, at position.Position) error {
	for got := false; !got; {
		state, err := s.store.Load(ctx, false)
		if err == nil {
			err = s.blockedAt(state, &at)
		}
		if err == nil {
			got, err = s.member.Acquire(1)
		}
		if err != nil {
			return err
		}
	}
	s.despitePause = true
	if err := s.lead(ctx); err != nil {
		return err
	}
	state, err := s.stateNow(ctx)
	if err == nil {
		err = s.blockedAt(state, &at)
	}
	if err == nil {
		s.adopt(state)
	}
	return err
}

// readBlocking reads the transaction after the position, without decoding its rows.
func (s *session) readBlocking(ctx context.Context) (*skipped, error) {
	if _, err := check.Continues(ctx, s.source, s.position); err != nil {
		return nil, err
	}
	txn, ahead := &skipped{rows: map[schema.Name]bool{}}, false
	config := s.streamConfig(s.position, func(name schema.Name) (*schema.Table, error) {
		txn.rows[s.rules.Name(name.Database, name.Table)] = true
		return nil, nil
	})
	config.PassWrites, config.Limit = true, binlog.BatchLimit{Transactions: 1, MaxPerBatch: 1}
	config.Hold = func(time.Time) (wait time.Duration) { // keeps the reader off later transactions, and so off txn
		if ahead {
			wait = time.Hour
		}
		ahead = true
		return wait
	}
	err := s.scan(ctx, config, func(b *change.Batch, d *route.DDL) error {
		if d != nil {
			txn.statements = append(txn.statements, *d)
		}
		if txn.end, txn.time = b.End, b.Time; b.Transactions > 0 {
			return binlog.ErrUntil
		}
		return nil
	})
	return txn, err
}

// marred returns the tables that lack a change without the transaction, and
// those whose definition it may have changed.
func (s *session) marred(txn *skipped) (dirty, unfit []*table) {
	for _, t := range s.every() {
		name := t.Source
		rows, definition := slices.ContainsFunc(s.group(t), func(m *table) bool { return txn.rows[m.Source] }), false
		if t.Definition != nil {
			rows = rows || slices.ContainsFunc(s.rules.UnchosenParents(t.Definition), func(parent schema.Name) bool { return txn.rows[parent] })
		}
		for _, d := range txn.statements {
			switch d.Kind {
			case ddl.Write, ddl.XACommit, ddl.Unknown: // which tables these reach does not show
				rows = true
			case ddl.Truncate:
				rows = rows || d.Subject() == name
			default:
				definition = definition || d.Changes(name)
			}
		}
		if definition {
			unfit = append(unfit, t)
		} else if rows && t.Phase != target.Stale {
			dirty = append(dirty, t)
		}
	}
	return dirty, unfit
}

func (s *session) describe(txn *skipped, cause *fault.Error) string {
	text := fmt.Sprintf("Pipeline %q is blocked by %s: %s\nThe whole transaction that ends at %s:%d, of %s, will never be applied.",
		s.Config.Name, cause.Code, cause.Message, txn.end.File, txn.end.Offset, txn.time.UTC().Format(time.RFC3339))
	names := func(tables []*table) string {
		return server.List(tables, func(t *table) string { return t.Source.String() })
	}
	dirty, unfit := s.marred(txn)
	if len(dirty) > 0 {
		text += "\nThese tables will differ from the source, and be dirty until a refresh: " + names(dirty)
	}
	if len(unfit) > 0 {
		text += "\nThese cannot be followed without its schema change, and will be quarantined until a refresh: " + names(unfit)
	}
	return text
}
