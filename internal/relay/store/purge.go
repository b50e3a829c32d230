package store

import (
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"
	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
)

// reserve is what a relay leaves free of its disk.
func (s Space) reserve() uint64 { return min(512<<20, s.Total/10) }

// usable is what may still be written.
func (s Space) usable() uint64 { return s.Free - min(s.Free, s.reserve()) }

// makeRoom purges what it must before the open file grows to a size.
//
// The limits are the operator's choice, and apply even if a reader still needs a file. A full disk may be another program's doing. So it costs
// no file that a reader needs, since the relay may have the only copy of that, and the source still has what comes next.
func (s *Store) makeRoom(size, growth uint64) error {
	limit := s.Limits.MaxSize
	if limit > 0 && footprint(size) > limit {
		return fault.New(fault.RelayFull, fmt.Sprintf("one binlog file alone would exceed --max-size of %s", humanize.IBytes(limit)),
			"raise --max-size to several times the source's max_binlog_size and its largest transaction")
	}
	if total := s.View().closedBytes + footprint(size); limit > 0 && total > limit {
		if err := s.purgeBytes(total - limit); err != nil {
			return err
		}
	}
	return s.freeDisk(growth)
}

// freeDisk purges files that no reader needs, if that lets the disk take so many bytes.
func (s *Store) freeDisk(growth uint64) error {
	space, err := s.disk.Space()
	if err != nil || growth <= space.usable() {
		return explain(err)
	}
	lacking := growth + space.reserve() - space.Free
	if s.bytesBefore(s.firstNeeded()) < lacking {
		return fault.New(fault.RelayFull, fmt.Sprintf("the disk is full but for the %s that the relay leaves free, and purging the files that no reader needs would not be enough",
			humanize.IBytes(space.reserve())), freeSpaceRemedy)
	}
	return s.purgeBytes(lacking)
}

func (s *Store) purgeBytes(excess uint64) error {
	var freed uint64
	return s.purge("for space", func(f File) bool {
		due := freed < excess
		freed += footprint(f.Size)
		return due
	})
}

// bytesBefore is what the closed files before a serial take.
func (s *Store) bytesBefore(serial uint64) (bytes uint64) {
	for _, g := range s.View().Held() {
		for _, f := range g.Closed {
			if f.Serial < serial {
				bytes += footprint(f.Size)
			}
		}
	}
	return bytes
}

func (s *Store) firstNeeded() uint64 {
	first := uint64(math.MaxUint64)
	for _, r := range s.Readers(time.Now()) {
		if !r.Purged {
			first = min(first, r.serial)
		}
	}
	return first
}

// Expire purges the files that have outlasted the retention, or that exceed a limit which has been lowered.
func (s *Store) Expire(now time.Time) error {
	total := s.View().Bytes()
	return s.purge("by the limits", func(f File) bool {
		due := now.Sub(f.Received) > s.Limits.Retention || s.Limits.MaxSize > 0 && total > s.Limits.MaxSize
		total -= footprint(f.Size)
		return due
	})
}

// purge removes the oldest closed files for as long as they are due. It writes the index last, since that needs free space.
func (s *Store) purge(why string, due func(File) bool) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	before, v := s.View(), s.draft()
	var purged []File
	for _, g := range v.Held() {
		for len(g.Closed) > 0 && due(g.Closed[0]) {
			purged = append(purged, g.Closed[0])
			g.dropOldest()
		}
		if g.Len() > 0 {
			break
		}
	}
	if len(purged) == 0 {
		return nil
	}
	v.countClosed()
	s.publish(v)
	for _, f := range purged {
		g, _ := before.Find(f.Serial)
		s.remove(g, f)
		s.log.Info("purged a file "+why, zap.String("file", g.PathOf(f)))
	}
	s.Counters.PurgedFiles.Add(uint64(len(purged)))
	return s.saveIndex(v)
}

func (g *Generation) dropOldest() {
	if g.Closed = g.Closed[1:]; g.Len() == 0 {
		g.Origin = Origin{Server: g.Server}
	}
}

// remove ignores errors. A file that is not there is as good as removed, and one that stays is counted in the disk's free space.
func (s *Store) remove(g *Generation, f File) {
	s.damage.forget(f.Serial)
	_ = s.disk.Remove(g.PathOf(f))
	_ = s.disk.Remove(g.PathOf(f) + sumsSuffix)
	if g.Open == nil && f.Serial == g.Last().Serial {
		_ = s.disk.Remove(g.directory())
	}
}

// Room is how many more bytes the store can take before it must purge for space, or pause.
func (s *Store) Room() (uint64, error) {
	space, err := s.disk.Space()
	room := space.usable()
	if limit := s.Limits.MaxSize; limit > 0 {
		room = min(room, limit-min(limit, s.View().Bytes()))
	}
	return room, explain(err)
}
