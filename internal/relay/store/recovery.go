package store

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"go.uber.org/zap"
)

// recover publishes the open file as far as it is sound. It changes no file: if the rest is damaged and the source is gone, that
// rest may be all that a person has. It is cut off only when the source can replace it.
func (s *Store) recover() error {
	g := s.View().Current()
	commits, err := s.syncOpenFile(g)
	if err != nil {
		return err
	}
	v := s.draft()
	v.Current().Open = &File{Serial: g.Open.Serial, Name: g.Open.Name, Created: g.Open.Created, Received: g.Open.Received}
	v.Current().GTIDs = g.BeforeOpen
	borneOut := -1
	for i := 0; i < len(commits) && borneOut < 0; i++ {
		whole, err := s.scan(v, commits[i])
		if err != nil {
			return err
		}
		if whole {
			borneOut = i
		}
	}
	fields := []zap.Field{zap.String("file", g.PathOf(*g.Open)), zap.Uint64("sound_bytes", v.Current().Open.Size)}
	if borneOut != 0 {
		s.unsound = g.Open.Serial
	}
	switch borneOut {
	case 0:
	case 1:
		s.log.Warn("the last commit was cut short by a crash, or is damaged; it is fetched again if the source still has it", fields...)
	default:
		s.Counters.DamagedFiles.Add(1)
		s.log.Error("the last file is damaged; the rest of it is fetched again if the source still has it", fields...)
	}
	s.publish(v)
	return nil
}

func (s *Store) syncOpenFile(g *Generation) (commits []commitRecord, _ error) {
	for _, suffix := range []string{"", sumsSuffix} {
		f, err := s.disk.Open(g.PathOf(*g.Open)+suffix, os.O_RDWR)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		if suffix == sumsSuffix {
			commits = readCommits(f)
		}
		if err := errors.Join(f.Sync(), f.Close()); err != nil {
			return nil, err
		}
	}
	return commits, nil
}

// scan reads the open file up to a commit, and puts the last sound boundary into the View. It reports whether all was sound.
func (s *Store) scan(v *View, commit commitRecord) (whole bool, err error) {
	g := v.Current()
	file := commit.applyTo(*g.Open)
	r := s.Read(g, file)
	defer r.Close()
	var frames framing
	var boundary, lastEvent uint64
	for err == nil {
		start := r.Offset()
		if err = r.checkNext(&frames); err == nil && frames.atBoundary() {
			boundary, lastEvent = r.Offset(), start
			v.LastCommit = frames.lastCommit
		}
	}
	if _, damaged := errors.AsType[*DamageError](err); !damaged && !errors.Is(err, io.EOF) {
		return false, err
	}
	if boundary == 0 {
		return false, nil
	}
	whole = errors.Is(err, io.EOF)
	if file.Sum, err = r.blocks.sumUpTo(file, boundary); err != nil {
		return false, err
	}
	file.Size = boundary
	g.Open, g.GTIDs, v.LastEvent, v.commits = &file, frames.gtids(), lastEvent, commit.Number
	return whole, nil
}

// checkNext is nextInto for an event of which every byte must be sound.
func (r *EventReader) checkNext(frames *framing) error {
	h, err := r.Next()
	var raw []byte
	switch {
	case err != nil:
	case needsBody(h):
		raw, err = r.Whole()
	default:
		err = r.CopyTo(io.Discard)
	}
	if err != nil {
		return err
	}
	return frames.follow(h, raw)
}
