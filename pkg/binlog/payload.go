package binlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/replicatord/replicatord/internal/encoding/cell"
)

// The window of the highest level that MySQL offers.
const maxWindow = 128 << 20

// payload decodes a compressed transaction one inner event at a time, so that
// it is never whole in memory.
func (d *decoder) payload(e event) error {
	stream, err := d.unpack(e.body)
	if err != nil {
		return err
	}
	defer func() {
		if d.inner.Cap() > keptBuffer {
			d.inner = bytes.Buffer{}
		}
	}()
	for {
		d.inner.Reset()
		n, err := io.CopyN(&d.inner, stream, headerSize)
		if n == 0 && errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			size := min(binary.LittleEndian.Uint32(d.inner.Bytes()[sizeOffset:]), maxEvent)
			_, err = io.CopyN(&d.inner, stream, int64(size)-headerSize)
		}
		inner, ok := parseEvent(d.inner.Bytes())
		if err != nil || !ok || inner.kind == payloadEvent {
			return cell.ErrMalformed
		}
		if err := d.dispatch(inner); err != nil {
			return err
		}
	}
}

func (d *decoder) unpack(body []byte) (stream io.Reader, err error) {
	const end, algorithmField, zstdAlgorithm, noAlgorithm = 0, 2, 0, 255
	algorithm := uint64(noAlgorithm)
	in := input{rest: body}
	for field := in.length(); field != end; field = in.length() {
		value := input{rest: in.bytes(in.length())}
		if field == algorithmField {
			algorithm = value.length()
		}
	}
	switch {
	case in.short:
		return nil, cell.ErrMalformed
	case algorithm == noAlgorithm:
		return bytes.NewReader(in.rest), nil
	case algorithm != zstdAlgorithm:
		return nil, d.unreadable("its compression is unknown")
	case d.zstd == nil:
		d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
	}
	return d.zstd, d.zstd.Reset(&releasingReader{in.rest})
}

// releasingReader drops its bytes once they have been read. The zstd decoder keeps its last input, which would keep a
// huge event in memory until the next compressed one.
type releasingReader struct{ rest []byte }

func (r *releasingReader) Read(p []byte) (int, error) {
	if len(r.rest) == 0 {
		r.rest = nil
		return 0, io.EOF
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
