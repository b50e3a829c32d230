package visibility

import (
	"errors"
	"slices"

	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/stream"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
	"github.com/replicatord/replicatord/pkg/snapshot"
)

// These bound a window's memory and its probes. A larger transaction counts as opaque, and a larger window is given up.
const maxTransactionSteps, maxWindowSteps, maxCandidates = 20_000, 100_000, 500

var errWindowFull = errors.New("too many changes lie around the read view")

// window collects, from the binlog, the transactions that a read view may hold or not.
// It keeps those that concern the view's tables, from the first that the view is not sure to hold.
type window struct {
	prober *snapshot.Prober
	// reference is the same as view where there is no reference view.
	view, reference source.Bracket
	// All before start is visible. Last follows the last whole transaction that was read.
	start, last position.Position

	kept []windowEntry
	// open is the transaction that is being read, and prepared holds those that wait for their XA COMMIT.
	open     windowEntry
	prepared map[string]snapshot.Uncertain
	// steps counts those of kept and prepared.
	steps int
	// read counts all transactions so far, and the other two those before each view's first mark.
	read, beforeView, beforeReference int
}

type windowEntry struct {
	snapshot.Uncertain
	source.Logged
	start position.Position
	// number is its place among all transactions that were read, from 1.
	number int
}

func newWindow(tables []*schema.Table, start position.Position) *window {
	return &window{prober: snapshot.NewProber(tables), start: start, last: start, prepared: map[string]snapshot.Uncertain{}}
}

// addRows takes a batch, which holds no more than one transaction.
func (w *window) addRows(b *change.Batch) {
	t := &w.open
	if b.Statement != nil && b.Statement.Commit != nil {
		t.GTID = b.Statement.Commit.ID
	}
	for _, c := range b.Changes {
		t.GTID = c.Commit.ID
		if !t.Opaque {
			w.prober.Add(&t.Uncertain, c)
		}
	}
	undone := len(t.Steps) > 0 && slices.ContainsFunc(b.Savepoints, func(s change.Savepoint) bool { return s.Rollback })
	if undone || len(t.Steps) > maxTransactionSteps {
		t.Uncertain = snapshot.Uncertain{Opaque: true}
	}
}

// addOutcome gives an XA COMMIT the rows of its XA PREPARE. If that lies before the window, they are not known.
func (w *window) addOutcome(xid string, commit, commitsLate, mayHaveWritten bool) {
	rows, found := w.prepared[xid]
	delete(w.prepared, xid)
	w.steps -= len(rows.Steps)
	if !commit {
		return
	}
	w.open.Uncertain = rows
	if !found {
		w.open.Opaque = mayHaveWritten
	}
	if commitsLate {
		w.open.LateXID = xid
	}
}

// endBatch keeps the transaction if the batch has ended it, and lets go of those that the view is now sure to hold.
func (w *window) endBatch(b *change.Batch) error {
	if b.Open {
		return nil
	}
	t := w.open
	w.read += b.Transactions
	t.start, t.End, t.number = w.last, b.End, w.read
	w.open, w.last = windowEntry{}, b.End
	if w.view.Before.Passed(b.End) {
		w.beforeView = w.read
	}
	if w.reference.Before.Passed(b.End) {
		w.beforeReference = w.read
	}
	w.steps += len(t.Steps)
	switch {
	case b.XA != "" && b.Prepared:
		w.prepared[b.XA] = t.Uncertain
		w.noteReuse(b.XA, b.End)
	case t.Opaque || len(t.Steps) > 0:
		w.kept = append(w.kept, t)
	}
	for len(w.kept) > 0 && w.view.Holds(w.kept[0].Logged, w.beforeView-w.kept[0].number) {
		w.steps -= len(w.kept[0].Steps)
		w.kept = w.kept[1:]
	}
	if w.steps > maxWindowSteps || len(w.kept) > maxWindowSteps {
		return errWindowFull
	}
	return nil
}

// noteReuse follows an XA PREPARE. A name can only be used again once the transaction
// that had it has ended, so an earlier XA COMMIT is not the one that XA RECOVER has listed.
func (w *window) noteReuse(xid string, end position.Position) {
	for i := range w.kept {
		if w.kept[i].LateXID == xid && w.view.Before.Passed(end) {
			w.kept[i].LateXID = ""
		}
	}
}

// candidates counts the kept transactions that the view may hold. The others only lead up to the reference view.
func (w *window) candidates() int {
	if at := slices.IndexFunc(w.kept, func(t windowEntry) bool { return !w.view.After.Passed(t.End) }); at >= 0 {
		return at
	}
	return len(w.kept)
}

// locate returns the view's position, or nil if its rows do not prove one. The reference may be nil.
func (w *window) locate(view, reference View) (*position.Position, error) {
	transactions, candidates := make([]snapshot.Uncertain, len(w.kept)), w.candidates()
	for i, t := range w.kept {
		transactions[i] = t.Uncertain
		transactions[i].InReference = w.reference.Holds(t.Logged, w.beforeReference-t.number)
	}
	ordered := w.view.Committing.Ordered && !slices.ContainsFunc(w.kept[:candidates], func(t windowEntry) bool { return t.LateXID != "" })
	if candidates > maxCandidates {
		return nil, nil
	}
	if !snapshot.Countable(transactions, candidates) {
		reference = nil
	}
	seen, err := view.Probe(w.prober, reference, transactions[:candidates])
	if err != nil {
		return nil, err
	}
	switch cut, proven := snapshot.Locate(transactions, candidates, ordered, seen); {
	case !proven:
		return nil, nil
	case cut < candidates:
		return new(stream.FileOf(w.kept[cut].start)), nil
	}
	return new(stream.FileOf(w.view.After)), nil
}
