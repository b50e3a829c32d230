package store

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
)

const (
	readersName = "readers"
	// MaxReaders bounds the readers that are remembered. Beyond it, the one that was seen longest ago is forgotten.
	MaxReaders = 1000
	// purgedMemory is how long a reader that stays away is remembered after its position must have been purged.
	purgedMemory = 24 * time.Hour
)

// checkpoint is where a reader will go on.
type checkpoint struct {
	Server string    `json:"server"`
	File   string    `json:"file"`
	Offset uint64    `json:"offset"`
	Seen   time.Time `json:"seen"`
}

type readerList struct {
	mu      sync.Mutex
	byName  map[string]checkpoint
	unsaved bool
}

// loadReaders goes on without a list that is damaged. It only serves warnings, and readers report again.
func (s *Store) loadReaders() {
	if err := loadRecord(s.disk, readersName, &s.readers.byName); err != nil {
		s.log.Warn("the list of readers is damaged, and is begun anew")
		s.readers.byName = nil
	}
	if s.readers.byName == nil {
		s.readers.byName = map[string]checkpoint{}
	}
}

// NoteReader remembers that a reader needs a server's binlog from a file and offset on.
func (s *Store) NoteReader(name, server, file string, offset uint64) {
	l := &s.readers
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byName[name], l.unsaved = checkpoint{Server: server, File: file, Offset: offset, Seen: time.Now()}, true
	if len(l.byName) > MaxReaders {
		delete(l.byName, slices.MinFunc(slices.Collect(maps.Keys(l.byName)), func(a, b string) int { return l.byName[a].Seen.Compare(l.byName[b].Seen) }))
	}
}

// ForgetReader reports whether there was one of that name.
func (s *Store) ForgetReader(name string) bool {
	l := &s.readers
	l.mu.Lock()
	defer l.mu.Unlock()
	_, known := l.byName[name]
	delete(l.byName, name)
	l.unsaved = l.unsaved || known
	return known
}

// SaveReaders writes the list, if it has changed. One goroutine at a time may call it.
func (s *Store) SaveReaders(now time.Time) error {
	for _, r := range s.Readers(now) {
		if r.Purged && now.Sub(r.Seen) > s.Limits.Retention+purgedMemory && s.ForgetReader(r.Name) {
			s.log.Info("forgot a reader that has stayed away", zap.String("reader", r.Name))
		}
	}
	l := &s.readers
	l.mu.Lock()
	byName, unsaved := maps.Clone(l.byName), l.unsaved
	l.unsaved = false
	l.mu.Unlock()
	if !unsaved {
		return nil
	}
	err := saveRecord(s.disk, readersName, &byName)
	if err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.unsaved = true
	}
	return explain(err)
}

// Standing is how close a reader is to losing its position.
type Standing struct {
	Name, File string
	Offset     uint64
	Seen       time.Time
	// Purged is set if the relay does not have the position. The figures below are 0 then.
	Purged bool
	// Behind counts the bytes after the position, and Before those of the older files, which are purged first.
	Behind, Before uint64
	// TimeLeft is how long the retention keeps the position's file.
	TimeLeft time.Duration

	serial uint64
}

// Readers lists those that are remembered, by name.
func (s *Store) Readers(now time.Time) (standings []Standing) {
	s.readers.mu.Lock()
	byName := maps.Clone(s.readers.byName)
	s.readers.mu.Unlock()
	v := s.View()
	for name, c := range byName {
		standing := Standing{Name: name, File: c.File, Offset: c.Offset, Seen: c.Seen, Purged: true}
		if needed, found := v.fileAt(c); found {
			s.measure(v, &standing, needed, now)
		}
		standings = append(standings, standing)
	}
	slices.SortFunc(standings, func(a, b Standing) int { return cmp.Compare(a.Name, b.Name) })
	return standings
}

// fileAt returns the first file that a reader needs. One that is ahead of the relay, or on a server that the relay has yet to
// follow, needs the open file.
func (v *View) fileAt(c checkpoint) (File, bool) {
	if v.Current() == nil {
		return File{}, false
	}
	next := v.Current().Open
	for i := range slices.Backward(v.Generations) {
		switch g := &v.Generations[i]; {
		case g.Server != c.Server:
		case g.HasHad(c.File):
			return g.Named(c.File)
		case precedes(c.File, g.FirstName):
			next = nil
		case next != nil && g.Len() > 0:
			return g.Last(), true
		default:
			return File{}, false
		}
	}
	if next == nil {
		return File{}, false
	}
	return *next, true
}

func (s *Store) measure(v *View, standing *Standing, needed File, now time.Time) {
	standing.Purged, standing.serial, standing.TimeLeft = false, needed.Serial, s.Limits.Retention
	if needed.Serial != v.Current().Open.Serial {
		standing.TimeLeft = max(0, s.Limits.Retention-now.Sub(needed.Received))
	}
	for _, g := range v.Held() {
		for i := range g.Len() {
			switch f := g.At(i); {
			case f.Serial < needed.Serial:
				standing.Before += footprint(f.Size)
			case f.Serial > needed.Serial:
				standing.Behind += f.Size
			case f.Name == standing.File:
				standing.Behind += f.Size - min(f.Size, standing.Offset)
			}
		}
	}
}
