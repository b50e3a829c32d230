package binlog

import (
	"context"
	"errors"
	"slices"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Continues fails unless the source has the history that led to a position. Located
// reports whether the position was found at its file and offset, which allows Config.Seek.
//
// A server numbers its GTIDs anew after a reset, or after a crash that lost the
// end of its binlog. So on the server that the position came from, the file must
// hold what it held.
func Continues(ctx context.Context, s *source.Source, p position.Position) (located bool, err error) {
	if err := s.Continues(ctx, p); err != nil || p.Mode == position.File || p.Server != s.Info.Identity {
		return false, err
	}
	files, err := s.Files(ctx)
	for err == nil {
		located, refusal := continuesIn(ctx, s, p, files)
		if refusal == nil || fault.IsTransient(refusal) {
			return located, refusal
		}
		// A file that is purged after it was listed looks like one that was replaced, so a refusal counts only if none has been.
		oldest := files[0].Name
		if files, err = s.Files(ctx); err == nil && files[0].Name == oldest {
			return false, refusal
		}
	}
	return false, err
}

// continuesIn is Continues for a position of this server, which has listed these files.
func continuesIn(ctx context.Context, s *source.Source, p position.Position, files []source.File) (located bool, err error) {
	if !slices.ContainsFunc(files, func(f source.File) bool { return f.Name == p.File }) {
		if !source.NamedAlike(p.File, files[0].Name) {
			return false, nil
		}
		if purged, err := s.Purged(ctx, files[0]); err != nil || purged.Passed(p) && purged.Covers(p) {
			return false, err // the GTIDs tell whether the purge matters
		}
	} else if err = findInFile(ctx, s, p); !fault.Is(err, fault.BinlogUnavailable) && !fault.Is(err, fault.BinlogUnreadable) {
		located = p.Fingerprint.Start != 0
		if !located && err == nil && s.Mode() == position.GTID && p.File != files[len(files)-1].Name {
			err = s.CheckNextHasGTID(ctx, p)
		}
		return located, err
	}
	return false, Replaced(p)
}

// findInFile has a reader check a position's fingerprint.
func findInFile(ctx context.Context, s *source.Source, p position.Position) error {
	stream, err := openAt(ctx, s, p)
	if err != nil {
		return err
	}
	defer stream.Close()
	for err == nil {
		_, err = stream.Next()
	}
	if errors.Is(err, ErrUntil) {
		return nil
	}
	return err
}

// Probe proves that the account may read the binlog. It returns the position with its file's creation time.
func Probe(ctx context.Context, s *source.Source, at position.Position) (position.Position, error) {
	if s.SnapshotOnly {
		return at, nil
	}
	stream, err := openAt(ctx, s, position.Position{Server: at.Server, File: at.File, Offset: at.Offset})
	if err != nil {
		return at, source.Denied(ctx, s.Conn, err, "REPLICATION SLAVE", "")
	}
	defer stream.Close()
	at.Fingerprint.Created = stream.Start().Fingerprint.Created
	return at, nil
}

// openAt opens a reader that ends where it begins. It goes by file and offset, which can name any point.
func openAt(ctx context.Context, s *source.Source, p position.Position) (*Reader, error) {
	p.Mode, p.GTIDs = position.File, ""
	noTables := func(schema.Name) (*schema.Table, error) { return nil, nil }
	return Connect(ctx, Config{Source: s.Endpoint, From: p, Until: &p, Table: noTables, BatchBytes: 1 << 10})
}
