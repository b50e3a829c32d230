package binlog

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/position"
)

const (
	longestHeartbeat = 500 * time.Millisecond
	// A buffer that one large event grew past this size is freed.
	keptBuffer = 4 << 20
	// sendAnnotations is MariaDB's BINLOG_SEND_ANNOTATE_ROWS_EVENT.
	sendAnnotations = 2
)

// dump is a connection on which the source sends its binlog.
//
// It is not go-mysql's BinlogSyncer, which allocates for every event, grows a
// large one by doubling, and on closing kills whatever session has its old id.
type dump struct {
	wire   *server.Wire
	from   position.Position
	packet []byte
	// lostGTIDs reports whether the source has left gtid_mode=ON.
	lostGTIDs func() bool
}

func startDump(ctx context.Context, config Config, gtids gtidSet) (*dump, error) {
	from, heartbeat := config.From, min(longestHeartbeat, config.Source.Patience()/4)
	wire, err := server.DialWire(ctx, config.Source)
	if err != nil {
		return nil, err
	}
	// Setting the checksum variable tells the source that we can read any checksum. Its value applies only to the
	// first event.
	settings := fmt.Sprintf("SET @master_binlog_checksum='NONE', @source_binlog_checksum='NONE', "+
		"@master_heartbeat_period=%[1]d, @source_heartbeat_period=%[1]d, @mariadb_slave_capability=4", heartbeat)
	if config.byOffset() {
		from.Mode = position.File
	}
	if from.Mode == position.MariaDBGTID {
		settings += ", @slave_gtid_strict_mode=1, @slave_connect_state=" + server.String(gtids.String())
	}
	if err := wire.Exec(settings); err != nil {
		return nil, err
	}
	d := &dump{wire: wire, from: from, lostGTIDs: func() bool { return lacksGTIDs(ctx, config.Source) }}
	var flags byte
	if config.verbatim && wire.Info.MariaDB {
		flags = sendAnnotations
	}
	command, err := dumpCommand(from, gtids, config.Seek && from.Server == wire.Info.Identity, flags)
	if err != nil {
		return nil, err
	}
	return d, wire.Command(command)
}

// lacksGTIDs is also true for a source that does not answer, since another try is due then too.
func lacksGTIDs(ctx context.Context, endpoint server.Endpoint) bool {
	s, err := source.Connect(ctx, endpoint)
	if err != nil {
		return true
	}
	defer s.Close()
	return s.Mode() == position.File
}

func dumpCommand(from position.Position, gtids gtidSet, seek bool, flags byte) ([]byte, error) {
	le := binary.LittleEndian
	// A server may disconnect a reader when another connects with the same server id, so each picks a random one.
	id := 1<<31 | rand.Uint32() //nolint:gosec // not a secret
	file, offset := "", uint64(logevent.FileStart)
	if from.Mode == position.GTID {
		if seek {
			file, offset = from.File, from.Offset
		}
		parsed, err := gomysql.ParseMysqlGTIDSet(gtids.String())
		if err != nil {
			return nil, errMalformedGTIDs(from)
		}
		set := parsed.Encode()
		command := le.AppendUint32([]byte{gomysql.COM_BINLOG_DUMP_GTID, 0, 0}, id)
		command = le.AppendUint64(append(le.AppendUint32(command, uint32(len(file))), file...), offset)
		return append(le.AppendUint32(command, uint32(len(set))), set...), nil
	}
	if from.Mode == position.File {
		file, offset = from.File, resumeOffset(from)
	}
	command := le.AppendUint32([]byte{gomysql.COM_BINLOG_DUMP}, uint32(offset))
	return append(le.AppendUint32(append(command, flags, 0), id), file...), nil
}

// resumeOffset returns the offset to ask for. It lies one event before the position, so that the fingerprint can be
// checked. COM_BINLOG_DUMP has 32 bits for it, so beyond 4 GB the file is read from its start.
func resumeOffset(from position.Position) uint64 {
	offset := from.Offset
	if from.Fingerprint.Start != 0 {
		offset = from.Fingerprint.Start
	}
	if offset > math.MaxUint32 {
		return logevent.FileStart
	}
	return offset
}

// Write appends a piece of a packet to the buffer. The buffer grows sixteenfold at a time, and the last step ends
// exactly at the event's size. Doubling would allocate several times the size of a large event. Allocating all at once
// would trust the length in the header before any of those bytes have arrived.
func (d *dump) Write(p []byte) (int, error) {
	const step = 16
	if need := len(d.packet) + len(p); need > cap(d.packet) && len(d.packet) > logevent.HeaderSize && d.packet[0] == gomysql.OK_HEADER {
		size := 1 + int(logevent.ReadHeader(d.packet[1:]).Size)
		for size/step >= need {
			size /= step
		}
		if size >= need {
			d.packet = append(make([]byte, 0, size), d.packet...)
		}
	}
	d.packet = append(d.packet, p...)
	return len(p), nil
}

// feed reads one event and decodes it.
func (d *dump) feed(to *decoder) error {
	raw, err := d.next()
	if err != nil {
		return err
	}
	return to.event(raw)
}

// next returns an event, which is valid until the next call.
func (d *dump) next() ([]byte, error) {
	if d.packet = d.packet[:0]; cap(d.packet) > keptBuffer {
		d.packet = nil
	}
	if err := d.wire.ReadPacket(d); err != nil {
		return nil, fault.At("source binlog", err)
	}
	if err := server.PacketError(d.packet); err != nil {
		return nil, fault.At("source binlog", d.explain(err))
	}
	if d.packet[0] != gomysql.OK_HEADER {
		return nil, fault.New(fault.ConnectionFailed, "the source ended the binlog stream", "replicatord retries by itself")
	}
	return d.packet[1:], nil
}

// The source gives one error number for a history that has diverged and for a purged one. Only the text differs.
var diverged = regexp.MustCompile("not in the master's binlog|missing the GTID|has more GTIDs than")

// wrongMode matches the refusal of a transaction that does not suit the source's gtid_mode, or a reader that goes by GTIDs.
var wrongMode = regexp.MustCompile("Cannot replicate (anonymous |GTID-)transaction|cannot start in AUTO_POSITION mode")

func (d *dump) explain(err error) error {
	f := fault.From(server.Explain(err))
	switch server.Number(err) {
	case server.ErrBinlogRead:
		f.Code = fault.BinlogUnavailable
		f.Message = fmt.Sprintf("cannot read on from %s: %s", d.from, f.Message)
		f.Remedy = "if the binlog was purged or reset, keep it longer and run `replicatord refresh --all --in-place`; else read the source's error log"
		if wrongMode.MatchString(f.Message) {
			if d.from.Mode == position.GTID && d.lostGTIDs() {
				return source.ErrModeChanged()
			}
			f.Remedy = source.PermissiveRemedy
		}
		if diverged.MatchString(f.Message) {
			f.Code, f.Remedy = fault.SourceChanged, "this source lacks transactions that the target holds; use another, or run `replicatord refresh --all --in-place`"
		}
	case server.ErrAccessDenied: // how 5.7 reports the missing privilege
		f.Code, f.Remedy = fault.GrantMissing, "grant the source account REPLICATION SLAVE on *.*"
	}
	return f
}
