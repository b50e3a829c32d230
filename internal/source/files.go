package source

import (
	"context"
	"strconv"
	"strings"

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
	for _, r := range rows {
		size, _ := strconv.ParseUint(r["File_size"], 10, 64)
		files = append(files, File{Name: r["Log_name"], Size: size})
	}
	return files, err
}

// Headroom is how many bytes of binlog the source may purge before p goes too.
// It is nil if p is in another server's files.
func (s *Source) Headroom(ctx context.Context, p position.Position) (*uint64, error) {
	if p.Server != s.Info.Identity {
		return nil, nil
	}
	files, err := s.Files(ctx)
	var older uint64
	for _, f := range files {
		if f.Name == p.File {
			return new(older + p.Offset), nil
		}
		older += f.Size
	}
	return new(uint64(0)), err
}

// FileStart is the position before a file's first transaction.
func (s *Source) FileStart(ctx context.Context, file string) (p position.Position, err error) {
	p = position.Position{Mode: s.Mode(), Server: s.Info.Identity, File: file, Offset: 4}
	switch p.Mode {
	case position.MariaDBGTID:
		p.GTIDs, err = s.text(ctx, "SELECT BINLOG_GTID_POS("+server.String(file)+", 4)")
	case position.GTID:
		var events []server.Record
		if events, err = s.records(ctx, "SHOW BINLOG EVENTS IN "+server.String(file)+" LIMIT 1, 1"); len(events) > 0 {
			p.GTIDs = strings.ReplaceAll(events[0]["Info"], "\n", "")
		}
	case position.File:
	}
	return p, err
}
