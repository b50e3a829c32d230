package binlog

import (
	"bytes"
	"compress/flate"
	"compress/zlib"
	"io"

	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/internal/encoding/logevent"
)

func bit(bitmap []byte, i int) bool { return bitmap[i>>3]>>(i&7)&1 == 1 }

// inflate unpacks MariaDB's form of a compressed event or column: a header
// byte, the plain length, and a zlib or bare deflate stream.
func inflate(compressed []byte) ([]byte, error) {
	in := logevent.Fields{Rest: compressed}
	header := in.Uint(1)
	size := int64(cell.BigEndian(in.Bytes(header & 7)))
	if in.Short || header&0xf0 != 0x80 || size > logevent.MaxSize {
		return nil, cell.ErrMalformed
	}
	var stream io.Reader
	var err error
	if header&8 != 0 {
		stream = flate.NewReader(bytes.NewReader(in.Rest))
	} else if stream, err = zlib.NewReader(bytes.NewReader(in.Rest)); err != nil {
		return nil, cell.ErrMalformed
	}
	plain, err := io.ReadAll(io.LimitReader(stream, size+1))
	if err != nil || int64(len(plain)) != size {
		return nil, cell.ErrMalformed
	}
	return plain, nil
}
