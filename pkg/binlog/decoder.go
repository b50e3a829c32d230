package binlog

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/position"
)

// decoder turns events into batches. It does no I/O of its own.
type decoder struct {
	config Config
	source server.Info
	buffer *batchBuffer
	end    *gtidEnd // nil without Config.UntilGTIDs
	// findRollbacks, unless it is nil, reads ahead to the end of the transaction that begins at a position.
	findRollbacks func(start position.Position) *rollbackNames

	// at is the position after the last event, and boundary the position after the last whole transaction. Neither
	// holds GTIDs.
	at, boundary position.Position
	described    bool // a format description has arrived
	checksummed  logevent.Checksumming
	resuming     bool // events before Config.From are being skipped

	pending *pendingBatch // nil between transactions
	txn     transaction
	maps    map[uint64]*tableMap
	images  [2][][]byte
	merges  mergeWatch

	// decoded counts the whole transactions, and leftOpen is set if the last batch that was delivered is Open.
	decoded  int
	leftOpen bool

	lifecycle lifecycle
	// staleness is the last that a relay has reported.
	staleness time.Duration

	zstd  *zstd.Decoder
	inner bytes.Buffer
}

func newDecoder(config Config, source server.Info, r *batchBuffer) *decoder {
	d := &decoder{config: config, source: source, buffer: r, maps: map[uint64]*tableMap{}, boundary: config.From}
	d.at = position.Position{Mode: config.From.Mode, Server: source.Identity}
	d.resuming = config.byOffset() && resumeOffset(config.From) != config.From.Offset
	return d
}

func (d *decoder) event(raw []byte) error {
	err := d.decode(raw)
	if errors.Is(err, cell.ErrMalformed) {
		return d.unreadable("it is malformed")
	}
	return err
}

func (d *decoder) decode(raw []byte) error {
	e, ok := logevent.Parse(raw)
	if !ok {
		return cell.ErrMalformed
	}
	if e.Kind == logevent.Format {
		if d.checksummed, ok = e.Checksumming(); !ok {
			return cell.ErrMalformed
		}
	}
	sum, sound := d.checksummed.Sum(raw)
	if !sound {
		return d.unreadable("the next event fails its checksum")
	}
	e.Body = d.checksummed.Body(raw)
	switch {
	case e.Kind == logevent.Rotate:
		return d.rotate(e)
	case e.Kind == logevent.Format:
		return d.format(e)
	case e.Kind == logevent.Heartbeat || e.Flags&logevent.ArtificialFlag != 0 && e.Kind == logevent.GTIDList:
		return d.heartbeat(e)
	case e.Kind == logevent.RelayStaleness && e.Flags&logevent.ArtificialFlag != 0:
		if d.staleness, ok = e.Staleness(); !ok {
			return cell.ErrMalformed
		}
		return nil
	case e.Kind == logevent.StartEncryption && e.End == 0: // MariaDB repeats it for a reader that starts inside the file
		return nil
	case e.Flags&logevent.ArtificialFlag == 0:
		d.advance(e, uint64(len(raw)), sum)
	}
	if d.resuming {
		return d.resume()
	}
	return d.dispatch(e)
}

func (d *decoder) advance(e logevent.Event, size uint64, sum uint32) {
	d.at.Offset += size
	if e.End != 0 { // MariaDB 11 leaves it out inside a transaction
		d.at.Offset = logevent.Widen(d.at.Offset, e.End)
	}
	d.at.Fingerprint.Start, d.at.Fingerprint.Sum = d.at.Offset-size, sum
}

func (d *decoder) resume() error {
	from := d.config.From
	if d.at.Offset < from.Offset {
		return nil
	}
	if d.at.Offset > from.Offset || from.Fingerprint.Start != 0 && d.at.Fingerprint.Sum != from.Fingerprint.Sum {
		return Replaced(d.config.From)
	}
	d.resuming = false
	return nil
}

func (d *decoder) rotate(e logevent.Event) error {
	file, offset, ok := e.Rotation()
	switch {
	case !ok:
		return cell.ErrMalformed
	case d.resuming && d.described:
		return Replaced(d.config.From)
	case d.txn.active:
		return d.unreadable("the file ends inside a transaction")
	}
	d.at.File, d.at.Offset, d.at.Fingerprint = file, offset, position.Fingerprint{}
	return nil
}

func (d *decoder) format(e logevent.Event) error {
	from := d.config.From
	if d.config.byOffset() && d.at.File == from.File && from.Fingerprint.Created != 0 && from.Fingerprint.Created != e.Time {
		return Replaced(d.config.From)
	}
	clear(d.maps) // table ids start over when the server does
	d.at.Fingerprint.Created = e.Time
	d.at.Offset = max(d.at.Offset, uint64(e.End))
	first := !d.described
	d.described = true
	d.lifecycle.started = d.lifecycle.started || first && e.WrittenAtStartup()
	// MariaDB's list of GTIDs follows. It cannot start a reader before that list if the file is encrypted.
	if first || d.txn.active || d.source.MariaDB {
		return nil
	}
	return d.advanceBoundary()
}

// heartbeat handles a heartbeat or an artificial GTID list. Both also tell how far the source has skipped over
// transactions that we already have.
func (d *decoder) heartbeat(e logevent.Event) error {
	if d.resuming {
		return Replaced(d.config.From)
	}
	if d.txn.active {
		return nil
	}
	if offset := logevent.Widen(d.at.Offset, e.End); offset > d.at.Offset && (e.Kind != logevent.Heartbeat || string(e.Body) == d.at.File) {
		d.at.Offset, d.at.Fingerprint.Start, d.at.Fingerprint.Sum = offset, 0, 0
	}
	return d.advanceBoundary()
}

// inStartFile reports whether the reader is in the very file in which its position was taken. By GTID, a server sends
// some events of that file which lie before the position.
func (d *decoder) inStartFile() bool {
	from := d.config.From
	return from.Server == d.at.Server && from.File == d.at.File && from.Fingerprint.Created != 0 && from.Fingerprint.Created == d.at.Fingerprint.Created
}

func (d *decoder) dispatch(e logevent.Event) error {
	switch e.Kind {
	case logevent.MySQLGTID, logevent.AnonymousGTID, logevent.TaggedGTID, logevent.MariaDBGTID:
		return d.begin(e)
	case logevent.GTIDList:
		if d.txn.active {
			return nil
		}
		return d.followDomains(e)
	case logevent.Stop, logevent.PreviousGTIDs, logevent.Checkpoint:
		d.lifecycle.stopped = d.lifecycle.stopped || e.Kind == logevent.Stop
		if d.txn.active {
			return nil
		}
		return d.advanceBoundary()
	case logevent.Intvar, logevent.Rand, logevent.UserVar, logevent.RowsQuery, logevent.Annotate, logevent.Context, logevent.ViewChange, logevent.StartEncryption:
		return nil // they only describe other events
	case logevent.BeginLoad, logevent.AppendBlock, logevent.DeleteFile:
		return nil // they hold the file of a LOAD DATA that was logged as a statement
	case logevent.Incident:
		// MariaDB logs an incident without a GTID, and so sends it to a reader whose position was taken right after it.
		if d.inStartFile() && d.at.Offset <= d.config.From.Offset {
			return nil
		}
		return fault.New(fault.BinlogIncomplete, d.place()+": the source reports that changes are missing from its binlog",
			"read the source's error log, then run `replicatord refresh --all --in-place`")
	}
	if handle := d.handler(e.Kind); handle != nil {
		if !d.txn.active {
			return d.unreadable(fmt.Sprintf("an event of type %d lies outside any transaction", e.Kind))
		}
		return handle(d, e)
	}
	if e.Flags&logevent.IgnorableFlag != 0 {
		return nil
	}
	return d.unreadable(fmt.Sprintf("event type %d is unknown", e.Kind))
}

// handler returns what decodes an event that belongs inside a transaction.
func (*decoder) handler(kind logevent.Kind) func(*decoder, logevent.Event) error {
	switch {
	case kind == logevent.TableMap:
		return func(d *decoder, e logevent.Event) error {
			defer d.watchMerges(e) // once the map is known
			return d.tableMap(e)
		}
	case kind >= logevent.WriteRowsV2 && kind <= logevent.DeleteRowsV2, kind >= logevent.WriteRowsV1 && kind <= logevent.DeleteRowsV1,
		kind == logevent.PartialUpdateRows, kind >= logevent.CompressedWriteRowsV1 && kind <= logevent.CompressedDeleteRowsV2:
		return func(d *decoder, e logevent.Event) error {
			d.watchMerges(e)
			return d.rows(e)
		}
	case kind == logevent.Query, kind == logevent.CompressedQuery, kind == logevent.ExecuteLoad:
		return (*decoder).query
	case kind == logevent.XID:
		return func(d *decoder, _ logevent.Event) error { return d.commit() }
	case kind == logevent.XAPrepare:
		return (*decoder).prepare
	case kind == logevent.Payload:
		return (*decoder).payload
	}
	return nil
}

func (d *decoder) place() string { return fmt.Sprintf("%s:%d", d.at.File, d.at.Offset) }

func (d *decoder) unreadable(why string) error {
	return fault.New(fault.BinlogUnreadable, fmt.Sprintf("the binlog at %s cannot be read: %s", d.place(), why),
		"check the file with mysqlbinlog --verify-binlog-checksum; if it is damaged, use a replica as the source, or run `replicatord refresh --all --in-place`; if it is sound, report this as a bug")
}

// Replaced returns the error for a binlog that was reset or restored since it gave this file position.
func Replaced(at position.Position) error {
	return fault.New(fault.SourceChanged, fmt.Sprintf("the source's binlog no longer holds what it held at %s:%d", at.File, at.Offset),
		"the binlog was reset or the source restored; point the pipeline at the right source, or run `replicatord refresh --all --in-place`")
}

func (d *decoder) notRowFormat(verb string) error {
	return fault.New(fault.BinlogFormat, fmt.Sprintf("%s at %s was logged as a statement, which may have changed any table", verb, d.place()),
		"set binlog_format=ROW for that writer, then run `replicatord refresh --all --in-place`")
}
