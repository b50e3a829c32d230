package logevent

import (
	"encoding/binary"
	"slices"
)

// createdOffset is where a format description has its creation time, after the versions of the binlog and the server.
const createdOffset = 2 + 50

// Checksumming reads a format description, whose body always ends with the algorithm and room for a checksum.
func (e Event) Checksumming() (_ Checksumming, ok bool) {
	if len(e.Body) <= ChecksumSize {
		return false, false
	}
	return e.Body[len(e.Body)-ChecksumSize-1] == 1, true
}

// WrittenAtStartup reports whether a format description is the first that a server wrote after it started. Only that
// one has a creation time.
func (e Event) WrittenAtStartup() bool {
	return len(e.Body) >= createdOffset+4 && binary.LittleEndian.Uint32(e.Body[createdOffset:]) != 0
}

// Repeated returns a format description for a reader that has had a part of its file before. Its creation time would make a
// replica drop its temporary tables, as after a restart of the source. End is 0 if the reader must not take it for its position.
func (e Event) Repeated(end uint32) []byte {
	checksumming, _ := e.Checksumming()
	h, body := e.Header, slices.Clone(e.Body)
	if h.End = end; len(body) >= createdOffset+4 {
		clear(body[createdOffset : createdOffset+4])
	}
	if checksumming {
		body = body[:len(body)-ChecksumSize]
	}
	return checksumming.Build(h, body)
}
