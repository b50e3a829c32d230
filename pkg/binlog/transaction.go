package binlog

import (
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/support/invariant"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Savepoints that users set get a prefix, so that none can have this name.
const (
	startSavepoint  = "start"
	savepointPrefix = "_"
)

// transaction is the event group that is being decoded.
type transaction struct {
	active bool
	// explicit is set when it ends with a commit event, and not with its one statement.
	explicit bool
	id       gtid
	time     time.Time
	xa       string
	commit   *change.Commit
	// provisional marks a group of MariaDB's two-phase ALTER that changes nothing.
	provisional bool
	// What the pending batch held before this transaction.
	changes, savepoints, size int
	// spilled is set once a part of the transaction has been delivered in an Open batch.
	spilled bool
	deletes statementDeletes
	// offset is where it begins in the present file.
	offset         uint64
	savepointsSeen int
	// rollbacks is nil unless reading ahead has found all of its ROLLBACK TO statements. That is tried once.
	rollbacks *rollbackNames
	readAhead bool
	// watched and writesState serve Config.Unmarked.
	watched     []schema.Name
	writesState bool
}

func (d *decoder) begin(e logevent.Event) error {
	if d.txn.active {
		return d.unreadable("a transaction begins inside another")
	}
	begin, ok := e.Begin()
	if !ok {
		return cell.ErrMalformed
	}
	t := transaction{
		active: true, offset: d.at.Fingerprint.Start,
		id: gtid{GTID: begin.ID}, time: begin.Committed, explicit: begin.Explicit, xa: begin.XA, provisional: begin.Provisional,
	}
	if e.Kind == logevent.AnonymousGTID && d.at.Mode == position.GTID {
		return fault.New(fault.SourceChanged, "the transaction at "+d.place()+" has no GTID", source.PermissiveRemedy)
	}
	if err := d.awaitDue(t.time); err != nil {
		return err
	}
	if d.config.Details {
		t.commit = &change.Commit{Time: t.time, ID: t.id.text(e.Kind, d.boundary)}
	}
	d.txn = t
	if err := d.open(); err != nil || t.xa == "" {
		return err
	}
	return d.isolate()
}

// open gets the batch that the transaction's next changes go into.
func (d *decoder) open() (err error) {
	if d.pending, err = d.buffer.take(); err != nil {
		return err
	}
	p := d.pending
	invariant.Assert(!p.withCaller, "the decoder never fills the batch that the caller holds")
	invariant.Assert(!d.leftOpen || d.txn.active && !p.deliverable, "the batch after an Open one goes on with the same transaction")
	p.End, p.XA = d.boundary, d.txn.xa
	if p.deliverable {
		p.XA = "" // until isolate
	}
	d.txn.changes, d.txn.savepoints, d.txn.size = len(p.Changes), len(p.Savepoints), p.size()
	if len(d.maps) > maxTableMaps && !d.txn.spilled {
		clear(d.maps)
	}
	return nil
}

// isolate delivers the earlier transactions, so that this one has a batch to itself.
func (d *decoder) isolate() error {
	p := d.pending
	switch {
	case len(p.Changes) > d.txn.changes || len(p.Savepoints) > d.txn.savepoints:
		return d.spill()
	case !p.deliverable:
		p.XA = d.txn.xa
		return nil
	}
	if err := d.deliver(true); err != nil {
		return err
	}
	return d.open()
}

// deliver offers the pending batch to the caller. Unless it is sealed, the next transaction may still join it.
func (d *decoder) deliver(seal bool) error {
	p := d.pending
	partial := d.txn.active && len(p.Changes) > d.txn.changes
	invariant.Assert(p.Open || p.deliverable && !partial, "a batch that is not Open ends with a whole transaction")
	alone := p.Transactions == 0 || p.Transactions == 1 && !p.Open
	invariant.Assert(alone || p.Statement == nil && p.XA == "", "a Statement or an XA transaction shares its batch with no other transaction")
	p.total, p.hints.Staleness = d.decoded, d.staleness
	d.leftOpen = p.Open
	d.pending = nil
	return d.buffer.put(p, seal)
}

// spillIfFull bounds the memory of a large transaction by delivering a part of it in an Open batch. A small
// transaction may finish in a full batch, so that a backlog still commits batch by batch.
func (d *decoder) spillIfFull() error {
	budget := d.config.BatchBytes
	if d.txn.xa != "" { // the caller stores its rows and reads them back, which takes several copies
		budget /= 4
	}
	if size := d.pending.size(); size < budget || size-d.txn.size < budget/8 {
		return nil
	}
	return d.spill()
}

func (d *decoder) spill() error {
	p := d.pending
	d.pruneOpenSavepoints()
	if !d.txn.spilled { // the group may yet end in ROLLBACK
		p.Savepoints = slices.Insert(p.Savepoints, d.txn.savepoints, change.Savepoint{Before: d.txn.changes, Name: startSavepoint})
	}
	d.txn.spilled, p.Open, p.Time = true, true, d.txn.time
	if err := d.deliver(true); err != nil {
		return err
	}
	return d.open()
}

// discard removes the present transaction from the pending batch.
func (d *decoder) discard() {
	p := d.pending
	clear(p.Changes[d.txn.changes:])
	p.Changes, p.Savepoints = p.Changes[:d.txn.changes], p.Savepoints[:d.txn.savepoints]
}

// rollback ends an event group that was logged although it was rolled back. Such a group never has rows of a
// non-transactional engine, because the server logs those in a group of their own.
func (d *decoder) rollback() error {
	d.discard()
	d.txn.watched = nil
	if d.txn.spilled {
		if err := d.savepoint(startSavepoint, true); err != nil {
			return err
		}
	}
	return d.commit()
}

func (d *decoder) prepare(e logevent.Event) error {
	if len(e.Body) == 0 || d.txn.xa == "" {
		return cell.ErrMalformed
	}
	d.pending.Prepared = e.Body[0] == 0 // else it is XA COMMIT … ONE PHASE
	return d.commit()
}

func (d *decoder) commit() error {
	d.noteUnmarked()
	p, t := d.pending, d.txn
	if t.savepointsSeen > 0 {
		d.pruneLastSavepoints()
	}
	if t.spilled || len(p.Changes) > t.changes {
		t.id.effect = hasRows
	}
	if d.at.Mode != position.File {
		p.gtids = append(p.gtids, t.id)
	}
	d.txn, d.boundary = transaction{}, d.at
	p.End, p.Time, p.deliverable = d.at, t.time, true
	return d.deliver(d.count(t.id) || t.spilled || t.xa != "" || p.Statement != nil || d.buffer.isFull(p))
}

// advanceBoundary moves the position over an event that lies between transactions.
func (d *decoder) advanceBoundary() error {
	if err := d.open(); err != nil {
		return err
	}
	return d.offerBoundary()
}

// offerBoundary ends the pending batch at the last event.
func (d *decoder) offerBoundary() error {
	d.boundary = d.at
	// A position that moved back could come to lie before an incident that it had passed.
	// And one that the source has only skipped to keeps its fingerprint.
	from := d.config.From
	if d.source.MariaDB && d.inStartFile() && (d.at.Offset < from.Offset || d.at.Offset == from.Offset && d.at.Fingerprint.Start == 0) {
		d.boundary.Offset, d.boundary.Fingerprint = from.Offset, from.Fingerprint
	}
	d.pending.End, d.pending.deliverable = d.boundary, true
	return d.deliver(false)
}

// close delivers the whole transactions that are still pending, and then tells the caller that no more will come.
func (d *decoder) close() {
	if d.pending != nil && d.pending.deliverable {
		d.discard()
		_ = d.deliver(true) // fails only when the caller has gone
	}
	if d.zstd != nil {
		d.zstd.Close()
	}
	close(d.buffer.ready)
}
