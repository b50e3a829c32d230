package binlog

import (
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/internal/encoding/logevent"
)

// The window of the highest level that MySQL offers.
const maxWindow = 128 << 20

// payload decodes a compressed transaction one inner event at a time, so that
// it is never whole in memory.
func (d *decoder) payload(e logevent.Event) error {
	stream, err := d.unpack(e.Body)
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
		n, err := io.CopyN(&d.inner, stream, logevent.HeaderSize)
		if n == 0 && errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			size := min(logevent.ReadHeader(d.inner.Bytes()).Size, logevent.MaxSize)
			_, err = io.CopyN(&d.inner, stream, int64(size)-logevent.HeaderSize)
		}
		inner, ok := logevent.Parse(d.inner.Bytes())
		if err != nil || !ok || inner.Kind == logevent.Payload {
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
	in := logevent.Fields{Rest: body}
	for field := in.Length(); field != end; field = in.Length() {
		value := logevent.Fields{Rest: in.Bytes(in.Length())}
		if field == algorithmField {
			algorithm = value.Length()
		}
	}
	switch {
	case in.Short:
		return nil, cell.ErrMalformed
	case algorithm == noAlgorithm:
		return bytes.NewReader(in.Rest), nil
	case algorithm != zstdAlgorithm:
		return nil, d.unreadable("its compression is unknown")
	case d.zstd == nil:
		d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
	}
	return d.zstd, d.zstd.Reset(&releasingReader{in.Rest})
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
