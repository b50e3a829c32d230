package replay

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/replicatord/replicatord/internal/monitoring/metrics"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// A transaction that waits for its turn looks this often whether it may be in another's way, and gives up if that is so twice running.
const blockingPoll = 50 * time.Millisecond

// earlyWrite is a batch that may begin before its turn.
type earlyWrite struct {
	batch *change.Batch
	// overlaps is set if an earlier batch was open as it began.
	overlaps bool

	// bindings has nil for each of the batch's tables that waits for its turn with all its changes.
	bindings Bindings
	// early and later are the changes of the other tables, in the shape of their destinations. Early's arena holds both.
	early, later change.Batch
	// targets are copies, since replay goes on changing those of the bindings.
	targets   map[*schema.Table]*apply.Target
	footprint *apply.Footprint
	// share is the part of the batch that is early.
	share float64

	// writer is nil if the batch has not begun.
	writer EarlyWriter
	cancel context.CancelFunc
	// isFirst is set once all earlier batches have committed.
	isFirst atomic.Bool
	// written is closed once the early rows are, wanted when the leader wants their transaction, and ended when the goroutine has set err.
	written, wanted, ended chan struct{}
	err                    error
	// handOver sets one of these two: why the early rows were gone by then, or that they are in the leader's transaction.
	failure    error
	handedOver bool
	stopMeter  func()
}

// plan finds the changes that depend on none of some earlier batches.
func (e *earlyWrite) plan(ctx context.Context, w *RowWriter, earlier []*earlyWrite, filtered bool) error {
	if err := e.bind(ctx, w, earlier, filtered); err != nil {
		return err
	}
	changes, waiting, err := e.project(ctx, w)
	if err != nil {
		return err
	}
	footprints := make([]*apply.Footprint, len(earlier))
	for i, other := range earlier {
		footprints[i] = other.footprint
	}
	e.footprint = apply.NewFootprint(changes, e.targets)
	e.early.Changes, e.later.Changes = e.footprint.Split(footprints)
	e.share = float64(len(e.early.Changes)) / float64(max(1, len(changes)+waiting))
	return nil
}

// bind finds the tables whose rows may be written early.
func (e *earlyWrite) bind(ctx context.Context, w *RowWriter, earlier []*earlyWrite, filtered bool) error {
	binder, graph := w.Transaction.Binder, w.Transaction.Tables.Cascades
	// A guard must look at the source before a table that withholds data takes the rows of a batch, if DDL may have gone unseen.
	unfit := func(t *tableset.Table) bool {
		return !t.Live() || t.Plan.Mapping.Merge || t.Withholds() && (filtered || t.InDoubt())
	}
	e.bindings, e.targets = Bindings{}, map[*schema.Table]*apply.Target{}
	var candidates []*tableset.Table
	for _, definition := range definitionsIn(e.batch) {
		e.bindings[definition] = nil
		records := w.recordsOf(definition)
		waitedBefore := slices.ContainsFunc(earlier, func(other *earlyWrite) bool { return other.waitsWith(definition) })
		if !waitedBefore && !slices.ContainsFunc(records, unfit) && !graph.Reaches(definition.Name) && len(graph.Below(definition.Name)) == 0 {
			candidates = append(candidates, records...)
		}
	}
	if err := binder.bindMirrors(ctx, candidates); err != nil {
		return err
	}
	for _, t := range candidates {
		if err := binder.Bind(ctx, t); err != nil {
			return err
		}
		e.bindings[t.Definition] = append(e.bindings[t.Definition], binder.withCascades(t, t.Binding))
	}
	for definition, bindings := range e.bindings {
		if slices.ContainsFunc(bindings, func(b *tableset.Binding) bool {
			return !b.Writer.MayWriteEarly() || b.Writer.Source() != b.Projection.Table
		}) {
			e.bindings[definition] = nil
			continue
		}
		for _, b := range bindings {
			e.targets[b.Projection.Table] = new(*b.Writer)
		}
	}
	return nil
}

// waitsWith reports whether the batch has changes of a table that its footprint does not show.
func (e *earlyWrite) waitsWith(definition *schema.Table) bool {
	bindings, has := e.bindings[definition]
	return has && bindings == nil
}

// project returns the changes of the tables that have bindings, and counts the others.
func (e *earlyWrite) project(ctx context.Context, w *RowWriter) (changes []change.Change, waiting int, err error) {
	if err := w.prepare(ctx, e.batch, e.bindings); err != nil {
		return nil, 0, err
	}
	w.projector.Arena = &e.early.Arena
	asTheyAre := w.onlyPlainMirrors()
	if asTheyAre && len(e.targets) == len(e.bindings) {
		return e.batch.Changes, 0, nil
	}
	changes = make([]change.Change, 0, len(e.batch.Changes))
	for _, c := range e.batch.Changes {
		bindings := e.bindings[c.Table]
		if bindings == nil {
			waiting++
		}
		for _, to := range bindings {
			if asTheyAre {
				changes = append(changes, c)
			} else if admitted, remains := w.projector.Filtered(to.Projection, c); remains {
				changes = append(changes, w.projector.Change(to.Projection, admitted))
			}
		}
	}
	return changes, waiting, w.projector.CheckPrepared()
}

func (e *earlyWrite) route(definition *schema.Table) (*apply.Target, error) {
	return e.targets[definition], nil
}

// start has a writer write the early rows, and then hold them until the batch's turn.
func (e *earlyWrite) start(ctx context.Context, writer EarlyWriter, meter *metrics.Meter) {
	e.writer, e.stopMeter = writer, sync.OnceFunc(meter.Hold(e.batch.Size()+e.early.Arena.Size()))
	e.written, e.wanted, e.ended = make(chan struct{}), make(chan struct{}), make(chan struct{})
	ctx, e.cancel = context.WithCancel(ctx)
	go func() {
		defer close(e.ended)
		e.err = writer.Write(ctx, &e.early, e.route)
		close(e.written)
		if e.err == nil {
			e.err = e.hold(ctx)
		}
		if e.err != nil {
			writer.Close()
		}
	}()
}

var errMayBlock = errors.New("a batch that waited for its turn may have held a lock that another session needs")

// hold keeps the transaction alive until it is wanted, and fails if it should make way. An earlier batch may wait for one of its locks, such as a gap lock in a
// unique index, or queue behind DDL that does. The server cannot see that cycle, since this transaction waits here and not there.
func (e *earlyWrite) hold(ctx context.Context) error {
	for blockedBefore := false; ; {
		select {
		case <-e.wanted:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(blockingPoll):
		}
		blocks, err := e.writer.MayBlock(ctx)
		switch {
		case err != nil:
			return err
		case blocks && blockedBefore && !e.isFirst.Load():
			return errMayBlock
		}
		blockedBefore = blocks
	}
}

func (e *earlyWrite) isWritten() bool {
	select {
	case <-e.written:
		return true
	default:
		return e.writer == nil
	}
}

func (e *earlyWrite) awaitWritten(limit time.Duration) {
	if e.writer == nil {
		return
	}
	select {
	case <-e.written:
	case <-time.After(limit):
	}
}

// stop returns once the goroutine has ended.
func (e *earlyWrite) stop() {
	e.cancel()
	<-e.ended
	e.stopMeter()
}

// handOver makes the early rows a part of the open transaction, unless they are gone or were written through other bindings than
// those of now. It reports whether it has, and otherwise sees that they are rolled back. A nil earlyWrite has none.
func (e *earlyWrite) handOver(now Bindings) bool {
	if e == nil || e.writer == nil {
		return false
	}
	close(e.wanted)
	<-e.ended
	e.stopMeter()
	e.failure = e.err
	e.handedOver = e.failure == nil && e.hasBindings(now) && e.writer.HandOver()
	if !e.handedOver {
		e.writer.Close()
	}
	return e.handedOver
}

func (e *earlyWrite) hasBindings(now Bindings) bool {
	for definition, then := range e.bindings {
		if then != nil && !slices.Equal(then, now[definition]) {
			return false
		}
	}
	return true
}

// writeLater writes the rest of the changes of the tables that have begun early. It returns the bindings of the other tables.
func (e *earlyWrite) writeLater(ctx context.Context, target Target, all Bindings) (others Bindings, err error) {
	others = Bindings{}
	for definition, bindings := range all {
		if e.bindings[definition] == nil && len(bindings) > 0 {
			others[definition] = bindings
		}
	}
	if len(e.later.Changes) > 0 {
		err = target.Apply(ctx, &e.later, e.route)
	}
	return others, err
}
