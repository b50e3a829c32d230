package replay

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/reach"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/stream"
	"github.com/replicatord/replicatord/internal/support/invariant"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Source is what replay asks the source, beside reading its binlog.
type Source interface {
	reach.Source
	// *source.Source documents these three.
	Rebase(ctx context.Context, p position.Position) (source.Rebased, error)
	WithGTIDs(ctx context.Context, p position.Position) (position.Position, error)
	Provenance(ctx context.Context, p position.Position) (position.Provenance, error)
	// Definition fails for a table that cannot be replicated, and AnyDefinition does not.
	Definition(ctx context.Context, table schema.Name) (*schema.Table, error)
	AnyDefinition(ctx context.Context, table schema.Name) (*schema.Table, error)
	// Now and Age go by the source's clock. Any goroutine may call them.
	Now() time.Time
	Age(t time.Time) time.Duration
}

// Reader is the main reader of the binlog. It decodes ahead of replay in a goroutine of its own, so it
// works from a published copy of the definitions. It waits at each statement until that has been followed.
type Reader struct {
	Binlog     *stream.Binlog
	Source     Source
	Tables     *tableset.Set
	Checkpoint *Checkpoint
	Binder     *Binder
	Recovery   *Recovery
	Statements *reach.Statements
	Sequences  *Sequences
	// Limit makes the reader end where --until says.
	Limit func(ctx context.Context, c *binlog.Config) error
	// SealBytes gives the size at which batches are to end.
	SealBytes func() int
	Delay     time.Duration
	// OffsetChecked vouches that the checkpoint lies at its offset of this server's file, which spares the next Open a search.
	OffsetChecked bool

	stream stream.Reader
	// opened is the end of the binlog when the stream was opened. On a relay alone it is zero, which no position passes.
	opened position.Position
	// ended is set once the stream has stopped at the limit.
	ended     bool
	published atomic.Pointer[published]
	ancestors ancestors
	// held is the time of the transaction that the delay holds back, and hurry suspends the delay.
	held  atomic.Pointer[time.Time]
	hurry atomic.Bool
}

// published is what the reader's goroutine may know of the tables. It is never changed.
type published struct {
	definitions map[schema.Name]*schema.Table
	// complete is set if every chosen table has a record.
	complete bool
	watches  cascadeWatches
}

var errUntrackedTable = errors.New("a chosen table has no record")

// Open reads on from the checkpoint, and drops whatever was read ahead.
func (r *Reader) Open(ctx context.Context) (err error) {
	r.Close()
	if r.Tables.SnapshotOnly {
		r.Checkpoint.FileKnown = true
		return nil
	}
	if err := r.Sequences.findLogged(ctx); err != nil {
		return err
	}
	if r.Tables.Rules.RepeatsCascades() && !r.Tables.OnRelayAlone() { // A read view may need them before any of their changes comes.
		if err := r.readAncestors(ctx); err != nil {
			return err
		}
	}
	r.Publish()
	r.UpdateDelay()
	r.Statements.Forget()
	r.Checkpoint.FileKnown = r.Checkpoint.Position.Mode == position.File
	if !r.Tables.OnRelayAlone() {
		if r.opened, err = r.Source.Head(ctx); err != nil {
			return err
		}
	}
	if err := r.completePosition(ctx); err != nil {
		return err
	}
	c := r.Binlog.From(r.Checkpoint.Position, r.lookUp)
	c.Limit, c.Seek, c.SealBytes = r.Recovery.bisect, r.OffsetChecked, r.SealBytes()
	c.ComputesGenerated, c.Guard = r.computesGenerated, r.cascadeGuard
	if r.Delay > 0 {
		c.Hold = r.newHold()
	}
	if err := r.Limit(ctx, &c); err != nil {
		return err
	}
	r.OffsetChecked, r.ended = false, false
	r.held.Store(nil)
	r.stream, err = r.Binlog.Follow(ctx, c)
	return err
}

// Close disconnects.
func (r *Reader) Close() {
	if r.stream != nil {
		r.stream.Close()
		r.stream = nil
	}
}

// Opened returns the end of the binlog as it was when the stream was opened. Until replay
// has passed that, the checkpoint's file and offset may lie behind what an earlier stream has applied.
func (r *Reader) Opened() position.Position { return r.opened }

// Ended reports whether the reader has stopped where --until says.
func (r *Reader) Ended() bool { return r.ended }

// End stops replay at the checkpoint, as if the reader had met its limit.
func (r *Reader) End() { r.ended = true }

// Delaying reports whether the delay holds a transaction back.
func (r *Reader) Delaying() bool { return r.held.Load() != nil }

// Delivered reports whether the batches so far hold a set of GTIDs.
func (r *Reader) Delivered(gtids string) bool { return r.stream.Delivered(gtids) }

// Publish shows the reader the present definitions. That takes effect at once only while the reader waits at a statement.
func (r *Reader) Publish() {
	tables := r.Tables
	p := &published{definitions: map[schema.Name]*schema.Table{}, complete: tables.AllAdmitted()}
	for t := range tables.Each {
		definition := tables.DefinitionOf(t.Source)
		p.definitions[t.Source] = definition
		invariant.Assert(t.RowDefinition() == nil || t.RowDefinition() == definition, "tableset 1: the records of one source table share one definition")
	}
	for name, isOther := range tables.NotTables {
		if isOther && !tables.Has(name) {
			p.definitions[name] = nil
		}
	}
	for name, definition := range r.Sequences.logged {
		if !tables.Has(name) {
			p.definitions[name] = definition
		}
	}
	ancestors := r.ancestors.definitions()
	tables.LinkCascades(ancestors)
	for name, definition := range ancestors {
		if r.decodesAncestor(name) && (tables.Has(name) || !tables.Rules.Chooses(name) || !p.complete) {
			p.definitions[name] = definition
		}
	}
	p.watches = watchCascades(tables, r.ancestors)
	r.published.Store(p)
}

// lookUp runs in the reader's goroutine.
func (r *Reader) lookUp(name schema.Name) (*schema.Table, error) {
	p, rules := r.published.Load(), r.Tables.Rules
	name = rules.SourceName(name.Database, name.Table)
	definition, known := p.definitions[name]
	if !known && p.complete && rules.Chooses(name) {
		return nil, errUntrackedTable
	}
	return definition, nil
}

// newHold returns what keeps the delay. It runs in the reader's goroutine.
func (r *Reader) newHold() func(logged time.Time) time.Duration {
	var last, committed time.Time
	return func(logged time.Time) time.Duration {
		if !logged.Equal(last) { // Some servers log whatever time the session has set, so one in the future counts as now.
			last, committed = logged, r.Source.Now().Add(-r.Source.Age(logged))
		}
		wait := r.Delay - r.Source.Age(committed)
		if wait <= 0 || r.hurry.Load() {
			r.held.Store(nil)
			return 0
		}
		r.held.Store(new(committed))
		return wait
	}
}

// UpdateDelay suspends the delay during a first copy, whose chunks are of the present anyway,
// and during the comparison that takes its place after a start at the end of the binlog.
func (r *Reader) UpdateDelay() {
	r.hurry.Store(slices.ContainsFunc(r.Tables.Unsettled(), func(t *tableset.Table) bool { return t.Plan.FirstCopy && !t.Stopped() }) ||
		slices.ContainsFunc(r.Tables.Doubts.Live(), func(t *tableset.Table) bool { return t.Plan.Doubt.Reason == doubt.StartLatest }))
}
