package store

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/support/invariant"
	"github.com/replicatord/replicatord/pkg/position"
)

// Appender takes a source's events in the order of its files. Its methods are for one goroutine. Another commits whatever whole
// transactions have arrived since the last commit, so that a backlog is received while it is synced, and no timer adds to the lag.
//
// After an error, close it and make another. That goes on from the View.
type Appender struct {
	store *Store
	// origin is set until a new generation has its first file.
	origin *Origin
	// next is the file whose head is arriving. It is nil if events go to the open file.
	next *nextFile
	due  chan struct{}
	done chan struct{}

	// committing is held through a commit, and through a change of files. It is taken before mu.
	committing sync.Mutex
	mu         sync.Mutex
	open       *fileWriter
	frames     framing
	// boundary is the end of the last whole transaction, and lastEvent the offset of the event before that.
	boundary  commitRecord
	lastEvent uint64
	err       error
}

// nextFile stays in memory until its head is whole. So every file in the store can tell which GTIDs came before it.
type nextFile struct {
	name      string
	content   []byte
	frames    framing
	lastEvent uint64
}

// Continue appends to the current generation.
func (s *Store) Continue() (*Appender, error) {
	v := s.View()
	g := v.Current()
	a := &Appender{store: s, boundary: commitRecord{Size: g.Open.Size, Sum: g.Open.Sum}, lastEvent: v.LastEvent}
	if g.Open.Size == 0 {
		return a.start(), nil
	}
	head, err := s.FileHeader(g, *g.Open)
	if err != nil {
		return nil, err
	}
	if a.open, err = openWriter(s.disk, g.PathOf(*g.Open), *g.Open, s.makeRoom); err != nil {
		return nil, explain(err)
	}
	a.frames, s.unsound = framingAt(g, head.Checksumming, v.LastCommit), 0
	return a.start(), nil
}

// BeginGeneration appends to a new generation. The current one ends once the new one has a file.
func (s *Store) BeginGeneration(o Origin) *Appender { return (&Appender{store: s, origin: &o}).start() }

func (a *Appender) start() *Appender {
	a.due, a.done = make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(a.done)
		for range a.due {
			_ = a.Commit() // The next call of the Appender returns the error.
		}
	}()
	return a
}

// Close commits the whole transactions that are waiting.
func (a *Appender) Close() error {
	close(a.due)
	<-a.done
	err := a.Commit()
	if a.open != nil {
		a.open.close()
	}
	return err
}

// BeginFile says that the next events are those of another file, from its start.
func (a *Appender) BeginFile(name string) error {
	if name == "" || strings.ContainsAny(name, "/\x00") || name[len(name)-1] < '0' || name[len(name)-1] > '9' {
		return fault.New(fault.BinlogUnreadable, fmt.Sprintf("the source names a binlog file %.100q", name), "check that the address is a MySQL or MariaDB server")
	}
	a.next = &nextFile{name: name, content: []byte(logevent.Magic)}
	return nil
}

// HasFile reports whether the store's open file is the one that the events go to.
func (a *Appender) HasFile() bool { return a.next == nil && a.open != nil }

// Append takes a whole event.
func (a *Appender) Append(raw []byte) error {
	if a.next != nil {
		return a.appendToHead(raw)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.err != nil {
		return a.err
	}
	start := a.open.size
	if err := checkEvent(&a.frames, raw, start); err != nil {
		return errUnreadableEvent(a.store.View().Current().Open.Name, start, err)
	}
	// The framing is ahead of the boundary until the end of this call, so nothing may be committed after a failure.
	if a.err = explain(a.open.append(raw)); a.err != nil {
		return a.err
	}
	a.store.Counters.ReceivedBytes.Add(uint64(len(raw)))
	if a.frames.atBoundary() {
		a.boundary, a.lastEvent = commitRecord{Size: a.open.size, Sum: a.open.sum}, start
		select {
		case a.due <- struct{}{}:
		default:
		}
	}
	return nil
}

// checkEvent shows an event to a framing, unless it is damaged or does not belong at this offset.
func checkEvent(frames *framing, raw []byte, offset uint64) error {
	e, ok := logevent.Parse(raw)
	if !ok || !e.FitsAt(offset) {
		return errMalformed
	}
	checksumming := frames.checksumming
	if e.Kind == logevent.Format {
		checksumming, _ = e.Checksumming()
	}
	if checksumming {
		if _, sound := checksumming.Sum(raw); !sound {
			return errors.New("an event fails its checksum")
		}
	}
	return frames.follow(e.Header, raw)
}

func errUnreadableEvent(file string, offset uint64, cause error) error {
	return fault.New(fault.BinlogUnreadable, fmt.Sprintf("the source's binlog at %s:%d cannot be kept: %v", file, offset, cause),
		"the relay asks again by itself; if this lasts, check that file with mysqlbinlog --verify-binlog-checksum, and purge it or use a replica as the source")
}

// Commit syncs and shows the whole transactions that have been appended.
func (a *Appender) Commit() error {
	a.committing.Lock()
	defer a.committing.Unlock()
	v := a.store.View()
	a.mu.Lock()
	if a.err != nil || a.open == nil || a.boundary.Size == v.Current().Open.Size {
		defer a.mu.Unlock()
		return a.err
	}
	record, lastEvent, lastCommit, gtids := a.boundary, a.lastEvent, a.frames.lastCommit, a.frames.gtids()
	err := a.open.flush()
	a.mu.Unlock()

	began := time.Now()
	record.Number, record.Received = v.commits+1, began.UnixMicro()
	if err == nil {
		err = a.open.commit(record)
	}
	if err != nil {
		return a.fail(err)
	}
	a.store.Counters.Syncs.Add(1)
	a.store.Counters.SyncMicroseconds.Add(uint64(time.Since(began).Microseconds()))

	a.store.changing.Lock()
	defer a.store.changing.Unlock()
	v = a.store.draft()
	g := v.Current()
	invariant.Assert(record.Size > g.Open.Size, "store 1: the open file only grows, by whole transactions")
	g.Open, g.GTIDs = new(record.applyTo(*g.Open)), gtids
	v.LastEvent, v.LastCommit, v.commits = lastEvent, lastCommit, record.Number
	a.store.publish(v)
	return nil
}

// fail ends the Appender for good. A sync that has failed may have dropped the pages, and another would report success.
func (a *Appender) fail(err error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.err = explain(err)
	return a.err
}

func (a *Appender) appendToHead(raw []byte) error {
	n := a.next
	n.lastEvent = uint64(len(n.content))
	if err := checkEvent(&n.frames, raw, n.lastEvent); err != nil {
		return errUnreadableEvent(n.name, n.lastEvent, err)
	}
	a.store.Counters.ReceivedBytes.Add(uint64(len(raw)))
	n.content = append(n.content, raw...)
	if !n.frames.atBoundary() {
		return nil
	}
	if err := a.Commit(); err != nil {
		return err
	}
	a.committing.Lock()
	defer a.committing.Unlock()
	if err := a.changeFile(); err != nil {
		return a.fail(err)
	}
	return nil
}

// changeFile closes the open file, and opens the next. Writing the index is the step that makes both count.
func (a *Appender) changeFile() error {
	s, n := a.store, a.next
	closed, err := a.finishOpenFile()
	if err != nil {
		return err
	}
	v := s.View()
	g := &Generation{Number: len(v.Generations)}
	if a.origin != nil {
		g.Number++
	} else if v.Current().HasHad(n.name) && (n.name != closed.Name || closed.Size > 0) {
		return fault.New(fault.SourceChanged, "the source has begun a second file named "+n.name, "give the relay an empty --dir")
	}
	opened := File{Serial: closed.Serial + 1, Name: n.name, Created: n.frames.created}
	if closed.Size == 0 && v.Current() != nil { // It was damaged from its start, and the new file takes its place.
		opened.Serial = closed.Serial
	}
	w, record, err := s.createFile(g, opened, n.content, closed.Size)
	if err != nil {
		return err
	}
	a.mu.Lock()
	a.open, a.frames, a.boundary, a.lastEvent, a.next = w, n.frames, record, n.lastEvent, nil
	a.mu.Unlock()

	s.changing.Lock()
	defer s.changing.Unlock()
	v = s.draft()
	var reached *position.Position
	if last := v.Current(); last != nil {
		reached = new(last.Furthest())
		last.Open = nil
		if closed.Size > 0 {
			last.Closed = append(slices.Clip(last.Closed), closed)
		}
	}
	if a.origin != nil {
		v.Generations = append(v.Generations, Generation{Number: g.Number, Origin: *a.origin, FirstName: n.name, Overtaking: reached})
	}
	g = v.Current()
	g.Open, g.LastName, g.GTIDs = new(record.applyTo(opened)), n.name, n.frames.gtids()
	g.BeforeOpen = g.GTIDs
	v.LastEvent, v.commits = n.lastEvent, record.Number
	v.countClosed()
	if err := s.saveIndex(v); err != nil {
		return err
	}
	a.origin, s.unsound = nil, 0
	s.publish(v)
	return nil
}

// finishOpenFile returns the open file as it is to be closed, which is zero if there is none. It keeps a Rotate, and drops a
// transaction that a crash of the source has left unfinished.
func (a *Appender) finishOpenFile() (_ File, err error) {
	g := a.store.View().Current()
	if g == nil {
		return File{}, nil
	}
	w := a.open
	if w == nil && a.store.unsound == g.Open.Serial { // mysqlbinlog may still read something from the rest.
		return *g.Open, nil
	}
	if w == nil {
		if w, err = openWriter(a.store.disk, g.PathOf(*g.Open), *g.Open, a.store.makeRoom); err != nil {
			return File{}, err
		}
	}
	defer w.close()
	a.mu.Lock()
	a.open = nil
	a.mu.Unlock()
	closed := *g.Open
	closed.Received = time.Now()
	if a.frames.stage == rotated {
		closed.Size, closed.Sum = w.size, w.sum
	}
	return closed, w.finish(closed.Size)
}

// createFile writes and syncs a file's head. ClosedSize is that of the file before it, which the View does not yet count as closed.
func (s *Store) createFile(g *Generation, f File, head []byte, closedSize uint64) (*fileWriter, commitRecord, error) {
	if err := s.disk.MakeDirectory(g.directory()); err != nil {
		return nil, commitRecord{}, err
	}
	w, err := openWriter(s.disk, g.PathOf(f), f, func(_, growth uint64) error { return s.makeRoom(closedSize, growth) })
	if err != nil {
		return nil, commitRecord{}, err
	}
	err = w.append(head)
	record := commitRecord{Number: 1, Size: w.size, Sum: w.sum, Received: time.Now().UnixMicro()}
	if err == nil {
		err = w.commitAll(record)
	}
	if err == nil {
		err = errors.Join(s.disk.SyncDirectory(g.directory()), s.disk.SyncDirectory("."))
	}
	if err != nil {
		w.close()
		return nil, record, err
	}
	w.makeRoom = s.makeRoom
	return w, record, nil
}
