package logevent

import (
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"github.com/replicatord/replicatord/internal/encoding/gtid"
)

// GTID names one transaction. On MariaDB, Origin holds the domain and the server.
type GTID struct {
	Origin [16]byte
	Tag    string
	Number uint64
}

// MariaDB returns a GTID of that flavor.
func (id GTID) MariaDB() gtid.MariaDB {
	le := binary.LittleEndian
	return gtid.MariaDB{Origin: gtid.Origin{Domain: le.Uint32(id.Origin[:]), Server: le.Uint32(id.Origin[4:])}, Sequence: id.Number}
}

// MySQL returns a GTID of that flavor.
func (id GTID) MySQL() gtid.ID {
	o := id.Origin
	return gtid.ID{Origin: fmt.Sprintf("%x-%x-%x-%x-%x%s", o[:4], o[4:6], o[6:8], o[8:10], o[10:], strings.TrimSuffix(":"+id.Tag, ":")), Number: id.Number}
}

// Origins does what GTID.MySQL does, and formats an origin only when it differs from the last.
type Origins struct {
	last GTID
	text string
}

// MySQL returns a GTID of that flavor.
func (o *Origins) MySQL(id GTID) gtid.ID {
	if o.text == "" || id.Origin != o.last.Origin || id.Tag != o.last.Tag {
		o.last, o.text = id, id.MySQL().Origin
	}
	return gtid.ID{Origin: o.text, Number: id.Number}
}

// Begin is what a transaction's first event says.
type Begin struct {
	// ID is zero in an anonymous transaction.
	ID GTID
	// Committed is exact from MySQL 8.0 on. Other servers give the header's time.
	Committed time.Time
	// Explicit is set if MariaDB ends the transaction with a commit event, and not with its one statement. MySQL logs BEGIN instead.
	Explicit bool
	// XA names the transaction if MariaDB ends it with XA PREPARE.
	XA string
	// Provisional marks a group of MariaDB's two-phase ALTER that changes nothing.
	Provisional bool
}

// Begin reads an event whose kind begins a transaction, and that has no checksum in its body.
func (e Event) Begin() (b Begin, ok bool) {
	b.Committed = time.Unix(int64(e.Time), 0)
	in := Fields{Rest: e.Body}
	switch e.Kind {
	case MariaDBGTID:
		b.readMariaDB(&in, e.Server)
	case TaggedGTID:
		b.readTagged(&in)
	default:
		b.readMySQL(&in)
	}
	return b, !in.Short
}

func (b *Begin) readMySQL(in *Fields) {
	in.Bytes(1)
	copy(b.ID.Origin[:], in.Bytes(16))
	b.ID.Number = in.Uint(8)
	const clockSize = 17
	if len(in.Rest) >= clockSize+7 { // 8.0 adds the commit time, which no session can set
		in.Bytes(clockSize)
		b.Committed = time.UnixMicro(int64(in.Uint(7) &^ (1 << 55)))
	}
}

// readTagged reads numbered fields in MySQL's serialization format.
func (b *Begin) readTagged(in *Fields) {
	in.Varint() // format version
	in.Varint() // size
	in.Varint() // last field that must be understood
	for !in.Short {
		switch in.Varint() {
		case 1:
			for i := range b.ID.Origin {
				b.ID.Origin[i] = byte(in.Varint())
			}
		case 2:
			b.ID.Number = in.Varint() >> 1 // the low bit is the sign
		case 3:
			b.ID.Tag = string(in.Bytes(in.Varint()))
		case 6:
			b.Committed = time.UnixMicro(int64(in.Varint()))
			return
		default:
			in.Varint()
		}
	}
}

func (b *Begin) readMariaDB(in *Fields, serverID uint32) {
	const (
		standalone, groupCommit, preparedXA, completedXA = 1, 2, 64, 128
		startAlter, rollbackAlter                        = 2, 8
	)
	b.ID.Number = in.Uint(8)
	copy(b.ID.Origin[:], in.Bytes(4))
	binary.LittleEndian.PutUint32(b.ID.Origin[4:], serverID)
	flags := in.Uint(1)
	b.Explicit = flags&standalone == 0
	if flags&groupCommit != 0 {
		in.Bytes(8)
	}
	if flags&(preparedXA|completedXA) != 0 {
		format, global, branch := in.Uint(4), in.Uint(1), in.Uint(1)
		name := fmt.Sprintf("x%x,x%x,%d", in.Bytes(global), in.Bytes(branch), format)
		if flags&preparedXA != 0 {
			b.XA = name
		}
	}
	b.Provisional = len(in.Rest) > 0 && in.Rest[0]&(startAlter|rollbackAlter) != 0
}
