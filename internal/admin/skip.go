package admin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/pipeline"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/internal/withhold"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// blockingTransaction is the source transaction that blocks a pipeline.
type blockingTransaction struct {
	end  position.Position
	time time.Time
	// tables holds those of which it changes rows.
	tables     map[schema.Name]bool
	statements []translate.DDL
}

// Skip passes the transaction that blocks the pipeline. A blocked instance holds no lease, so this takes it.
func (p *Pipeline) Skip(ctx context.Context, confirm Confirm) error {
	return p.instance(pipeline.Daemon).Once(ctx, func(a *pipeline.Attempt, ctx context.Context) error {
		state, err := a.Connect(ctx)
		if err == nil && state != nil {
			state, err = a.Store.Load(ctx, true)
		}
		if err != nil {
			return err
		}
		if err := p.checkBlocked(state, nil); err != nil {
			return err
		}
		a.Restore(state)
		blocking, err := readBlocking(ctx, a.Session)
		if err != nil {
			return err
		}
		if err := confirm(p.describeSkip(a.Tables, blocking, state.Error)); err != nil {
			return err
		}
		if err := p.leadBlocked(ctx, a, state.Position); err != nil {
			return err
		}
		return passOver(ctx, a.Session, blocking)
	})
}

// checkBlocked fails unless a transaction blocks the pipeline, and at this position if one is given.
func (p *Pipeline) checkBlocked(state *target.State, at *position.Position) error {
	switch {
	case state == nil:
		return p.errNoState()
	case at != nil && at.String() != state.Position.String():
		return fault.New(fault.NotBlocked, "the pipeline has moved on meanwhile, and nothing was skipped", "see `replicatord status`")
	case state.Error == nil:
		return fault.New(fault.NotBlocked, "the pipeline is not blocked", "see `replicatord status`")
	case state.Error.Position != state.Position.String() || state.Intent != nil:
		return fault.New(fault.NotBlocked, fmt.Sprintf("the pipeline is held up by %s, and not by one transaction", state.Error.Code), state.Error.Remedy)
	}
	return nil
}

// leadBlocked takes the lease between two tries of the blocked instances, and loads the state under it.
func (p *Pipeline) leadBlocked(ctx context.Context, a *pipeline.Attempt, at position.Position) error {
	for got := false; !got; {
		state, err := a.Store.Load(ctx, false)
		if err == nil {
			err = p.checkBlocked(state, &at)
		}
		if err == nil {
			got, err = a.Acquire(1)
		}
		if err != nil {
			return err
		}
	}
	if err := a.LeadDespitePause(ctx); err != nil {
		return err
	}
	state, err := a.Store.Load(ctx, true)
	if err == nil {
		err = p.checkBlocked(state, &at)
	}
	if err == nil {
		a.Restore(state)
	}
	return err
}

// readBlocking reads the transaction after the checkpoint, without decoding its rows.
func readBlocking(ctx context.Context, s *session.Session) (*blockingTransaction, error) {
	if _, err := s.Source.CheckHistory(ctx, s.Checkpoint.Position); err != nil {
		return nil, err
	}
	blocking, begun := &blockingTransaction{tables: map[schema.Name]bool{}}, false
	c := s.Binlog.From(s.Checkpoint.Position, func(name schema.Name) (*schema.Table, error) {
		blocking.tables[s.Tables.Rules.SourceName(name.Database, name.Table)] = true
		return nil, nil
	})
	c.Limit = binlog.BatchLimit{Transactions: 1, MaxPerBatch: 1}
	c.Hold = func(time.Time) (wait time.Duration) { // This keeps the reader off later transactions, whose tables must not be noted.
		if begun {
			wait = time.Hour
		}
		begun = true
		return wait
	}
	err := s.Binlog.Scan(ctx, c, func(b *change.Batch, d *translate.DDL) error {
		if d != nil {
			blocking.statements = append(blocking.statements, *d)
		}
		blocking.end, blocking.time = b.End, b.Time
		if b.Transactions > 0 {
			return binlog.ErrUntil
		}
		return nil
	})
	return blocking, err
}

// passOver moves the checkpoint past a transaction, and marks the tables that lack it.
func passOver(ctx context.Context, s *session.Session, blocking *blockingTransaction) (err error) {
	l, c := s.Leader, s.Tables.NewChange()
	if l.Auditor.Restarts, err = s.Source.Restarts(ctx, s.Checkpoint.Position); err != nil {
		return err
	}
	l.Auditor.PassRestarts(blocking.end)
	for _, d := range blocking.statements { // The source has run them, and withheld data has gone where they took it.
		withhold.FollowStatement(s.Tables, c, d)
	}
	dirty, redefined := blocking.affected(s.Tables)
	for _, t := range dirty {
		if t.Live() {
			t.Do(tablestate.ChangeSkipped)
			c.Save(t)
		} else if t.Definition != nil {
			c.Recopy(t, "a change was skipped during its copy")
		}
	}
	for _, t := range redefined {
		c.Quarantine(t, fault.New(fault.DefinitionMismatch, "a schema change was skipped, so later rows cannot be read", "run `replicatord refresh` on the table"))
	}
	for _, d := range blocking.statements {
		if d.Kind == ddl.XACommit {
			if err := l.XA.Discard(ctx, d.Name); err != nil {
				return err
			}
		}
	}
	blocking.end.Provenance = s.Checkpoint.Position.Provenance
	s.Checkpoint.Position, s.Checkpoint.Time, s.Checkpoint.Stuck = blocking.end, blocking.time, false
	return l.Executor.Commit(ctx, c)
}

// affected returns the tables that lack a change without the transaction, and those whose definition it may have changed.
func (b *blockingTransaction) affected(tables *tableset.Set) (dirty, redefined []*tableset.Table) {
	for t := range tables.Each {
		rows, definition := slices.ContainsFunc(tables.Groups.Of(t), func(m *tableset.Table) bool { return b.tables[m.Source] }), false
		if t.Definition != nil {
			rows = rows || b.mayCascadeTo(t, tables)
		}
		for _, d := range b.statements {
			switch d.Kind {
			case ddl.Write, ddl.XACommit, ddl.Unknown: // Which tables these reach does not show.
				rows = true
			case ddl.Truncate:
				rows = rows || d.Subject() == t.Source
			default:
				definition = definition || d.Changes(t.Source)
			}
		}
		if definition {
			redefined = append(redefined, t)
		} else if rows && !t.Stopped() {
			dirty = append(dirty, t)
		}
	}
	return dirty, redefined
}

// mayCascadeTo reports whether the transaction has changed a table from which an explicit cascade can reach this one.
func (b *blockingTransaction) mayCascadeTo(t *tableset.Table, tables *tableset.Set) bool {
	for _, k := range t.Definition.ForeignKeys {
		if !k.Cascades() || t.Repetition(k) != tableset.Explicitly {
			continue
		}
		for ancestor := range filter.CascadeCauses(k, tables.DefinitionOf) {
			if b.tables[ancestor] || tables.DefinitionOf(ancestor) == nil { // What cascades to that one is not known here.
				return true
			}
		}
	}
	return false
}

func (p *Pipeline) describeSkip(tables *tableset.Set, blocking *blockingTransaction, cause *fault.Error) string {
	text := fmt.Sprintf("Pipeline %q is blocked by %s: %s\nThe whole transaction that ends at %s:%d, of %s, will never be applied.",
		p.Config.Name, cause.Code, cause.Message, blocking.end.File, blocking.end.Offset, blocking.time.UTC().Format(time.RFC3339))
	names := func(tables []*tableset.Table) string {
		return server.List(tables, func(t *tableset.Table) string { return t.Source.String() })
	}
	dirty, redefined := blocking.affected(tables)
	if len(dirty) > 0 {
		text += "\nThese tables will be dirty until they are repaired, which gives all their rows the source's values: " + names(dirty)
	}
	if len(redefined) > 0 {
		text += "\nThese cannot be followed without its schema change, and will be quarantined until a refresh: " + names(redefined)
	}
	return text
}
