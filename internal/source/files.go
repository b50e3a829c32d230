package source

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/position"
)

// File is one file of the binlog.
type File struct {
	Name string
	Size uint64
}

// Files lists the binlog's files, oldest first.
func (s *Source) Files(ctx context.Context) (files []File, err error) {
	rows, err := s.records(ctx, "SHOW BINARY LOGS")
	if err == nil && len(rows) == 0 {
		return nil, s.Info.Service.NoBinlog()
	}
	for _, r := range rows {
		size, _ := strconv.ParseUint(r["File_size"], 10, 64)
		files = append(files, File{Name: r["Log_name"], Size: size})
	}
	return files, err
}

// Headroom is how many bytes of binlog the source may purge before p goes too. Under a limit on the binlog's size, it is
// how many it may write before that. It is nil if p is in another server's files.
func (s *Source) Headroom(ctx context.Context, p position.Position) (*uint64, error) {
	if p.Server != s.Info.Identity {
		return nil, nil
	}
	limit, err := s.SizeLimit(ctx)
	if err != nil {
		return nil, err
	}
	files, err := s.Files(ctx)
	if limit.Bytes > 0 {
		return new(limit.Room(files, p.File)), err
	}
	var older uint64
	for _, f := range files {
		if f.Name == p.File {
			return new(older + p.Offset), nil
		}
		older += f.Size
	}
	return new(uint64(0)), err
}

// Behind is how many bytes of binlog lie after p. It is nil if p is in another server's files.
func (s *Source) Behind(ctx context.Context, p position.Position) (*uint64, error) {
	files, err := s.Files(ctx)
	if p.Server != s.Info.Identity || err != nil {
		return nil, err
	}
	var newer uint64
	for _, f := range slices.Backward(files) {
		if newer += f.Size; f.Name == p.File {
			return new(newer - min(p.Offset, f.Size)), nil
		}
	}
	return &newer, nil
}

// StartOf returns the file position at which a server's file begins.
func StartOf(identity, file string) position.Position {
	return position.Position{Mode: position.File, Server: identity, File: file, Offset: logevent.FileStart}
}

// FileStart is the position before a file's first transaction.
func (s *Source) FileStart(ctx context.Context, file string) (p position.Position, err error) {
	p = position.Position{Mode: s.Mode(), Server: s.Info.Identity, File: file, Offset: logevent.FileStart}
	switch p.Mode {
	case position.MariaDBGTID:
		p.GTIDs, err = s.gtidsAt(ctx, file, logevent.FileStart)
	case position.GTID:
		p.GTIDs, err = s.previousGTIDs(ctx, file)
	case position.File:
	}
	return p, err
}

// gtidsAt returns MariaDB's position at an offset.
func (s *Source) gtidsAt(ctx context.Context, file string, offset uint64) (string, error) {
	return s.text(ctx, "SELECT BINLOG_GTID_POS("+server.String(file)+", "+strconv.FormatUint(offset, 10)+")")
}

// previousGTIDs returns the set with which a MySQL file begins.
func (s *Source) previousGTIDs(ctx context.Context, file string) (string, error) {
	events, err := s.records(ctx, "SHOW BINLOG EVENTS IN "+server.String(file)+" LIMIT 1, 1")
	if len(events) == 0 {
		return "", err
	}
	return strings.ReplaceAll(events[0]["Info"], "\n", ""), nil
}

// Forever is the retention of a source that purges nothing by age.
const Forever = time.Duration(math.MaxInt64)

// Retention is how long the source is sure to keep its binlog; nil if the account cannot tell.
func (s *Source) Retention(ctx context.Context) (*time.Duration, error) {
	if service := s.Info.Service; service == server.RDS || service == server.Aurora {
		hours, err := server.Value[int64](ctx, s.Conn.Conn, "SELECT value FROM mysql.rds_configuration WHERE name='binlog retention hours'")
		if fault.Is(err, fault.GrantMissing) || server.Absent(err) {
			return nil, nil
		}
		return new(time.Duration(hours) * time.Hour), fault.At("source", err)
	}
	v, err := server.Variables(ctx, s.Conn.Conn, "binlog_expire_logs_seconds", "expire_logs_days", "binlog_expire_logs_auto_purge")
	seconds, _ := strconv.ParseFloat(v["binlog_expire_logs_seconds"], 64)
	days, _ := strconv.ParseFloat(v["expire_logs_days"], 64)
	retention := time.Duration(cmp.Or(seconds, days*24*60*60)) * time.Second
	if v["binlog_expire_logs_auto_purge"] == "OFF" || retention == 0 && s.Info.Service != server.Azure { // there, 0 purges at once
		retention = Forever
	}
	return &retention, fault.At("source", err)
}

// NamedAlike reports whether two binlog files differ only in their numbers.
func NamedAlike(a, b string) bool {
	return strings.TrimRight(a, "0123456789") == strings.TrimRight(b, "0123456789")
}

// Keeps reports whether a server or a relay has purged nothing that follows a position. Continues tells whether it has come that far.
func (s *Source) Keeps(ctx context.Context, p position.Position) (bool, error) {
	files, err := s.Files(ctx)
	switch {
	case err != nil:
		return false, err
	case p.Server == s.Info.Identity && slices.ContainsFunc(files, func(f File) bool { return f.Name == p.File }):
		return true, nil
	case p.Mode == position.File || p.Mode != s.Mode():
		return false, nil
	}
	purged, err := s.Purged(ctx, files[0])
	return err == nil && p.Covers(purged), err
}
