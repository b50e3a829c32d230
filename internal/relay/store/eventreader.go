package store

import (
	"bytes"
	"errors"
	"io"

	"github.com/replicatord/replicatord/internal/encoding/logevent"
)

// Errors of an EventReader. It may also return a *DamageError.
var (
	ErrPurged = errors.New("the relay has purged the file")
	// ErrNoEvent says that reading has begun at an offset where no event does.
	ErrNoEvent = errors.New("no event begins at the offset")
)

// EventReader reads one file's events. It holds one block, and one event only if that is asked for whole.
type EventReader struct {
	store  *Store
	file   File
	blocks blocks
	// offset is that of the next byte, and end is where the present event ends.
	offset, end uint64
	header      [logevent.HeaderSize]byte
	whole       bytes.Buffer
}

// Read begins at a file's first event. The file must be of that generation, and both of one View.
func (s *Store) Read(g *Generation, f File) *EventReader {
	return &EventReader{store: s, file: f, blocks: blocks{disk: s.disk, path: g.PathOf(f)}, end: logevent.FileStart}
}

// Close frees the file.
func (r *EventReader) Close() { r.blocks.close() }

// Seek has the next event begin at an offset.
func (r *EventReader) Seek(offset uint64) { r.end = offset }

// Offset is where the next event begins.
func (r *EventReader) Offset() uint64 { return r.end }

// Follow lets the EventReader go on into what a newer View shows of its file.
func (r *EventReader) Follow(v *View) error {
	g, f := v.Find(r.file.Serial)
	if g == nil {
		return ErrPurged
	}
	r.file = f
	return nil
}

// Next moves to the next event. It returns io.EOF at the end of the file, as far as that is known.
func (r *EventReader) Next() (logevent.Header, error) {
	start := r.end
	if r.file.Size == 0 {
		return logevent.Header{}, &DamageError{Path: r.blocks.path}
	}
	if start >= r.file.Size {
		return logevent.Header{}, io.EOF
	}
	if start+logevent.HeaderSize > r.file.Size {
		return logevent.Header{}, ErrNoEvent
	}
	r.offset = start
	for filled := 0; filled < len(r.header); {
		piece, err := r.take(start + logevent.HeaderSize)
		if err != nil {
			return logevent.Header{}, err
		}
		filled += copy(r.header[filled:], piece)
	}
	h := logevent.ReadHeader(r.header[:])
	if !h.FitsAt(start) || start+uint64(h.Size) > r.file.Size {
		return h, ErrNoEvent
	}
	r.end = start + uint64(h.Size)
	return h, nil
}

// take returns the next bytes before an offset. There is at least one.
func (r *EventReader) take(before uint64) ([]byte, error) {
	piece, err := r.blocks.from(r.file, r.offset)
	if err != nil {
		return nil, r.store.noteFailure(r.file.Serial, err)
	}
	piece = piece[:min(uint64(len(piece)), before-r.offset)]
	r.offset += uint64(len(piece))
	return piece, nil
}

// CopyTo writes the present event, a block at a time. Call it, or Whole, at most once for each.
func (r *EventReader) CopyTo(w io.Writer) error {
	_, err := w.Write(r.header[:])
	for err == nil && r.offset < r.end {
		var piece []byte
		if piece, err = r.take(r.end); err == nil {
			_, err = w.Write(piece)
		}
	}
	return err
}

// Whole returns the present event. It is valid until the next call.
func (r *EventReader) Whole() ([]byte, error) {
	if r.whole.Reset(); r.whole.Cap() > 4*blockSize {
		r.whole = bytes.Buffer{}
	}
	err := r.CopyTo(&r.whole)
	return r.whole.Bytes(), err
}

// KnownDamage returns the damage that has been found within the present event. A caller that cannot take back the start of an
// event asks before CopyTo.
func (r *EventReader) KnownDamage() error {
	if damage, found := r.store.damageOf(r.file.Serial); found && damage.Offset >= r.offset && damage.Offset < r.end {
		return &damage
	}
	return nil
}

// NextIs moves to the next event, and reports whether it is just this one.
func (r *EventReader) NextIs(raw []byte) (bool, error) {
	rest := comparison(raw)
	_, err := r.Next()
	if err == nil {
		err = r.CopyTo(&rest)
	}
	if errors.Is(err, errDiffers) || errors.Is(err, ErrNoEvent) || errors.Is(err, io.EOF) {
		return false, nil
	}
	return len(rest) == 0, err
}

// comparison takes only the bytes that it holds.
type comparison []byte

var errDiffers = errors.New("the bytes differ")

func (c *comparison) Write(p []byte) (int, error) {
	rest, same := bytes.CutPrefix(*c, p)
	if !same {
		return 0, errDiffers
	}
	*c = rest
	return len(p), nil
}

// FileHeader is what a file's first events say.
type FileHeader struct {
	// Format is the format description, whose body ends with a checksum or room for one.
	Format       logevent.Event
	Checksumming logevent.Checksumming
	// GTIDs are those before the file, in the form of Generation.GTIDs.
	GTIDs string
	// End is the offset after those events.
	End uint64
}

// FileHeader reads a file's first events.
func (s *Store) FileHeader(g *Generation, f File) (head FileHeader, err error) {
	r := s.Read(g, f)
	defer r.Close()
	var frames framing
	for !frames.atBoundary() {
		h, raw, err := r.nextInto(&frames)
		if err != nil {
			return head, err
		}
		if h.Kind == logevent.Format {
			head.Format, _ = logevent.Parse(bytes.Clone(raw))
		}
	}
	head.Checksumming, head.GTIDs, head.End = frames.checksumming, frames.gtids(), r.Offset()
	return head, nil
}

// GTIDsAt returns those of the whole transactions before an offset, in the form of Generation.GTIDs.
func (s *Store) GTIDsAt(g *Generation, f File, offset uint64) (string, error) {
	r := s.Read(g, f)
	defer r.Close()
	var frames framing
	for frames.stage < betweenTransactions || r.Offset() < offset {
		if _, _, err := r.nextInto(&frames); err != nil {
			return "", err
		}
	}
	if r.Offset() != offset && offset > logevent.FileStart {
		return "", ErrNoEvent
	}
	return frames.gtids(), nil
}

// nextInto shows the next event to a framing. Raw is nil unless that has needed the whole event.
func (r *EventReader) nextInto(frames *framing) (h logevent.Header, raw []byte, err error) {
	if h, err = r.Next(); err == nil && needsBody(h) {
		raw, err = r.Whole()
	}
	if err != nil {
		return h, nil, err
	}
	return h, raw, frames.follow(h, raw)
}
