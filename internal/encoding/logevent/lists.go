package logevent

import (
	"strconv"
	"strings"

	"github.com/replicatord/replicatord/internal/encoding/gtid"
)

// GTIDList reads the event with which a MariaDB file begins. It has the last GTID of each origin, and within a domain the latest one last.
func (e Event) GTIDList() (list gtid.List, ok bool) {
	const countMask = 1<<28 - 1 // The other bits are flags.
	in := Fields{Rest: e.Body}
	for count := in.Uint(4) & countMask; count > 0 && !in.Short; count-- {
		origin := gtid.Origin{Domain: uint32(in.Uint(4)), Server: uint32(in.Uint(4))}
		list = append(list, gtid.MariaDB{Origin: origin, Sequence: in.Uint(8)})
	}
	return list, !in.Short
}

// DecodeSet reads a MySQL GTID set as a PreviousGTIDs event and COM_BINLOG_DUMP_GTID hold it. It allocates only for what the
// input really holds, whatever its counts say.
func DecodeSet(encoded []byte) (_ *gtid.Set, ok bool) {
	if len(encoded) == 0 {
		return &gtid.Set{}, true
	}
	in := Fields{Rest: encoded}
	count := in.Uint(8)
	tagged := count>>56 == 1 // From 8.3, the first and the last byte can name a format with tags.
	if tagged {
		count = count << 8 >> 16
	}
	var text []byte
	for ; count > 0 && !in.Short; count-- {
		var id GTID
		if copy(id.Origin[:], in.Bytes(16)); tagged {
			id.Tag = string(in.Bytes(in.Varint()))
		}
		if strings.ContainsAny(id.Tag, ":,") {
			return nil, false
		}
		intervals := in.Uint(8)
		if intervals > 0 {
			text = append(append(text, ','), id.MySQL().Origin...)
		}
		for ; intervals > 0 && !in.Short; intervals-- {
			text = strconv.AppendUint(append(text, ':'), in.Uint(8), 10)
			text = strconv.AppendUint(append(text, '-'), in.Uint(8)-1, 10)
		}
	}
	set, ok := gtid.ParseSet(string(text))
	return set, ok && !in.Short
}
