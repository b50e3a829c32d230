// Package logevent reads and builds the frame of a binlog event, and reads the events that say where a transaction begins and which
// transactions came before a file. Rows and statements are for package binlog.
package logevent

import (
	"encoding/binary"
	"hash/crc32"
	"math"
)

// Kind is an event's type, by the servers' numbers.
type Kind byte

// The kinds. Those from 160 on are MariaDB's.
const (
	Query                  Kind = 2
	Stop                   Kind = 3
	Rotate                 Kind = 4
	Intvar                 Kind = 5
	AppendBlock            Kind = 9
	DeleteFile             Kind = 11
	Rand                   Kind = 13
	UserVar                Kind = 14
	Format                 Kind = 15
	XID                    Kind = 16
	BeginLoad              Kind = 17
	ExecuteLoad            Kind = 18
	TableMap               Kind = 19
	WriteRowsV1            Kind = 23
	DeleteRowsV1           Kind = 25
	Incident               Kind = 26
	Heartbeat              Kind = 27
	RowsQuery              Kind = 29
	WriteRowsV2            Kind = 30
	UpdateRowsV2           Kind = 31
	DeleteRowsV2           Kind = 32
	MySQLGTID              Kind = 33
	AnonymousGTID          Kind = 34
	PreviousGTIDs          Kind = 35
	Context                Kind = 36
	ViewChange             Kind = 37
	XAPrepare              Kind = 38
	PartialUpdateRows      Kind = 39
	Payload                Kind = 40
	HeartbeatV2            Kind = 41
	TaggedGTID             Kind = 42
	Annotate               Kind = 160
	Checkpoint             Kind = 161
	MariaDBGTID            Kind = 162
	GTIDList               Kind = 163
	StartEncryption        Kind = 164
	CompressedQuery        Kind = 165
	CompressedWriteRowsV1  Kind = 166
	CompressedWriteRowsV2  Kind = 169
	CompressedDeleteRowsV2 Kind = 171
	// RelayStaleness is our own. It is in no file, and a relay sends it only to replicatord. See [NewStaleness].
	RelayStaleness Kind = 240
)

// BeginsTransaction reports whether [Event.Begin] can read an event of this kind.
func (k Kind) BeginsTransaction() bool {
	return k == MySQLGTID || k == AnonymousGTID || k == TaggedGTID || k == MariaDBGTID
}

// The sizes and places that all servers share.
const (
	// FileStart is the offset of a file's first event, which follows Magic.
	FileStart    = 4
	Magic        = "\xfebin"
	HeaderSize   = 19
	ChecksumSize = 4
	// MaxSize is a little more than the largest max_allowed_packet.
	MaxSize = 1<<30 + 1<<20

	sizeOffset, endOffset = 9, 13
)

// The flags of a header.
const (
	ThreadSpecificFlag  = 0x04 // LOG_EVENT_THREAD_SPECIFIC_F
	NoDatabaseFlag      = 0x08 // LOG_EVENT_SUPPRESS_USE_F
	ArtificialFlag      = 0x20
	IgnorableFlag       = 0x80
	SkipReplicationFlag = 0x8000
)

// Header begins every event.
type Header struct {
	Time, Server uint32
	// Size counts the header and the checksum too.
	Size uint32
	// End holds the low 32 bits of the offset after the event. It is 0 in an artificial event, and on MariaDB 11 inside a transaction.
	End   uint32
	Kind  Kind
	Flags uint16
}

// ReadHeader reads the first HeaderSize bytes of an event.
func ReadHeader(raw []byte) Header {
	le := binary.LittleEndian
	return Header{
		Time: le.Uint32(raw), Kind: Kind(raw[4]), Server: le.Uint32(raw[5:]),
		Size: le.Uint32(raw[sizeOffset:]), End: le.Uint32(raw[endOffset:]), Flags: le.Uint16(raw[17:]),
	}
}

// FitsAt reports whether a header can be that of an event which begins at an offset of a file.
func (h Header) FitsAt(offset uint64) bool {
	return h.Size >= HeaderSize && h.Size <= MaxSize && (h.End == 0 || h.End == uint32(offset+uint64(h.Size)))
}

// Event is a whole event.
type Event struct {
	Header
	Body []byte
}

// Parse leaves a checksum, if there is one, at the end of the body.
func Parse(raw []byte) (Event, bool) {
	if len(raw) < HeaderSize {
		return Event{}, false
	}
	e := Event{Header: ReadHeader(raw), Body: raw[HeaderSize:]}
	return e, e.Size == uint32(len(raw))
}

// Checksumming says whether the events of a file end with a CRC-32.
type Checksumming bool

// Body returns an event's body without its checksum.
func (c Checksumming) Body(raw []byte) []byte {
	if c {
		return raw[HeaderSize:max(HeaderSize, len(raw)-ChecksumSize)]
	}
	return raw[HeaderSize:]
}

// Sum returns the CRC-32 of an event without its checksum, and whether that checksum, if it has one, is right.
func (c Checksumming) Sum(raw []byte) (sum uint32, sound bool) {
	if !c {
		return crc32.ChecksumIEEE(raw), true
	}
	end := len(raw) - ChecksumSize
	if end < HeaderSize {
		return 0, false
	}
	sum = crc32.ChecksumIEEE(raw[:end])
	return sum, sum == binary.LittleEndian.Uint32(raw[end:])
}

// Build returns a whole event. It works out the header's size itself.
func (c Checksumming) Build(h Header, body []byte) []byte {
	le, size := binary.LittleEndian, HeaderSize+len(body)
	if c {
		size += ChecksumSize
	}
	raw := append(le.AppendUint32(make([]byte, 0, size), h.Time), byte(h.Kind))
	raw = le.AppendUint16(le.AppendUint32(le.AppendUint32(le.AppendUint32(raw, h.Server), uint32(size)), h.End), h.Flags)
	if raw = append(raw, body...); c {
		raw = le.AppendUint32(raw, crc32.ChecksumIEEE(raw))
	}
	return raw
}

// Widen restores the bits that a header's End lacks, given an offset that is at most a little greater.
func Widen(near uint64, end uint32) uint64 {
	offset := near&^math.MaxUint32 | uint64(end)
	if offset+1<<31 < near {
		offset += 1 << 32
	}
	return offset
}
