package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/relay/store"
)

// wholeEventSize is the size up to which an event is read and checked whole before any of it is sent. A larger one is sent block
// by block, so damage that is found inside it can only end the connection.
const wholeEventSize = 64 << 10

// stream is the answer to one dump command.
type stream struct {
	*session
	request
	sender logevent.Sender

	// These are of the file that is being sent. Name is the one that the client knows.
	generation *store.Generation
	file       store.File
	name       string
	reader     *store.EventReader

	course course
	// skippedTo is where the last transaction that was looked at begins.
	skippedTo uint64
	// sentAt is about when the client was last sent something, and notedAt when the store was last told of the client.
	sentAt, notedAt time.Time
}

// course says what becomes of the events that are being read.
type course uint8

const (
	sending course = iota
	// skipping is inside a transaction that the client has.
	skipping
	// skipped follows such transactions, until the client has been told where they end.
	skipped
)

// dump returns nil only to a client that does not wait.
func (s *session) dump(ctx context.Context, kind byte, arguments []byte) error {
	scope, err := s.scope()
	if err != nil {
		return err
	}
	t := &stream{session: s}
	if t.request, err = s.parseRequest(kind, arguments, scope.newest().MariaDB()); err != nil {
		return err
	}
	t.sender.Checksumming = logevent.Checksumming(strings.EqualFold(t.checksum.text, "CRC32"))
	t.sender.WideHeartbeats = t.wideHeartbeats
	s.server.Streams.Add(1)
	defer s.server.Streams.Add(-1)
	ctx, stop := s.untilHangUp(ctx)
	defer stop()

	at, err := locate(s.server.Store, scope, t.request)
	for err == nil {
		if err = t.sendFile(ctx, at); err == nil {
			at, err = t.nextFile(ctx)
		}
	}
	if errors.Is(err, io.EOF) {
		s.wire.sendEOF()
		return nil
	}
	if told := forClient(err); told != nil && !scope.pinned { // replicatord tries a position to learn whether it is held.
		s.log.Warn("ended a reader's stream", zap.String("user", s.user), zap.String("cause", told.Message))
	}
	return err
}

// untilHangUp returns a context that ends when the client closes the connection, or sends anything.
func (s *session) untilHangUp(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var reading sync.WaitGroup
	_ = s.wire.socket.SetReadDeadline(time.Time{}) // If the socket is closed, the read says so.
	reading.Go(func() {
		_, _ = s.wire.socket.Read(make([]byte, 1))
		cancel()
	})
	return ctx, func() {
		_ = s.wire.socket.SetReadDeadline(time.Now())
		reading.Wait()
	}
}

// nextFile returns where the stream goes on after a closed file. Only a client that goes by GTIDs can cross to the next generation.
func (t *stream) nextFile(ctx context.Context) (place, error) {
	g, f := t.server.Store.View().Find(t.file.Serial + 1)
	switch {
	case g == nil:
		return place{}, store.ErrPurged
	case g.Number == t.generation.Number:
		return place{generation: g, file: f, offset: logevent.FileStart}, nil
	case t.pinned != 0:
		return place{}, errInterrupted("the generation has ended")
	case t.gtids == nil:
		return place{}, errCannotRead("The files of %s end with %s. After a failover or a gap, the relay can go on only by GTIDs", t.generation.Server, t.name)
	}
	v, err := t.await(ctx, func(v *store.View) bool { return v.Current().Overtaking == nil })
	if err != nil {
		return place{}, err
	}
	return locateGTIDs(t.server.Store, scope{view: v, generations: v.Held()}, g.Number, t.gtids)
}

// sendFile returns nil at the end of a closed file. At the end of the open one it waits, or returns io.EOF.
func (t *stream) sendFile(ctx context.Context, at place) error {
	files := t.server.Store
	t.reader = files.Read(at.generation, at.file)
	defer t.reader.Close()
	if err := t.beginFile(at); err != nil {
		return err
	}
	for closed := at.generation.Open == nil || at.generation.Open.Serial != at.file.Serial; ; {
		if err := t.sendAvailable(ctx); err != nil || closed {
			return err
		}
		v, err := t.await(ctx, func(v *store.View) bool {
			open := v.Current().Open
			return open.Serial != t.file.Serial || open.Size > t.reader.Offset()
		})
		if err == nil {
			err = t.reader.Follow(v)
		}
		if err != nil {
			return err
		}
		closed = v.Current().Open.Serial != at.file.Serial
	}
}

// beginFile sends the file's name and its format description.
func (t *stream) beginFile(at place) error {
	head, err := t.server.Store.FileHeader(at.generation, at.file)
	if err != nil {
		return err
	}
	if bool(head.Checksumming) && !t.checksum.known {
		return errCannotRead("Replica can not handle replication events with the checksum that source is configured to log")
	}
	repeats := t.gtids != nil && (t.generation == nil || t.generation.Number != at.generation.Number) && t.gtids.start(head.GTIDs)
	t.generation, t.file = at.generation, at.file
	t.name = scope{view: t.server.Store.View(), pinned: t.pinned != 0}.nameOf(at.generation, at.file)
	t.course, t.notedAt = sending, time.Time{}
	id, _ := strconv.ParseUint(at.generation.Facts.Variables["server_id"], 10, 32)
	t.sender.ServerID = uint32(id)

	t.sendEvent(t.sender.NewRotate(t.name, at.offset)) // Its checksum is still that of the file before.
	t.sender.Checksumming = head.Checksumming
	switch {
	case at.offset > logevent.FileStart:
		t.sendEvent(head.Format.Repeated(0))
	case repeats && t.pinned == 0:
		t.sendEvent(head.Format.Repeated(head.Format.End))
	default:
		t.sendEvent(logevent.Checksumming(false).Build(head.Format.Header, head.Format.Body))
	}
	t.reader.Seek(at.offset)
	if at.offset == logevent.FileStart {
		t.reader.Seek(logevent.FileStart + uint64(head.Format.Size))
	}
	t.sendStaleness(t.server.stalenessOf(t.generation))
	return nil
}

// sendAvailable sends the file as far as the reader knows it.
func (t *stream) sendAvailable(ctx context.Context) error {
	const eventsPerLook = 256
	for n := 0; ; n++ {
		if n%eventsPerLook == 0 {
			if err := cmp.Or(ctx.Err(), t.keepInTouch()); err != nil {
				return err
			}
		}
		start := t.reader.Offset()
		h, err := t.reader.Next()
		if errors.Is(err, io.EOF) {
			t.tellOfSkipped(start)
			return nil
		}
		if err == nil {
			err = t.pass(h, start)
		}
		if err != nil {
			return err
		}
	}
}

// keepInTouch tells the store how far the client is, and tells a client that has been sent nothing for long that the relay is alive.
func (t *stream) keepInTouch() error {
	now := time.Now()
	if t.pinned == 0 && t.waits && now.Sub(t.notedAt) > time.Second { // replicatord reports what it has committed instead.
		t.notedAt = now
		t.server.Store.NoteReader(fmt.Sprintf("server_id %d", t.serverID), t.generation.Server, t.file.Name, t.reader.Offset())
	}
	if t.course == sending {
		t.sentAt = now
	} else if t.heartbeat > 0 && now.Sub(t.sentAt) > t.heartbeat {
		t.sentAt = now
		t.sendEvent(t.sender.NewHeartbeat(t.name, t.skippedTo))
		return t.wire.flush()
	}
	return t.wire.failure()
}

// pass sends the present event, unless the client has it or does not want it.
func (t *stream) pass(h logevent.Header, start uint64) (err error) {
	var raw []byte
	switch {
	case h.Kind.BeginsTransaction() && t.gtids != nil && h.Size <= wholeEventSize:
		if raw, err = t.reader.Whole(); err != nil {
			return err
		}
		t.skippedTo = start
		begin, _ := logevent.Event{Header: h, Body: t.sender.Body(raw)}.Begin()
		wanted, err := t.gtids.wants(h.Kind, begin.ID)
		if err != nil {
			return err
		}
		t.endSkipping()
		if !wanted {
			t.course = skipping
		}
	case h.Kind == logevent.Rotate, h.Kind == logevent.Stop, h.Kind == logevent.Checkpoint, h.Kind == logevent.Incident && t.generation.MariaDB():
		t.endSkipping() // These lie outside any transaction.
	}
	if t.course == skipping || t.leavesOut(h) {
		return nil
	}
	t.tellOfSkipped(start)
	if h.Size > wholeEventSize {
		return t.sendLarge(h)
	}
	if raw == nil {
		if raw, err = t.reader.Whole(); err != nil {
			return err
		}
	}
	t.sendEvent(raw)
	return nil
}

func (t *stream) leavesOut(h logevent.Header) bool {
	if h.Kind != logevent.Rotate {
		return h.Kind == logevent.Annotate && !t.annotations || t.skipsMarked && h.Flags&logevent.SkipReplicationFlag != 0
	}
	// It names the next file as the source did. The artificial one that follows has the name that the client must use.
	v := t.server.Store.View()
	g, next := v.Find(t.file.Serial + 1)
	return g != nil && scope{view: v, pinned: t.pinned != 0}.isAmbiguous(g, next.Name)
}

func (t *stream) endSkipping() {
	if t.course == skipping {
		t.course = skipped
	}
}

func (t *stream) tellOfSkipped(offset uint64) {
	if t.course == sending {
		return
	}
	t.course = sending
	if event := t.gtids.skipped(t.sender, t.name, offset); event != nil {
		t.sendEvent(event)
	}
}

func (t *stream) sendEvent(raw []byte) {
	t.beginEvent(len(raw))
	_, _ = t.wire.Write(raw)
}

func (t *stream) sendLarge(h logevent.Header) error {
	if err := t.reader.KnownDamage(); err != nil {
		return err
	}
	t.beginEvent(int(h.Size))
	return t.reader.CopyTo(t.wire)
}

var eventMarker = []byte{gomysql.OK_HEADER}

func (t *stream) beginEvent(size int) {
	t.wire.begin(len(eventMarker) + size)
	_, _ = t.wire.Write(eventMarker)
	t.server.SentBytes.Add(uint64(size))
}

func (t *stream) sendStaleness(staleness time.Duration) {
	if t.pinned != 0 {
		t.sendEvent(t.sender.NewStaleness(staleness))
	}
}

// await returns the first View that has more for the client, and sends heartbeats meanwhile. It returns io.EOF if the client does not wait.
func (t *stream) await(ctx context.Context, hasMore func(*store.View) bool) (*store.View, error) {
	var beats <-chan time.Time
	if t.heartbeat > 0 {
		ticker := time.NewTicker(t.heartbeat)
		defer ticker.Stop()
		beats = ticker.C
	}
	// A heartbeat says that there is nothing more, so the staleness that goes with it is taken before the View.
	for staleness, due := time.Duration(0), false; ; {
		v := t.server.Store.View()
		if hasMore(v) {
			return v, nil
		}
		if !t.waits {
			return nil, io.EOF
		}
		if due {
			t.sendStaleness(staleness)
			t.sendEvent(t.sender.NewHeartbeat(t.name, t.reader.Offset()))
		}
		if err := cmp.Or(t.keepInTouch(), t.wire.flush()); err != nil {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-v.Outdated:
			due = false
		case <-beats:
			staleness, due = t.server.Staleness(), true
		}
	}
}
