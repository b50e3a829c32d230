package binlog

import (
	"bytes"
	"compress/flate"
	"compress/zlib"
	"io"

	"github.com/replicatord/replicatord/internal/encoding/cell"
)

// input reads an event's fields. Reading past the end yields nothing and sets
// short, so a decoder checks once, after a run of reads.
type input struct {
	rest  []byte
	short bool
}

func (in *input) bytes(n uint64) []byte {
	if n > uint64(len(in.rest)) {
		in.rest, in.short = nil, true
		return nil
	}
	b := in.rest[:n:n]
	in.rest = in.rest[n:]
	return b
}

func (in *input) uint(size uint64) uint64 { return cell.LittleEndian(in.bytes(size)) }

func (in *input) length() uint64 {
	n, size := cell.Length(in.rest)
	if size == 0 {
		in.rest, in.short = nil, true
	}
	in.rest = in.rest[size:]
	return n
}

// counted reads a string that has its length in the byte before it.
func (in *input) counted() []byte { return in.bytes(in.uint(1)) }

// varint reads an integer of MySQL's serialization library: the count of low
// one bits tells how many more bytes there are.
func (in *input) varint() uint64 {
	first := in.uint(1)
	more := uint64(0)
	for more < 8 && first>>more&1 == 1 {
		more++
	}
	if more == 8 {
		return in.uint(8)
	}
	return (first | in.uint(more)<<8) >> (more + 1)
}

func bit(bitmap []byte, i int) bool { return bitmap[i>>3]>>(i&7)&1 == 1 }

// inflate unpacks MariaDB's form of a compressed event or column: a header
// byte, the plain length, and a zlib or bare deflate stream.
func inflate(compressed []byte) ([]byte, error) {
	in := input{rest: compressed}
	header := in.uint(1)
	size := int64(cell.BigEndian(in.bytes(header & 7)))
	if in.short || header&0xf0 != 0x80 || size > maxEvent {
		return nil, cell.ErrMalformed
	}
	var stream io.Reader
	var err error
	if header&8 != 0 {
		stream = flate.NewReader(bytes.NewReader(in.rest))
	} else if stream, err = zlib.NewReader(bytes.NewReader(in.rest)); err != nil {
		return nil, cell.ErrMalformed
	}
	plain, err := io.ReadAll(io.LimitReader(stream, size+1))
	if err != nil || int64(len(plain)) != size {
		return nil, cell.ErrMalformed
	}
	return plain, nil
}
