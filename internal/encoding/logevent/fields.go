package logevent

import "github.com/replicatord/replicatord/internal/encoding/cell"

// Fields reads an event's fields. Reading past the end yields nothing and sets
// Short, so a decoder checks once, after a run of reads.
type Fields struct {
	Rest  []byte
	Short bool
}

// Bytes reads n bytes, and does not copy them.
func (in *Fields) Bytes(n uint64) []byte {
	if n > uint64(len(in.Rest)) {
		in.Rest, in.Short = nil, true
		return nil
	}
	b := in.Rest[:n:n]
	in.Rest = in.Rest[n:]
	return b
}

// Uint reads a little-endian integer of so many bytes.
func (in *Fields) Uint(size uint64) uint64 { return cell.LittleEndian(in.Bytes(size)) }

// Length reads a length-encoded integer.
func (in *Fields) Length() uint64 {
	n, size := cell.Length(in.Rest)
	if size == 0 {
		in.Rest, in.Short = nil, true
	}
	in.Rest = in.Rest[size:]
	return n
}

// Counted reads a string that has its length in the byte before it.
func (in *Fields) Counted() []byte { return in.Bytes(in.Uint(1)) }

// Varint reads an integer of MySQL's serialization library: the count of low
// one bits tells how many more bytes there are.
func (in *Fields) Varint() uint64 {
	first := in.Uint(1)
	more := uint64(0)
	for more < 8 && first>>more&1 == 1 {
		more++
	}
	if more == 8 {
		return in.Uint(8)
	}
	return (first | in.Uint(more)<<8) >> (more + 1)
}
