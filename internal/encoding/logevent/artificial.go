package logevent

import (
	"encoding/binary"
	"slices"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/replicatord/replicatord/internal/encoding/gtid"
)

// This file builds the events that are sent to a reader and are in no file.

// Sender is the server in whose name they are sent.
type Sender struct {
	ServerID uint32
	Checksumming
	// WideHeartbeats is set for a reader that takes MySQL's second form of heartbeat, whose offset can exceed 4 GiB.
	WideHeartbeats bool
}

// NewRotate tells a reader in which file, and where, the next events lie.
func (s Sender) NewRotate(file string, offset uint64) []byte {
	return s.Build(Header{Kind: Rotate, Server: s.ServerID, Flags: ArtificialFlag}, append(binary.LittleEndian.AppendUint64(nil, offset), file...))
}

// Rotation reads a Rotate event that has no checksum in its body.
func (e Event) Rotation() (file string, offset uint64, ok bool) {
	in := Fields{Rest: e.Body}
	offset = in.Uint(8)
	return string(in.Rest), offset, !in.Short
}

// NewHeartbeat tells a reader that it has been sent, or spared, all before an offset.
func (s Sender) NewHeartbeat(file string, offset uint64) []byte {
	h := Header{Kind: Heartbeat, Server: s.ServerID, End: uint32(offset)}
	if !s.WideHeartbeats {
		return s.Build(h, []byte(file))
	}
	const endMark, fileField, offsetField = 0, 1, 2
	h.Kind = HeartbeatV2
	counted := gomysql.PutLengthEncodedString
	return s.Build(h, slices.Concat([]byte{fileField}, counted([]byte(file)), []byte{offsetField}, counted(gomysql.PutLengthEncodedInt(offset)), []byte{endMark}))
}

// NewGTIDList tells a MariaDB reader that skipping has ended at an offset, with a GTID that it already has.
func (s Sender) NewGTIDList(reached gtid.MariaDB, offset uint64) []byte {
	le := binary.LittleEndian
	body := le.AppendUint64(le.AppendUint32(le.AppendUint32(le.AppendUint32(nil, 1), reached.Domain), reached.Server), reached.Sequence)
	return s.Build(Header{Kind: GTIDList, Server: s.ServerID, End: uint32(offset), Flags: ArtificialFlag}, body)
}

// NewStaleness says for how long a relay may have been missing the source's commits. It is 0 while the relay keeps up. Without it,
// a relay's heartbeat would pass for proof that the source has nothing more.
func (s Sender) NewStaleness(staleness time.Duration) []byte {
	return s.Build(Header{Kind: RelayStaleness, Server: s.ServerID, Flags: ArtificialFlag | IgnorableFlag}, binary.LittleEndian.AppendUint64(nil, uint64(staleness)))
}

// Staleness reads a RelayStaleness event.
func (e Event) Staleness() (_ time.Duration, ok bool) {
	in := Fields{Rest: e.Body}
	staleness := time.Duration(in.Uint(8))
	return staleness, !in.Short && staleness >= 0
}
