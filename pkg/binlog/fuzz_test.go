package binlog

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/support/fuzzing"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// layouts holds a value of each column type as a server logs it.
var layouts = []struct {
	wireType              byte
	metadata, value, cell string
}{
	{3, "", "\xff\xff\xff\xff", "-1"}, {9, "", "\x00\x00\x80", "-8388608"}, {4, "\x04", "\x00\x00\xc0\x3f", "1.5"},
	{5, "\x08", "\x00\x00\x00\x00\x00\x00\xf8\x3f", "1.5"}, {246, "\x02\x01", "\x81\x05", "1.5"}, {16, "\x01\x01", "\x01\x02", "258"},
	{13, "", "\x00", "0000"}, {10, "", "\x21\xa0\x0f", "2000-01-01"}, {19, "\x02", "\x80\x10\x83\x05", "01:02:03.05"},
	{17, "\x00", "\x00\x00\x00\x01", "1970-01-01 00:00:01"}, {18, "\x00", "\x80\x00\x00\x00\x00", "0000-00-00 00:00:00"},
	{11, "", "\xdb\x27\x00", "01:02:03"}, {15, "\x09\x00", "\x02ab", "ab"}, {254, "\xf7\x01", "\x02", "2"}, {254, "\xf8\x02", "\x01\x01", "257"},
	{252, "\x02", "\x01\x00x", "x"}, {141, "\x09\x00", "\x03\x00ab", "ab"}, {245, "\x04", "\x02\x00\x00\x00\x04\x01", "true"},
}

// mirror makes up the definition that fits a logged layout.
func mirror(types, metadata []byte) *schema.Table {
	t, in := &schema.Table{}, logevent.Fields{Rest: metadata}
	for _, wireType := range types {
		c := readColumn(wireType, &in)
		base := map[uint64]string{1: "tinyint", 2: "smallint", 3: "mediumint", 4: "int", 8: "bigint"}[c.fixed]
		if c.kind == schema.Bytes && c.size >= 0 {
			base = "varbinary"
		}
		t.Columns = append(t.Columns, schema.Column{Kind: c.kind, Base: base, Size: c.size, Scale: int(max(c.scale, 0))})
	}
	return t
}

// sizeOffset is where a header has its event's size.
const sizeOffset = 9

func framed(kind logevent.Kind, body []byte) []byte {
	return logevent.Checksumming(false).Build(logevent.Header{Kind: kind}, body)
}

func queryOf(sql string) []byte { return framed(logevent.Query, append(make([]byte, 14), sql...)) }

// transactionOf is the events after a GTID that write these rows.
func transactionOf(types, metadata []byte, kind logevent.Kind, rows []byte) [][]byte {
	id := "\x01\x00\x00\x00\x00\x00\x00\x00"
	tableMap := slices.Concat([]byte(id+"\x01d\x00\x01t\x00"), []byte{byte(len(types))}, types, []byte{byte(len(metadata))}, metadata)
	form, head := formOf(kind), []byte(id)
	if form.extra {
		head = append(head, 2, 0)
	}
	all := bytes.Repeat([]byte{0xff}, (len(types)+7)/8)
	if head = slices.Concat(head, []byte{byte(len(types))}, all); form.before && form.after {
		head = append(head, all...)
	}
	return [][]byte{queryOf("BEGIN"), framed(logevent.TableMap, tableMap), framed(kind, append(head, rows...)), framed(logevent.XID, nil)}
}

var gtidOf = framed(logevent.MySQLGTID, make([]byte, 49))

// decodeAll returns the cells of all new rows.
func decodeAll(t *testing.T, table *schema.Table, mariaDB bool, events [][]byte) (cells []string, err error) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r := newBatchBuffer(ctx, 1<<10)
	config := Config{From: position.Position{Mode: position.GTID}, BatchBytes: 1 << 10, Table: func(schema.Name) (*schema.Table, error) { return table, nil }}
	d := newDecoder(config, server.Info{MariaDB: mariaDB, Version: 80402}, r)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for p := range r.ready {
			for _, c := range p.Changes {
				for _, cell := range c.After.Cells(nil) {
					cells = append(cells, string(cell))
				}
			}
			r.release(p, 0)
		}
	}()
	source := &dump{}
	for _, raw := range events {
		source.packet = nil
		for piece := range slices.Chunk(append([]byte{0}, raw...), 32) {
			_, _ = source.Write(piece)
		}
		if err = d.event(source.packet[1:]); err != nil {
			break
		}
	}
	d.close()
	<-done
	return cells, err
}

func everyLayout() (types, metadata, row []byte, cells []string) {
	row = make([]byte, (len(layouts)+7)/8)
	for _, l := range layouts {
		types, metadata, row, cells = append(types, l.wireType), append(metadata, l.metadata...), append(row, l.value...), append(cells, l.cell)
	}
	return types, metadata, row, cells
}

func TestEveryLayout(t *testing.T) {
	types, metadata, row, want := everyLayout()
	got, err := decodeAll(t, mirror(types, metadata), false, append([][]byte{gtidOf}, transactionOf(types, metadata, logevent.WriteRowsV2, row)...))
	if !slices.Equal(got, want) || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

// FuzzRows gives the row decoder a definition for any layout.
func FuzzRows(f *testing.F) {
	for _, l := range layouts {
		f.Add([]byte{l.wireType}, []byte(l.metadata), byte(logevent.WriteRowsV1), []byte("\x00"+l.value))
	}
	types, metadata, row, _ := everyLayout()
	f.Add(types, metadata, byte(logevent.UpdateRowsV2), slices.Concat(row, row))
	f.Add([]byte{245}, []byte{1}, byte(logevent.PartialUpdateRows), []byte("\x00\x02\x04\x01"+"\x01\x01\x00\x06\x00\x01$\x02\x04\x02"))
	f.Add([]byte{}, []byte{}, byte(logevent.WriteRowsV1), []byte{0})
	f.Add([]byte{3}, []byte{}, byte(logevent.CompressedWriteRowsV1), []byte("\x89\x05\x01\x05\x00\xfa\xff\x00abcd"))
	f.Fuzz(func(t *testing.T, types, metadata []byte, kind byte, rows []byte) {
		defer fuzzing.Bounded(t, len(types)+len(metadata)+len(rows))()
		_, _ = decodeAll(t, mirror(types, metadata), false, append([][]byte{gtidOf}, transactionOf(types, metadata, logevent.Kind(kind), rows)...))
	})
}

const separator = "\xfe\xed\xfa\xce"

// FuzzEvents takes events with a separator between them. It corrects their sizes, unless the flags are odd, so that
// most inputs get past the header.
func FuzzEvents(f *testing.F) {
	types, metadata, row, _ := everyLayout()
	rows := transactionOf(types, metadata, logevent.WriteRowsV2, row)
	packer, err := zstd.NewWriter(nil)
	if err != nil {
		f.Fatal(err)
	}
	maria := framed(logevent.MariaDBGTID, []byte("\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x40\x01\x00\x00\x00\x01\x00x"))
	huge := framed(logevent.XID, make([]byte, 200))
	copy(huge[sizeOffset:], "\x00\x00\x00\x3f\x00\x00\x00\x00\x01")
	for _, events := range [][][]byte{
		slices.Concat([][]byte{framed(logevent.Rotate, []byte("\x04\x00\x00\x00\x00\x00\x00\x00b.1")), framed(logevent.Format, make([]byte, 9)), gtidOf}, rows),
		{gtidOf, framed(logevent.Payload, packer.EncodeAll(slices.Concat(rows...), []byte{2, 1, 0, 0})), framed(logevent.Heartbeat, []byte("b.1"))},
		{gtidOf, framed(logevent.Payload, slices.Concat([]byte{0}, slices.Concat(rows...)))},
		{maria, rows[1], rows[2], queryOf("XA END X'78',X'',1"), framed(logevent.XAPrepare, []byte{0})},
		{gtidOf, rows[0], queryOf("SAVEPOINT a"), rows[1], rows[2], queryOf("ROLLBACK TO a"), queryOf("ROLLBACK")},
		{framed(logevent.TaggedGTID, []byte("\x02\x20\x00\x04\x04\x06\x02a\x0c\x02")), queryOf("ALTER TABLE t ADD x INT")},
		{gtidOf, framed(logevent.Query, []byte("\x00\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x0d\x00\x00\x00\x00\x00\x04\x05\x02+1\x0c\x01d\x00d\x00DROP TABLE t"))},
		{huge},
	} {
		f.Add(bytes.Join(events, []byte(separator)), bytes.Equal(events[0], maria))
	}
	table := mirror(types, metadata)
	f.Fuzz(func(t *testing.T, stream []byte, mariaDB bool) {
		events := bytes.Split(bytes.Clone(stream), []byte(separator))
		for _, raw := range events {
			if len(raw) >= logevent.HeaderSize && raw[17]&1 == 0 {
				binary.LittleEndian.PutUint32(raw[sizeOffset:], uint32(len(raw)))
			}
		}
		// A zstd frame states its window, and may have up to maxWindow.
		size := len(stream) + bytes.Count(stream, []byte("\x28\xb5\x2f\xfd"))*maxWindow>>12
		defer fuzzing.Bounded(t, size)()
		_, _ = decodeAll(t, table, mariaDB, events)
	})
}
