package store

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

const indexName = "index"

// index is the file of that name. It has the open file as it was when the index was written.
type index struct {
	Generations []Generation `json:"generations"`
}

// Limits bound a store.
type Limits struct {
	// Retention is how long a closed file is kept.
	Retention time.Duration
	// MaxSize is in bytes. With 0, only the disk's size is a limit.
	MaxSize uint64
}

// Counters count from the start of the process.
type Counters struct {
	ReceivedBytes, Syncs, SyncMicroseconds atomic.Uint64
	PurgedFiles                            atomic.Uint64
	DamagedFiles, RefetchedFiles           atomic.Uint64
}

// Store may be used by any goroutine. It has at most one Appender at a time.
type Store struct {
	Limits   Limits
	Counters Counters
	disk     Disk
	log      *zap.Logger
	view     atomic.Pointer[View]

	// changing is held while the next View is made, and while the index is written.
	changing sync.Mutex
	damage   damageList
	readers  readerList
	// unsound is the serial of a file of which Open could show only a part, until that file is written again. Only Open and the
	// Appender use it.
	unsound uint64
}

// Open finds out what a crash has left. It reads the index and the open file, and no other.
func Open(disk Disk, limits Limits, log *zap.Logger) (*Store, error) {
	s := &Store{Limits: limits, disk: disk, log: log}
	s.damage.found = make(chan struct{}, 1)
	var stored index
	if err := loadRecord(disk, indexName, &stored); err != nil {
		return nil, explain(err)
	}
	v := &View{Generations: stored.Generations}
	s.forgetMissing(v)
	v.countClosed()
	v.Outdated = make(chan struct{})
	s.view.Store(v)
	s.loadReaders()
	// After a kill, the last rename and the last commit may be visible and not yet synced.
	err := disk.SyncDirectory(".")
	if err == nil && v.Current() != nil {
		s.dropRefetch()
		err = s.recover()
	}
	s.damage.bySerial = map[uint64]DamageError{}
	return s, explain(err)
}

// forgetMissing finishes a purge, which removes the files before it writes the index.
func (s *Store) forgetMissing(v *View) {
	for _, g := range v.Held() {
		for len(g.Closed) > 0 {
			f, err := s.disk.Open(g.PathOf(g.Closed[0]), os.O_RDONLY)
			if err == nil {
				_ = f.Close()
			}
			if !errors.Is(err, fs.ErrNotExist) {
				return
			}
			s.log.Warn("the oldest file is missing, and counts as purged", zap.String("file", g.PathOf(g.Closed[0])))
			s.remove(g, g.Closed[0])
			g.dropOldest()
		}
	}
}

// View returns what the store holds now.
func (s *Store) View() *View { return s.view.Load() }

// draft returns a copy of the View that may be changed, except for the files in it. The caller holds s.changing.
func (s *Store) draft() *View {
	v := *s.View()
	v.Generations = slices.Clone(v.Generations)
	return &v
}

func (s *Store) publish(v *View) {
	if g := v.Current(); g != nil && g.Overtaking != nil && g.hasReached(*g.Overtaking) {
		g.Overtaking = nil
	}
	v.Outdated = make(chan struct{})
	close(s.view.Swap(v).Outdated)
}

func (s *Store) saveIndex(v *View) error {
	return explain(saveRecord(s.disk, indexName, &index{Generations: v.Generations}))
}

func (v *View) countClosed() {
	v.closedBytes = 0
	for _, g := range v.Generations {
		for _, f := range g.Closed {
			v.closedBytes += footprint(f.Size)
		}
	}
}

// NoteCaughtUp says that the current generation has all that its server has, and so has overtaken the earlier ones. Mostly its GTIDs
// show that, but not if the server has deleted one of their domains.
func (s *Store) NoteCaughtUp() {
	s.changing.Lock()
	defer s.changing.Unlock()
	if v := s.draft(); v.Current().Overtaking != nil {
		v.Current().Overtaking = nil
		s.publish(v)
	}
}

// Describe replaces what the current generation knows of its server.
func (s *Store) Describe(o Origin) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	v := s.draft()
	v.Current().Origin = o
	if err := s.saveIndex(v); err != nil {
		return err
	}
	s.publish(v)
	return nil
}
