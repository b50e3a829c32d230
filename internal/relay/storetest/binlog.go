// Package storetest gives the relay's tests binlog files without a server, and a disk that can lose power.
package storetest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strconv"
	"testing"

	"github.com/replicatord/replicatord/internal/encoding/gtid"
	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/relay/store"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
)

// File is a binlog file that is being written.
type File struct {
	Name   string
	Events [][]byte
	// Boundaries holds the offsets at which its head and its transactions end.
	Boundaries []uint64
	size       uint64
}

// Bytes is the file as it lies on a disk.
func (f *File) Bytes() []byte { return append([]byte(logevent.Magic), bytes.Join(f.Events, nil)...) }

// Binlog is that of a made-up server.
type Binlog struct {
	Origin store.Origin
	Files  []*File
	id     uint32
	// logged is MariaDB's gtid_binlog_state. For MySQL, each server's transactions run from 1 to its number here.
	logged gtid.List
}

// UUID is that of the MySQL server with a server id.
func UUID(id uint32) string { return fmt.Sprintf("%08x-0000-0000-0000-000000000000", id) }

// NewBinlog begins the first file of a MySQL or MariaDB server, after some GTIDs. Those are written as MariaDB's for both.
func NewBinlog(mariaDB bool, id uint32, before string) *Binlog {
	variables := server.Record{"version": "8.4.2", "gtid_mode": "ON", "server_uuid": UUID(id), "server_id": strconv.Itoa(int(id)), "binlog_checksum": "CRC32"}
	b := &Binlog{id: id, Origin: store.Origin{Server: UUID(id), Facts: source.Facts{Variables: variables}}}
	if mariaDB {
		variables["version"], b.Origin.Server = "10.11.9-MariaDB", fmt.Sprint("server_id ", id)
		delete(variables, "server_uuid")
	}
	b.logged, _ = gtid.ParseList(before)
	return b.Rotate()
}

func (b *Binlog) add(kind logevent.Kind, origin uint32, body []byte) {
	f := b.Files[len(b.Files)-1]
	f.size += uint64(logevent.HeaderSize + len(body) + logevent.ChecksumSize)
	f.Events = append(f.Events, logevent.Checksumming(true).Build(logevent.Header{Kind: kind, Time: uint32(len(b.Files)), Server: origin, End: uint32(f.size)}, body))
}

func (b *Binlog) markBoundary() *Binlog {
	f := b.Files[len(b.Files)-1]
	f.Boundaries = append(f.Boundaries, f.size)
	return b
}

func uuidBytes(id uint32) []byte {
	return append(binary.BigEndian.AppendUint32(nil, id), make([]byte, 12)...)
}

// Rotate begins the next file.
func (b *Binlog) Rotate() *Binlog {
	le, name := binary.LittleEndian, fmt.Sprintf("binlog.%06d", len(b.Files)+1)
	if len(b.Files) > 0 {
		b.add(logevent.Rotate, b.id, append(le.AppendUint64(nil, logevent.FileStart), name...))
	}
	b.Files = append(b.Files, &File{Name: name, size: logevent.FileStart})
	b.add(logevent.Format, b.id, append(make([]byte, 90), 1))
	if b.Origin.MariaDB() {
		list := le.AppendUint32(nil, uint32(len(b.logged)))
		for _, g := range b.logged {
			list = le.AppendUint64(le.AppendUint32(le.AppendUint32(list, g.Domain), g.Server), g.Sequence)
		}
		b.add(logevent.GTIDList, b.id, list)
		return b.markBoundary()
	}
	set := le.AppendUint64(nil, uint64(len(b.logged)))
	for _, g := range b.logged {
		set = le.AppendUint64(le.AppendUint64(le.AppendUint64(append(set, uuidBytes(g.Server)...), 1), 1), g.Sequence+1)
	}
	b.add(logevent.PreviousGTIDs, b.id, set)
	return b.markBoundary()
}

// Commit logs a transaction for each of some GTIDs, with rows of a size. For MySQL too they are written as domain-server-number.
func (b *Binlog) Commit(gtids string, size int) *Binlog {
	le := binary.LittleEndian
	list, _ := gtid.ParseList(gtids)
	for _, g := range list {
		if b.logged = b.logged.With(g); b.Origin.MariaDB() {
			b.add(logevent.MariaDBGTID, g.Server, append(le.AppendUint32(le.AppendUint64(nil, g.Sequence), g.Domain), make([]byte, 7)...))
		} else {
			b.add(logevent.MySQLGTID, g.Server, le.AppendUint64(append([]byte{0}, uuidBytes(g.Server)...), g.Sequence))
			b.add(logevent.Query, g.Server, append(make([]byte, 14), "BEGIN"...))
		}
		b.add(logevent.WriteRowsV1, g.Server, bytes.Repeat([]byte{byte(g.Sequence)}, size))
		b.add(logevent.XID, g.Server, make([]byte, 8))
		b.markBoundary()
	}
	return b
}

// Feed appends what a store lacks of the binlog, as the intake would, in a new generation if the store has another server's.
// It calls each after every event.
func (b *Binlog) Feed(s *store.Store, each func(*store.Appender) error) (err error) {
	var a *store.Appender
	var open store.File
	switch g := s.View().Current(); {
	case g == nil || g.Server != b.Origin.Server:
		a = s.BeginGeneration(b.Origin)
	default:
		open = *g.Open
		if a, err = s.Continue(); err != nil {
			return err
		}
	}
	err = b.feed(a, open, each)
	if closing := a.Close(); err == nil {
		return closing
	}
	return err
}

func (b *Binlog) feed(a *store.Appender, open store.File, each func(*store.Appender) error) (err error) {
	for _, f := range b.Files {
		if f.Name > open.Name || f.Name == open.Name && open.Size == 0 {
			err = a.BeginFile(f.Name)
		}
		offset := uint64(logevent.FileStart)
		for _, raw := range f.Events {
			if err == nil && (f.Name > open.Name || f.Name == open.Name && offset >= open.Size) {
				if err = a.Append(raw); err == nil && each != nil {
					err = each(a)
				}
			}
			offset += uint64(len(raw))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Must fails a test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
