package source

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/replicatord/replicatord/internal/encoding/gtid"
	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/position"
)

// This file carries a position over a change of MySQL's gtid_mode.
//
// Each change begins a new file. With gtid_mode=ON a server refuses to stream a transaction without a GTID, and with OFF one
// that has a GTID, even to a reader that would skip it. So the events are listed by SHOW BINLOG EVENTS, which works in any mode.

// ErrModeChanged is for a session that began under another gtid_mode. A new session gets past it.
func ErrModeChanged() error {
	return fault.New(fault.ConnectionFailed, "the source's gtid_mode has changed", "replicatord connects again by itself")
}

// PermissiveRemedy is for a binlog that holds transactions which the source's gtid_mode does not let it send.
const PermissiveRemedy = "set the source's gtid_mode to ON_PERMISSIVE or OFF_PERMISSIVE until the pipeline has caught up, or run `replicatord refresh --all --in-place`"

// CheckModeUnchanged fails with ErrModeChanged if the source has got or lost its GTIDs since the session began.
func (s *Source) CheckModeUnchanged(ctx context.Context) error {
	if s.Info.MariaDB {
		return nil
	}
	v, err := server.Variables(ctx, s.Conn.Conn, "gtid_mode")
	if err == nil && (v["gtid_mode"] == "ON") != (s.Mode() == position.GTID) {
		return ErrModeChanged()
	}
	return fault.At("source", err)
}

// WithGTIDs gives a file position its GTID set. The position's file must have been written with gtid_mode=ON.
func (s *Source) WithGTIDs(ctx context.Context, p position.Position) (position.Position, error) {
	before, err := s.gtidsBefore(ctx, p.File)
	if err != nil {
		return p, err
	}
	stop, err := s.walk(ctx, p.File, logevent.FileStart, func(t loggedTransaction) bool {
		if t.offset >= p.Offset || t.anonymous() {
			return false
		}
		before.Add(t.id)
		return true
	})
	if err != nil {
		return p, err
	}
	if stop != nil && stop.anonymous() {
		return p, ErrModeChanged()
	}
	p.Mode, p.GTIDs = position.GTID, before.String()
	return p, nil
}

// WithoutGTIDs returns the file position that is equal to a GTID position of this server. The position's own offset will not do:
// it may lie before transactions that the set holds, or after some that were still committing.
func (s *Source) WithoutGTIDs(ctx context.Context, p position.Position) (position.Position, error) {
	if _, err := s.filesFrom(ctx, p); err != nil {
		return p, err
	}
	before, err := s.gtidsBefore(ctx, p.File)
	if err != nil {
		return p, err
	}
	at, _, err := s.firstUnread(ctx, p, logevent.FileStart, before)
	if read, _ := gtid.ParseSet(p.GTIDs); err == nil && (!read.Contains(before) || !before.Contains(read)) {
		err = fault.New(fault.SourceChanged, fmt.Sprintf("the source no longer has gtid_mode=ON, and no offset of its binlog lies right after %s", p),
			"set gtid_mode=ON until the pipeline has caught up, or run `replicatord refresh --all --in-place`")
	}
	return at, err
}

// CheckNextHasGTID fails if the transaction after a GTID position of this server has none. Asked for a GTID set alone, the server
// starts in the last file that the set allows, and so would pass over whole files of such transactions without an error.
func (s *Source) CheckNextHasGTID(ctx context.Context, p position.Position) error {
	at, anonymous, err := s.firstUnread(ctx, p, p.Offset, &gtid.Set{})
	if anonymous && err == nil {
		err = fault.New(fault.BinlogUnavailable, fmt.Sprintf("the transaction at %s has no GTID, and the source has gtid_mode=ON", at), PermissiveRemedy)
	}
	return err
}

// firstUnread finds the first transaction that a GTID position lacks, or the end of the binlog. It begins at an offset of the
// position's file, and adds the transactions that it passes to a set.
func (s *Source) firstUnread(ctx context.Context, p position.Position, offset uint64, passed *gtid.Set) (at position.Position, anonymous bool, err error) {
	head, err := s.Head(ctx)
	if err != nil {
		return at, false, err
	}
	files, err := s.filesFrom(ctx, p)
	if err != nil {
		return at, false, err
	}
	read, _ := gtid.ParseSet(p.GTIDs)
	for _, file := range files {
		at = position.Position{Mode: position.File, Server: p.Server, File: file.Name}
		stop, err := s.walk(ctx, file.Name, offset, func(t loggedTransaction) bool {
			if t.anonymous() {
				return file.Name == p.File && t.offset < p.Offset
			}
			if !read.Has(t.id) {
				return false
			}
			passed.Add(t.id)
			return true
		})
		switch {
		case err != nil:
			return at, false, err
		case stop != nil:
			at.Offset = stop.offset
			return at, stop.anonymous(), nil
		case file.Name == head.File:
			at.Offset = head.Offset
			return at, false, nil
		}
		offset = logevent.FileStart
	}
	return at, false, errPurged(p)
}

// filesFrom lists a position's file and the later ones.
func (s *Source) filesFrom(ctx context.Context, p position.Position) ([]File, error) {
	files, err := s.Files(ctx)
	if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(files, func(f File) bool { return f.Name == p.File }); at >= 0 {
		return files[at:], nil
	}
	return nil, errPurged(p)
}

func errPurged(p position.Position) error {
	return fault.New(fault.BinlogUnavailable, fmt.Sprintf("cannot read on from %s: the source has purged %s", p, p.File),
		"keep the binlog longer, and run `replicatord refresh --all --in-place`")
}

// gtidsBefore returns what the server had executed when it began a file.
func (s *Source) gtidsBefore(ctx context.Context, file string) (*gtid.Set, error) {
	previous, err := s.previousGTIDs(ctx, file)
	if err != nil {
		return nil, err
	}
	purged, err := s.text(ctx, "SELECT @@global.gtid_purged") // a file does not name what a dump brought
	if err != nil {
		return nil, err
	}
	set, ok := gtid.ParseSet(previous + "," + purged)
	if !ok {
		return nil, fault.New(fault.BinlogUnreadable, fmt.Sprintf("the GTID set at the start of %s is malformed", file), "report this as a bug")
	}
	return set, nil
}

// loggedTransaction is the start of a transaction in a file.
type loggedTransaction struct {
	offset uint64
	id     gtid.ID
}

func (t loggedTransaction) anonymous() bool { return t.id == gtid.ID{} }

// walk shows a file's transactions from an offset on to goOn. It returns the first for which that is false, or nil.
func (s *Source) walk(ctx context.Context, file string, offset uint64, goOn func(loggedTransaction) bool) (stop *loggedTransaction, err error) {
	const offsetColumn, typeColumn, endColumn, infoColumn, longestPage = 1, 2, 4, 5, 4096
	for page := 8; ; page = min(2*page, longestPage) {
		rows, end := 0, offset
		query := fmt.Sprintf("SHOW BINLOG EVENTS IN %s FROM %d LIMIT %d", server.String(file), offset, page)
		err := server.Rows(ctx, s.Conn.Conn, query, infoColumn+1, func(cells []sql.RawBytes) {
			rows++
			end, _ = strconv.ParseUint(string(cells[endColumn]), 10, 64)
			if kind := string(cells[typeColumn]); stop != nil || !strings.HasPrefix(kind, "Gtid") && kind != "Anonymous_Gtid" {
				return
			}
			var t loggedTransaction
			t.offset, _ = strconv.ParseUint(string(cells[offsetColumn]), 10, 64)
			if _, next, _ := strings.Cut(string(cells[infoColumn]), "'"); !strings.HasPrefix(next, "ANONYMOUS") { // SET @@SESSION.GTID_NEXT= '…'
				t.id, _ = gtid.ParseID(strings.TrimSuffix(next, "'"))
			}
			if !goOn(t) {
				stop = &t
			}
		})
		if err != nil || stop != nil || rows < page {
			return stop, fault.At("source", err)
		}
		if end <= offset {
			return nil, fault.New(fault.BinlogUnreadable, fmt.Sprintf("the events of %s cannot be listed past offset %d", file, offset), "run `replicatord refresh --all --in-place`")
		}
		offset = end
	}
}
