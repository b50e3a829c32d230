package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/support/clock"
)

// damageList holds the damage that has been found, by the files' serials. It is not stored: the scrub finds it again.
type damageList struct {
	mu       sync.Mutex
	bySerial map[uint64]DamageError
	found    chan struct{}
}

func (l *damageList) forget(serial uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.bySerial, serial)
}

func (s *Store) damageOf(serial uint64) (DamageError, bool) {
	s.damage.mu.Lock()
	defer s.damage.mu.Unlock()
	damage, found := s.damage.bySerial[serial]
	return damage, found
}

// noteFailure returns the error for a read of a file that has failed.
func (s *Store) noteFailure(serial uint64, err error) error {
	damage, damaged := errors.AsType[*DamageError](err)
	if !damaged {
		return err
	}
	if g, _ := s.View().Find(serial); g == nil {
		return ErrPurged
	}
	l := &s.damage
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bySerial == nil { // Open is still at work, and decides for itself what is damage.
		return damage
	}
	known, wasKnown := l.bySerial[serial]
	damage.Lost = known.Lost
	l.bySerial[serial] = *damage
	if !wasKnown {
		s.Counters.DamagedFiles.Add(1)
		s.log.Error("a file is damaged; it is fetched again if the source still has it", zap.String("file", damage.Path), zap.Uint64("offset", damage.Offset))
		select {
		case l.found <- struct{}{}:
		default:
		}
	}
	return damage
}

// DamageFound receives a value after a file has been found damaged.
func (s *Store) DamageFound() <-chan struct{} { return s.damage.found }

// Damage returns what is known of it, by the files' serials.
func (s *Store) Damage() map[uint64]DamageError {
	s.damage.mu.Lock()
	defer s.damage.mu.Unlock()
	return maps.Clone(s.damage.bySerial)
}

// GiveUp notes that a damaged file cannot be fetched again for now, so that its readers stop asking.
func (s *Store) GiveUp(serial uint64) {
	s.damage.mu.Lock()
	defer s.damage.mu.Unlock()
	if damage, found := s.damage.bySerial[serial]; found && !damage.Lost {
		damage.Lost = true
		s.damage.bySerial[serial] = damage
		s.log.Error("no source that answers has a damaged file; a reader that needs it must use another relay, or be repaired", zap.String("file", damage.Path))
	}
}

// Scrub checks every file, so that damage is found while the source still has the file. That is likeliest for the newest files, so
// they come first. It reads at most so many bytes a second.
func (s *Store) Scrub(ctx context.Context, bytesPerSecond int) error {
	const blocksPerPause = 16
	pause := time.Second * blocksPerPause * blockSize / time.Duration(bytesPerSecond)
	read := 0
	for _, g := range slices.Backward(s.View().Held()) {
		for i := g.Len() - 1; i >= 0; i-- {
			r := s.Read(g, g.At(i))
			var damage, err error
			for ; r.offset < r.file.Size && cmp.Or(damage, err) == nil; read++ {
				if _, damage = r.take(r.file.Size); read%blocksPerPause == 0 {
					err = clock.Sleep(ctx, pause)
				}
			}
			if r.Close(); err != nil {
				return err
			}
		}
	}
	return nil
}

// refetchName is where a file is put together again.
const refetchName = "refetched" + temporarySuffix

// ErrOtherFile says that what was fetched is not the file that the relay had.
var ErrOtherFile = errors.New("the source's file of that name has other content")

// Refetch replaces a damaged file by what next gives, from its magic number on. For the open file there must be no Appender.
// One goroutine at a time may call it.
func (s *Store) Refetch(serial uint64, next func() ([]byte, error)) (err error) {
	v := s.View()
	g, f := v.Find(serial)
	if g == nil {
		return nil
	}
	defer s.dropRefetch()
	w, err := openWriter(s.disk, refetchName, File{}, func(_, growth uint64) error { return s.freeDisk(growth) })
	if err != nil {
		return explain(err)
	}
	defer w.close()
	for w.size < f.Size {
		piece, err := next()
		if err != nil {
			return err
		}
		if err := w.append(piece); err != nil {
			return explain(err)
		}
	}
	if w.size != f.Size || w.sum != f.Sum {
		return ErrOtherFile
	}
	if err := w.commitAll(commitRecord{Number: v.commits, Size: f.Size, Sum: f.Sum, Received: f.Received.UnixMicro()}); err != nil {
		return explain(err)
	}
	return explain(s.putInPlace(g, f))
}

// putInPlace needs no order of its two renames. Wherever the old files are sound, they equal the new ones.
func (s *Store) putInPlace(g *Generation, f File) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	if still, _ := s.View().Find(f.Serial); still == nil {
		return nil
	}
	err := cmp.Or(s.disk.MakeDirectory(g.directory()), s.disk.Rename(refetchName, g.PathOf(f)), s.disk.Rename(refetchName+sumsSuffix, g.PathOf(f)+sumsSuffix),
		s.disk.SyncDirectory(g.directory()))
	if err == nil {
		s.damage.forget(f.Serial)
		s.Counters.RefetchedFiles.Add(1)
		s.log.Info("fetched a damaged file again", zap.String("file", g.PathOf(f)))
	}
	return err
}

func (s *Store) dropRefetch() {
	_, _ = s.disk.Remove(refetchName), s.disk.Remove(refetchName+sumsSuffix) // Mostly they are not there.
}
