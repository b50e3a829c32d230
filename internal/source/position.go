package source

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Mode is the best kind of position that the source has.
func (s *Source) Mode() position.Mode { return ModeOf(s.Info.MariaDB, s.gtidMode) }

// ModeOf is the best kind of position that a server of this flavor and gtid_mode has.
func ModeOf(mariaDB bool, gtidMode string) position.Mode {
	switch {
	case mariaDB:
		return position.MariaDBGTID
	case gtidMode == "ON":
		return position.GTID
	}
	return position.File
}

// Head is the end of the binlog. Whatever a reader can see lies before its file
// position, but so may transactions that are still committing. Its MySQL GTID
// set holds only visible ones.
func (s *Source) Head(ctx context.Context) (position.Position, error) {
	if s.SnapshotOnly {
		return position.Position{}, nil
	}
	p := position.Position{Mode: s.Mode(), Server: s.Info.Identity}
	if p.Mode == position.MariaDBGTID {
		var err error
		if p.GTIDs, err = s.text(ctx, "SELECT @@global.gtid_binlog_pos"); err != nil {
			return p, err
		}
	}
	status, err := s.BinlogStatus(ctx)
	if p.Mode == position.GTID { // The server takes this set before the file position, so the set never lies past that.
		p.GTIDs = strings.ReplaceAll(status["Executed_Gtid_Set"], "\n", "")
	}
	p.File = status["File"]
	p.Offset, _ = strconv.ParseUint(status["Position"], 10, 64)
	return p, err
}

// End is Head, for a caller to which the end of a relay's files will do too.
func (s *Source) End(ctx context.Context) (position.Position, error) { return s.Head(ctx) }

// BinlogStatus is the row of SHOW BINARY LOG STATUS.
func (s *Source) BinlogStatus(ctx context.Context) (server.Record, error) {
	rows, err := s.records(ctx, s.Info.BinlogStatusSQL())
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, s.Info.Service.NoBinlog()
	}
	return rows[0], nil
}

// Visibility says whether a chunk may be read.
type Visibility uint8

// The answers of Visible.
const (
	// NotYet means that a transaction before the position is still committing.
	NotYet Visibility = iota
	// Visible means that a reader sees every transaction before the position.
	Visible
	// AskRows means that some transaction is committing, and the server does not say which.
	AskRows
)

// Visible tells whether readers see all that was logged before p. The binlog
// runs ahead of them: a commit is logged, then waits for the disk and for
// semi-synchronous replicas, and only then shows. A chunk read in between would
// overwrite the replayed row with an older one, for good.
func (s *Source) Visible(ctx context.Context, p position.Position) (Visibility, error) {
	if s.SnapshotOnly {
		return Visible, nil
	}
	const tries, pause = 10, 2 * time.Millisecond
	for try := 1; ; try++ {
		v, err := s.visible(ctx, p)
		if err != nil || v == Visible || try == tries {
			return v, err
		}
		time.Sleep(time.Duration(try) * pause)
	}
}

func (s *Source) visible(ctx context.Context, p position.Position) (Visibility, error) {
	switch {
	case p.Mode == position.GTID:
		head, err := s.Head(ctx)
		if head.Covers(p) {
			return Visible, err
		}
		return NotYet, err
	case s.Info.MariaDB:
		committed, err := s.SnapshotPosition(ctx)
		if committed.Passed(p) {
			return Visible, err
		}
		return NotYet, err
	}
	if committing, err := s.Committing(ctx); err != nil || committing.Count > 0 {
		return AskRows, err
	}
	return Visible, nil
}

// SnapshotPosition is that of the last visible commit, other than an XA COMMIT. Only MariaDB tells it.
func (s *Source) SnapshotPosition(ctx context.Context) (position.Position, error) {
	status, err := server.Show(ctx, s.Conn.Conn, snapshotPositionSQL)
	offset, _ := strconv.ParseUint(status["Binlog_snapshot_position"], 10, 64)
	return position.Position{Mode: position.File, Server: s.Info.Identity, File: status["Binlog_snapshot_file"], Offset: offset}, fault.At("source", err)
}

// gtid_owned puts a thread's id after each GTID.
var ownerSuffix = regexp.MustCompile(`#\d+|\s`)

// withOwned gives p every GTID that is logged, or about to be.
func (s *Source) withOwned(ctx context.Context, p position.Position) (position.Position, error) {
	// Owned first: a GTID moves from there to the executed set.
	owned, err := s.text(ctx, "SELECT @@global.gtid_owned")
	if err != nil {
		return p, err
	}
	head, err := s.Head(ctx)
	p.GTIDs = strings.Trim(head.GTIDs+","+ownerSuffix.ReplaceAllString(owned, ""), ",")
	return p, err
}

// HeadVisible tells whether readers see everything before the file position of an earlier Head.
func (s *Source) HeadVisible(ctx context.Context, head position.Position) (_ Visibility, err error) {
	if head.Mode == position.GTID {
		if head, err = s.withOwned(ctx, head); err != nil {
			return NotYet, err
		}
	}
	return s.Visible(ctx, head)
}

// Freeze keeps writers off a table whose engine has no read views while it calls open, and returns its position.
// It gives up after a second, so that writers never queue behind it for longer.
func (s *Source) Freeze(ctx context.Context, table schema.Name, open func() error) (p position.Position, err error) {
	// If this process stops while it holds the lock, the source ends the session.
	settings := fmt.Sprintf("SET lock_wait_timeout=1, wait_timeout=%d", int(math.Ceil(s.Endpoint.Patience().Seconds())))
	err = fault.At("source", s.Exec(ctx, settings, "LOCK TABLES "+table.SQL()+" READ"))
	if err == nil {
		p, err = s.Head(ctx)
	}
	if err == nil {
		err = open()
	}
	return p, cmp.Or(fault.At("source", s.Exec(ctx, "UNLOCK TABLES", "SET lock_wait_timeout=10, wait_timeout=31536000")), err)
}
