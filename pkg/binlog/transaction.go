package binlog

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/cell"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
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
	// What the parcel held before it.
	changes, savepoints, size int
	// spilled is set once a part of it has left in an open batch.
	spilled bool
	// undone is set by a ROLLBACK TO.
	undone  bool
	deletes statementDeletes
}

func (d *decoder) begin(e event) error {
	if d.txn.active {
		return d.unreadable("a transaction begins inside another")
	}
	t := transaction{active: true, time: time.Unix(int64(e.time), 0)}
	in := input{rest: e.body}
	switch e.kind {
	case mariaGTIDEvent:
		t.readMariaDB(&in, e.server)
	case taggedGTIDEvent:
		t.readTagged(&in)
	default:
		t.readMySQL(&in)
	}
	if in.short {
		return cell.ErrMalformed
	}
	if e.kind == anonymousEvent && d.at.Mode == position.GTID {
		return fault.New(fault.SourceChanged, "the transaction at "+d.place()+" has no GTID",
			"set gtid_mode=ON again, then run `replicatord refresh --all`")
	}
	if err := d.admit(t.time); err != nil {
		return err
	}
	if d.config.Details {
		t.commit = &change.Commit{Time: t.time, ID: t.id.text(e.kind, d.boundary)}
	}
	d.txn = t
	if err := d.open(); err != nil || t.xa == "" {
		return err
	}
	return d.isolate()
}

func (t *transaction) readMySQL(in *input) {
	in.bytes(1)
	copy(t.id.origin[:], in.bytes(16))
	t.id.number = in.uint(8)
	const clockSize = 17
	if len(in.rest) >= clockSize+7 { // 8.0 adds the commit time, which no session can set
		in.bytes(clockSize)
		t.time = time.UnixMicro(int64(in.uint(7) &^ (1 << 55)))
	}
}

// readTagged reads numbered fields in MySQL's serialization format.
func (t *transaction) readTagged(in *input) {
	in.varint() // format version
	in.varint() // size
	in.varint() // last field that must be understood
	for !in.short {
		switch in.varint() {
		case 1:
			for i := range t.id.origin {
				t.id.origin[i] = byte(in.varint())
			}
		case 2:
			t.id.number = in.varint() >> 1 // the low bit is the sign
		case 3:
			t.id.tag = string(in.bytes(in.varint()))
		case 6:
			t.time = time.UnixMicro(int64(in.varint()))
			return
		default:
			in.varint()
		}
	}
}

func (t *transaction) readMariaDB(in *input, serverID uint32) {
	const (
		standalone, groupCommit, preparedXA, completedXA = 1, 2, 64, 128
		startAlter, rollbackAlter                        = 2, 8
	)
	t.id.number = in.uint(8)
	copy(t.id.origin[:], in.bytes(4))
	binary.LittleEndian.PutUint32(t.id.origin[4:], serverID)
	flags := in.uint(1)
	t.explicit = flags&standalone == 0
	if flags&groupCommit != 0 {
		in.bytes(8)
	}
	if flags&(preparedXA|completedXA) != 0 {
		format, global, branch := in.uint(4), in.uint(1), in.uint(1)
		name := fmt.Sprintf("x%x,x%x,%d", in.bytes(global), in.bytes(branch), format)
		if flags&preparedXA != 0 {
			t.xa = name
		}
	}
	t.provisional = len(in.rest) > 0 && in.rest[0]&(startAlter|rollbackAlter) != 0
}

// open gets the parcel that the transaction's next changes go into.
func (d *decoder) open() (err error) {
	if d.parcel, err = d.relay.take(); err != nil {
		return err
	}
	p := d.parcel
	p.End, p.XA = d.boundary, d.txn.xa
	if p.whole {
		p.XA = "" // until isolate
	}
	d.txn.changes, d.txn.savepoints, d.txn.size = len(p.Changes), len(p.Savepoints), p.size()
	if len(d.maps) > maxTableMaps && !d.txn.spilled {
		clear(d.maps)
	}
	return nil
}

// isolate sends earlier transactions ahead, so that this one has a batch to itself.
func (d *decoder) isolate() error {
	p := d.parcel
	switch {
	case len(p.Changes) > d.txn.changes || len(p.Savepoints) > d.txn.savepoints:
		return d.spill()
	case !p.whole:
		p.XA = d.txn.xa
		return nil
	}
	if err := d.ship(true); err != nil {
		return err
	}
	return d.open()
}

func (d *decoder) ship(seal bool) error {
	p := d.parcel
	d.parcel = nil
	return d.relay.put(p, seal)
}

// spillIfFull bounds memory in a large transaction. A small one is let finish,
// so that a backlog still commits batch by batch.
func (d *decoder) spillIfFull() error {
	budget := d.config.BatchBytes
	if d.txn.xa != "" { // to keep it and read it back takes several copies
		budget /= 4
	}
	if size := d.parcel.size(); size < budget || size-d.txn.size < budget/8 {
		return nil
	}
	return d.spill()
}

func (d *decoder) spill() error {
	p := d.parcel
	if !d.txn.spilled { // the group may yet end in ROLLBACK
		p.Savepoints = slices.Insert(p.Savepoints, d.txn.savepoints, change.Savepoint{Before: d.txn.changes, Name: startSavepoint})
	}
	d.txn.spilled, p.Open, p.Time = true, true, d.txn.time
	if err := d.ship(true); err != nil {
		return err
	}
	return d.open()
}

func (d *decoder) savepoint(name string, rollback bool) error {
	p := d.parcel
	p.Savepoints = append(p.Savepoints, change.Savepoint{Before: len(p.Changes), Name: name, Rollback: rollback})
	d.txn.undone = d.txn.undone || rollback
	return d.spillIfFull()
}

// forget drops what the parcel holds of the transaction.
func (d *decoder) forget() {
	p := d.parcel
	clear(p.Changes[d.txn.changes:])
	p.Changes, p.Savepoints = p.Changes[:d.txn.changes], p.Savepoints[:d.txn.savepoints]
}

// rollback ends a group that was logged although it was undone. Rows of
// engines that cannot undo are never in such a group: they get their own.
func (d *decoder) rollback() error {
	d.forget()
	if d.txn.spilled {
		if err := d.savepoint(startSavepoint, true); err != nil {
			return err
		}
	}
	return d.commit()
}

func (d *decoder) prepare(e event) error {
	if len(e.body) == 0 || d.txn.xa == "" {
		return cell.ErrMalformed
	}
	d.parcel.Prepared = e.body[0] == 0 // else it is XA COMMIT … ONE PHASE
	return d.commit()
}

func (d *decoder) commit() error {
	p, t := d.parcel, d.txn
	if !t.undone {
		p.Savepoints = p.Savepoints[:t.savepoints]
	}
	if d.at.Mode != position.File {
		p.gtids = append(p.gtids, t.id)
	}
	d.txn, d.boundary = transaction{}, d.at
	p.End, p.Time, p.whole = d.at, t.time, true
	return d.ship(d.count(t.id) || t.spilled || t.xa != "" || p.Statement != nil || p.size() >= d.config.BatchBytes)
}

// pass moves the position over what lies between transactions.
func (d *decoder) pass() error {
	if err := d.open(); err != nil {
		return err
	}
	d.boundary = d.at
	d.parcel.End, d.parcel.whole = d.at, true
	return d.ship(false)
}

// close delivers the whole transactions that are still held, and then the end.
func (d *decoder) close() {
	if d.parcel != nil && d.parcel.whole {
		d.forget()
		_ = d.ship(true) // fails only when the consumer has gone
	}
	if d.zstd != nil {
		d.zstd.Close()
	}
	close(d.relay.shelf)
}
