package main

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"strconv"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/server"
)

// point lies between two transactions of a source whose GTIDs are all its own, and have no gap.
type point struct {
	// file is empty if only the GTIDs are known.
	file   string
	offset uint64
	// origin and number are the GTID before the point.
	origin string
	number uint64
}

func (p point) gtids() string { return fmt.Sprintf("%s:1-%d", p.origin, p.number) }

// after returns the point that follows a transaction, by its GTID alone.
func (p point) after(number uint64) point { return point{origin: p.origin, number: number} }

// endOfBinlog asks a server or a relay.
func endOfBinlog(ctx context.Context, db *sql.DB) (p point, err error) {
	var gtids string
	if err := db.QueryRowContext(ctx, "SHOW BINARY LOG STATUS").Scan(&p.file, &p.offset, new(string), new(string), &gtids); err != nil {
		return p, err
	}
	p.origin, _, _ = strings.Cut(gtids, ":")
	p.number, err = strconv.ParseUint(gtids[strings.LastIndexAny(gtids, ":-")+1:], 10, 64)
	return p, err
}

// rawReader reads the binlog of a server or a relay, and decodes no rows. It does not take DDL.
type rawReader struct {
	*server.Wire
	packet bytes.Buffer
	// files counts those that the stream has begun.
	files int
}

// transaction describes the bytes of one, from its GTID to its commit.
type transaction struct {
	number, size uint64
	largestEvent uint32
	// sum is not the events' own CRC-32. Over events that end with theirs, that would depend only on their sizes.
	sum uint32
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// logIn returns a reader that ends with ctx, or when it is closed.
func logIn(ctx context.Context, url string) (*rawReader, error) {
	endpoint, err := server.ParseURL(url)
	if err != nil {
		return nil, err
	}
	wire, err := server.DialWire(ctx, endpoint)
	if err != nil {
		return nil, err
	}
	if err := wire.Exec("SET @source_binlog_checksum='NONE', @source_heartbeat_period=500000000"); err != nil {
		wire.Close()
		return nil, err
	}
	return &rawReader{Wire: wire}, nil
}

// readFrom logs in and asks for the binlog.
func readFrom(ctx context.Context, url string, from point) (*rawReader, error) {
	r, err := logIn(ctx, url)
	if err != nil {
		return nil, err
	}
	if err := r.request(from); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// request sends COM_BINLOG_DUMP_GTID, whose offset has 64 bits.
func (r *rawReader) request(from point) error {
	parsed, err := gomysql.ParseMysqlGTIDSet(from.gtids())
	if err != nil {
		return err
	}
	le, set := binary.LittleEndian, parsed.Encode()
	command := le.AppendUint32([]byte{gomysql.COM_BINLOG_DUMP_GTID, 0, 0}, 1<<31|rand.Uint32())
	command = append(le.AppendUint32(command, uint32(len(from.file))), from.file...)
	command = le.AppendUint64(command, max(from.offset, logevent.FileStart))
	return r.Command(append(le.AppendUint32(command, uint32(len(set))), set...))
}

// next waits for the whole of the next transaction.
func (r *rawReader) next() (t transaction, _ error) {
	for {
		r.packet.Reset()
		if err := r.ReadPacket(&r.packet); err != nil {
			return t, err
		}
		if err := server.PacketError(r.packet.Bytes()); err != nil {
			return t, err
		}
		raw := r.packet.Bytes()[1:]
		e, ok := logevent.Parse(raw)
		switch {
		case !ok:
			return t, fmt.Errorf("a packet of %d bytes is no event", r.packet.Len())
		case e.Kind == logevent.Format:
			r.files++
		case e.Kind == logevent.MySQLGTID && t.number == 0:
			begin, _ := e.Begin()
			t.number = begin.ID.Number
		}
		if t.number == 0 || e.Kind == logevent.Heartbeat {
			continue
		}
		t.size, t.largestEvent, t.sum = t.size+uint64(len(raw)), max(t.largestEvent, e.Size), crc32.Update(t.sum, castagnoli, raw)
		if e.Kind == logevent.XID || e.Kind == logevent.Query && bytes.HasSuffix(logevent.Checksumming(true).Body(raw), []byte("COMMIT")) {
			return t, nil
		}
	}
}

// expect fails unless just these transactions come next.
func (r *rawReader) expect(transactions ...transaction) error {
	for _, want := range transactions {
		got, err := r.next()
		if err != nil {
			return err
		}
		if got != want {
			return fmt.Errorf("a reader got %+v, and the source has %+v", got, want)
		}
	}
	return nil
}
