package binlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/support/mysqltest"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

const fileName, fileCreated = "binlog.000001", 1000

var (
	numbers = &schema.Table{Name: schema.Name{Database: "d", Table: "t"}, Columns: []schema.Column{{Name: "n", Kind: schema.Integer, Base: "int"}}}
	start   = position.Position{Mode: position.GTID, Server: mysqltest.UUID, File: fileName, Offset: logevent.FileStart}
)

// file builds a binlog file for the table numbers. Transaction n has the GTID n, and commits at second n.
type file struct {
	events       [][]byte
	offset       uint32
	transactions int
}

func newFile(created uint32) *file {
	f := &file{offset: logevent.FileStart, events: [][]byte{framed(logevent.Rotate, []byte("\x04\x00\x00\x00\x00\x00\x00\x00"+fileName))}}
	f.add(framed(logevent.Format, make([]byte, 60)))
	binary.LittleEndian.PutUint32(f.events[1], created)
	return f
}

func (f *file) add(events ...[]byte) *file {
	for _, raw := range events {
		f.offset += uint32(len(raw))
		binary.LittleEndian.PutUint32(raw, uint32(f.transactions))
		binary.LittleEndian.PutUint32(raw[13:], f.offset)
		f.events = append(f.events, raw)
	}
	return f
}

func (f *file) gtid() *file {
	f.transactions++
	origin := append([]byte("\x00\xaa\xaa\xaa\xaa"), make([]byte, 12)...)
	return f.add(framed(logevent.MySQLGTID, binary.LittleEndian.AppendUint64(origin, uint64(f.transactions))))
}

func (f *file) query(sql string) *file { return f.add(queryOf(sql)) }
func (f *file) begin() *file           { return f.gtid().query("BEGIN") }
func (f *file) commit() *file          { return f.add(framed(logevent.XID, nil)) }

// rows adds one rows event with these images.
func (f *file) rows(kind logevent.Kind, images ...int) *file {
	var rows []byte
	for _, n := range images {
		rows = binary.LittleEndian.AppendUint32(append(rows, 0), uint32(n))
	}
	return f.add(transactionOf([]byte{3}, nil, kind, rows)[1:3]...)
}

func (f *file) insert(n int) *file { return f.begin().rows(logevent.WriteRowsV2, n).commit() }

func (f *file) end() position.Position {
	return position.Position{Mode: position.File, Server: mysqltest.UUID, File: fileName, Offset: uint64(f.offset)}
}

// serve starts a source that has this file, and ends each stream after it.
func (f *file) serve(t *testing.T, variables map[string]string) *mysqltest.Server {
	s := &mysqltest.Server{Variables: variables}
	s.Binlog = func(command []byte) [][]byte {
		events := slices.Clone(f.events)
		const byFile = 0x12 // COM_BINLOG_DUMP
		if offset := binary.LittleEndian.Uint32(command[1:]); command[0] == byFile {
			events[0] = bytes.Clone(events[0])
			binary.LittleEndian.PutUint32(events[0][logevent.HeaderSize:], offset)
			for len(events) > 2 && binary.LittleEndian.Uint32(events[2][13:]) <= offset {
				events = slices.Delete(events, 2, 3)
			}
		}
		return append(events, nil)
	}
	s.Answer = func(statement string) *mysqltest.Reply {
		switch {
		case statement == "SHOW BINARY LOG STATUS":
			return mysqltest.Result("File Position Executed_Gtid_Set", []string{fileName, fmt.Sprint(f.offset), fmt.Sprintf("%s:1-%d", mysqltest.UUID, f.transactions)})
		case statement == "SHOW BINARY LOGS":
			return mysqltest.Result("Log_name", []string{fileName})
		case strings.Contains(statement, "gtid_owned"):
			return mysqltest.Value("")
		}
		return nil
	}
	return s.Start(t)
}

func onlyNumbers(schema.Name) (*schema.Table, error) { return numbers, nil }

func (f *file) connect(t *testing.T, config Config) *Reader {
	t.Helper()
	config.Source = f.serve(t, nil).Endpoint
	if config.From.Mode == "" {
		config.From = start
	}
	if config.Table == nil {
		config.Table = onlyNumbers
	}
	if config.BatchBytes == 0 {
		config.BatchBytes = 1 << 20
	}
	r, err := Connect(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

func cells(row change.Row) string { return string(bytes.Join(row.Cells(nil), []byte(","))) }

// describe prints each change as before>after, and then what else the batch holds.
func describe(b *change.Batch) string {
	var words []string
	for _, c := range b.Changes {
		words = append(words, cells(c.Before)+">"+cells(c.After))
	}
	for _, s := range slices.Backward(b.Savepoints) {
		words = slices.Insert(words, s.Before, map[bool]string{false: "savepoint:", true: "rollback:"}[s.Rollback]+s.Name)
	}
	if b.Statement != nil {
		words = append(words, b.Statement.SQL)
	}
	if b.XA != "" {
		words = append(words, fmt.Sprint("prepared:", b.Prepared))
	}
	if b.Open {
		words = append(words, "open")
	}
	return strings.Join(words, " ")
}

// readAll describes the batches that hold more than a position, with "|" between them.
func readAll(r *Reader) (string, error) {
	var batches []string
	for {
		b, err := r.Next()
		if err != nil {
			return strings.Join(batches, " | "), err
		}
		if b.Transactions > 0 || b.Open {
			batches = append(batches, describe(b))
		}
	}
}

var singly = BatchLimit{Transactions: math.MaxInt, MaxPerBatch: 1}

func TestDecoding(t *testing.T) {
	const ended = fault.ConnectionFailed // the source ends the stream after the file
	one := func() *file { return newFile(fileCreated).insert(1) }
	for name, c := range map[string]struct {
		file   *file
		config Config
		want   string
		code   fault.Code
	}{
		"each kind of change":     {one().begin().rows(logevent.UpdateRowsV2, 1, -2).rows(logevent.DeleteRowsV2, -2).commit(), Config{}, ">1 | 1>-2 -2>", ended},
		"a rolled back group":     {one().begin().rows(logevent.WriteRowsV2, 2).query("ROLLBACK").insert(3), Config{}, ">1 |  | >3", ended},
		"an unused savepoint":     {one().begin().query("SAVEPOINT a").rows(logevent.WriteRowsV2, 2).commit(), Config{}, ">1 | >2", ended},
		"a rollback to one":       {one().begin().query("SAVEPOINT a").rows(logevent.WriteRowsV2, 2).query("ROLLBACK TO a").commit(), Config{}, ">1 | savepoint:_a >2 rollback:_a", ended},
		"a spilled group undone":  {newFile(fileCreated).begin().rows(logevent.WriteRowsV2, 2).query("ROLLBACK"), Config{BatchBytes: 100}, "savepoint:start >2 open | rollback:start open | ", ended},
		"a cut-off transaction":   {one().begin().rows(logevent.WriteRowsV2, 2), Config{}, ">1", ended},
		"a write as a statement":  {one().begin().query("UPDATE t SET n=2").commit(), Config{}, ">1", fault.BinlogFormat},
		"a MEMORY table emptied":  {one().gtid().query("DELETE FROM t"), Config{}, ">1 | TRUNCATE TABLE t", ended},
		"one that is let through": {one().begin().query("DELETE FROM t WHERE n").commit(), Config{PassWrites: true}, ">1 | DELETE FROM t WHERE n open | ", ended},
		"a grant":                 {one().gtid().query("GRANT r TO u"), Config{PassWrites: true}, ">1 | GRANT r TO u", ended},
		"one in database mysql":   {one().begin().query("UPDATE mysql.heartbeat SET n=1").commit(), Config{}, ">1 | ", ended},
		"an unknown event":        {one().add(framed(99, nil)).insert(2), Config{}, ">1", fault.BinlogUnreadable},
		"an incident":             {one().add(framed(logevent.Incident, nil)), Config{}, ">1", fault.BinlogIncomplete},
		"rows without a GTID":     {one().rows(logevent.WriteRowsV2, 2), Config{}, ">1", fault.BinlogUnreadable},
		"an anonymous GTID":       {one().add(framed(logevent.AnonymousGTID, make([]byte, 25))), Config{}, ">1", fault.SourceChanged},
		"another column type":     {one().begin().add(transactionOf([]byte{1}, nil, logevent.WriteRowsV2, []byte{0, 2})[1:]...), Config{}, ">1", fault.DefinitionMismatch},
	} {
		t.Run(name, func(t *testing.T) {
			c.config.Limit = singly
			if got, err := readAll(c.file.connect(t, c.config)); got != c.want || !fault.Is(err, c.code) {
				t.Errorf("got %q and %v, want %q and %s", got, err, c.want, c.code)
			}
		})
	}
}

func TestStatementsAndXAHaveTheirOwnBatches(t *testing.T) {
	f := newFile(fileCreated).insert(1).gtid().query("DROP TABLE other").insert(2)
	f.gtid().query("XA START X'78',X'',1").rows(logevent.WriteRowsV2, 3).query("XA END X'78',X'',1").add(framed(logevent.XAPrepare, []byte{0})).insert(4)
	const want = ">1 | DROP TABLE other | >2 | >3 prepared:true | >4"
	if got, _ := readAll(f.connect(t, Config{})); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Where batches end depends on timing, so this checks what must hold for every division.
func TestBatchesEndAtTransactionBoundaries(t *testing.T) {
	const budget = 8 << 10
	random := rand.New(rand.NewPCG(1, 1))
	f, rows := newFile(fileCreated), 0
	rowsAfter, offsetAfter := []int{0}, []uint32{f.offset} // by the number of transactions
	for range 300 {
		f.begin()
		for range 1 + random.IntN(1<<random.IntN(9)) {
			rows++
			f.rows(logevent.WriteRowsV2, rows)
		}
		f.commit()
		rowsAfter, offsetAfter = append(rowsAfter, rows), append(offsetAfter, f.offset)
	}
	r := f.connect(t, Config{BatchBytes: budget, Until: new(f.end())})
	read, transactions, open := 0, 0, 0
	b, err := r.Next()
	for ; err == nil; b, err = r.Next() {
		for _, c := range b.Changes {
			if read++; cells(c.After) != strconv.Itoa(read) {
				t.Fatalf("row %d is %s", read, cells(c.After))
			}
		}
		transactions += b.Transactions
		if b.End.Offset != uint64(offsetAfter[transactions]) || transactions > 1 && b.End.GTIDs != fmt.Sprintf("%s:1-%d", mysqltest.UUID, transactions) {
			t.Fatalf("after %d transactions the position is %+v", transactions, b.End)
		}
		if b.Size() > budget*5/4 {
			t.Fatalf("a batch holds %d bytes", b.Size())
		}
		if b.Open {
			open++
		} else if read != rowsAfter[transactions] {
			t.Fatalf("a batch ends after %d rows, and transaction %d after %d", read, transactions, rowsAfter[transactions])
		}
	}
	if !errors.Is(err, ErrUntil) || read != rows || open == 0 {
		t.Errorf("read %d of %d rows, with %d open batches, and then %v", read, rows, open, err)
	}
}

func TestPeekedBatchesComeInTheirTurn(t *testing.T) {
	f := newFile(fileCreated)
	for row := 1; row <= 400; row++ {
		f.begin()
		f.rows(logevent.WriteRowsV2, row)
		f.commit()
	}
	r := f.connect(t, Config{BatchBytes: 4 << 10, Until: new(f.end())})
	r.SealAt(1 << 10)
	var shown []*change.Batch
	read, mostShown := 0, 0
	b, err := r.Next()
	for ; err == nil; b, err = r.Next() {
		if len(shown) > 0 {
			if b != shown[0] {
				t.Fatal("another batch has come than was shown")
			}
			shown = shown[1:]
		}
		for tries := 0; len(shown) < read%4 && tries < 5; tries++ {
			if next := r.Peek(10 * time.Millisecond); next != nil {
				shown = append(shown, next)
			}
		}
		mostShown = max(mostShown, len(shown))
		for _, c := range b.Changes { // The decoder has gone on meanwhile, and must have left these alone.
			if read++; cells(c.After) != strconv.Itoa(read) {
				t.Fatalf("row %d is %s", read, cells(c.After))
			}
		}
		if want := fmt.Sprintf("%s:1-%d", mysqltest.UUID, read); read > 1 && b.End.GTIDs != want {
			t.Fatalf("after %d transactions the position is %s", read, b.End.GTIDs)
		}
	}
	if !errors.Is(err, ErrUntil) || read != 400 || mostShown != 3 {
		t.Errorf("read %d rows, with up to %d batches shown, and then %v", read, mostShown, err)
	}
}

func TestTheLimitEndsABatchAtItsLastTransaction(t *testing.T) {
	f := newFile(fileCreated)
	for n := range 20 {
		f.insert(n)
	}
	r, total := f.connect(t, Config{Limit: BatchLimit{Transactions: 7, MaxPerBatch: 3}}), 0
	for total < 7 {
		b, err := r.Next()
		if err != nil {
			t.Fatal(err)
		}
		if total += b.Transactions; b.Transactions > 3 || total > 7 {
			t.Fatalf("a batch of %d transactions ends at number %d", b.Transactions, total)
		}
	}
}

func TestEnds(t *testing.T) {
	f := newFile(fileCreated).insert(1).insert(2)
	second := f.end()
	f.insert(3)
	for name, config := range map[string]Config{
		"a position": {Until: &second}, "a GTID set": {UntilGTIDs: mysqltest.UUID + ":1-2"}, "a time": {UntilTime: time.Unix(2, 0)},
	} {
		config.Limit = singly
		r := f.connect(t, config)
		if got, err := readAll(r); got != ">1 | >2" || !errors.Is(err, ErrUntil) {
			t.Errorf("until %s: got %q and %v", name, got, err)
		}
		if !r.Delivered(mysqltest.UUID+":2") || r.Delivered(mysqltest.UUID+":3") {
			t.Errorf("until %s: the delivered set is %s", name, r.gtids)
		}
	}
}

func TestTheDefinitionMayChangeAfterAStatement(t *testing.T) {
	f := newFile(fileCreated).insert(-1).gtid().query("ALTER TABLE d.t MODIFY n INT UNSIGNED").insert(-1)
	definition := numbers
	r := f.connect(t, Config{Table: func(schema.Name) (*schema.Table, error) { return definition, nil }})
	var got []string
	for b, err := r.Next(); err == nil; b, err = r.Next() {
		if b.Statement != nil {
			definition = &schema.Table{Columns: []schema.Column{{Kind: schema.Integer, Base: "int", Unsigned: true}}}
		}
		for _, c := range b.Changes {
			got = append(got, cells(c.After))
		}
	}
	if !slices.Equal(got, []string{"-1", "4294967295"}) {
		t.Errorf("got %q", got)
	}
}

func TestResumingByFile(t *testing.T) {
	from := start
	from.Mode = position.File
	original := newFile(fileCreated).insert(1).insert(2)
	r := original.connect(t, Config{From: from, Limit: singly})
	for from.Fingerprint.Start == 0 {
		b, err := r.Next()
		if err != nil {
			t.Fatal(err)
		}
		from = b.End
	}
	if got, _ := readAll(original.connect(t, Config{From: from})); got != ">2" {
		t.Errorf("after the first transaction come %q", got)
	}
	for name, other := range map[string]*file{
		"a newer file":  newFile(fileCreated + 1).insert(1).insert(2),
		"another event": newFile(fileCreated).begin().rows(logevent.WriteRowsV2, 1).query("COMMIT").insert(2),
	} {
		r, err := Connect(t.Context(), Config{Source: other.serve(t, nil).Endpoint, From: from, Table: onlyNumbers, BatchBytes: 1 << 20})
		if err == nil {
			_, err = readAll(r)
			r.Close()
		}
		if !fault.Is(err, fault.SourceChanged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAGuardSeesChangesThatMayCascade(t *testing.T) {
	f := newFile(fileCreated).insert(1).begin().rows(logevent.UpdateRowsV2, 1, 1).rows(logevent.UpdateRowsV2, 1, 2).rows(logevent.DeleteRowsV2, 2).commit()
	var seen []ParentChange
	refused := errors.New("refused")
	guard := func(c ParentChange) error {
		if seen = append(seen, c); c.Deletes {
			return refused
		}
		return nil
	}
	got, err := readAll(f.connect(t, Config{Guard: func(schema.Name) CascadeGuard { return guard }}))
	if got != ">1" || !errors.Is(err, refused) || fmt.Sprint(seen) != "[{false [false] false} {false [true] false} {true [] false}]" {
		t.Errorf("got %q and %v; the guard saw %v", got, err, seen)
	}
}

func TestHeadAndOpen(t *testing.T) {
	f := newFile(fileCreated).insert(1).insert(2)
	url := f.serve(t, nil).URL
	head, err := Head(t.Context(), url)
	want := f.end()
	want.Mode, want.GTIDs, want.Fingerprint.Created = position.GTID, mysqltest.UUID+":1-2", fileCreated
	if head != want || err != nil {
		t.Fatalf("got %+v and %v, want %+v", head, err, want)
	}
	r, err := Open(t.Context(), Config{URL: url, From: start, Table: onlyNumbers})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	var commits []string
	for b, err := r.Next(); err == nil; b, err = r.Next() {
		for _, c := range b.Changes {
			commits = append(commits, c.Commit.ID)
		}
	}
	if !slices.Equal(commits, []string{mysqltest.UUID + ":1", mysqltest.UUID + ":2"}) {
		t.Errorf("the changes are of %q", commits)
	}

	for name, c := range map[string]struct {
		source *mysqltest.Server
		code   fault.Code
	}{
		"a lossy failover": {newFile(fileCreated).insert(1).serve(t, nil), fault.SourceChanged},
		"a reset binlog":   {newFile(fileCreated+1).insert(1).insert(2).serve(t, nil), fault.SourceChanged},
		"statement format": {f.serve(t, map[string]string{"binlog_format": "MIXED"}), fault.BinlogFormat},
		"minimal images":   {f.serve(t, map[string]string{"binlog_row_image": "MINIMAL"}), fault.BinlogRowImage},
	} {
		if _, err := Open(t.Context(), Config{URL: c.source.URL, From: head, Table: onlyNumbers}); !fault.Is(err, c.code) {
			t.Errorf("%s: got %v, want %s", name, err, c.code)
		}
	}
}

func TestStoppedCleanly(t *testing.T) {
	next := start
	next.File = "binlog.000002"
	for _, stopped := range []bool{false, true} {
		f := newFile(fileCreated).insert(1)
		if stopped {
			f.add(framed(logevent.Stop, nil))
		}
		f.add(framed(logevent.Rotate, []byte("\x04\x00\x00\x00\x00\x00\x00\x00"+next.File)))
		if got, err := StoppedCleanly(t.Context(), f.serve(t, nil).Endpoint, start, next); got != stopped || err != nil {
			t.Errorf("got %t and %v, want %t", got, err, stopped)
		}
	}
}

func TestOffsetsBeyond4GB(t *testing.T) {
	if got := logevent.Widen(1<<32-10, 20); got != 1<<32+20 {
		t.Errorf("an offset that wraps around is %d", got)
	}
	if got := resumeOffset(position.Position{Offset: 1 << 32}); got != logevent.FileStart {
		t.Errorf("reading resumes at %d", got)
	}
}

func TestTimeZoneDependentColumns(t *testing.T) {
	table := &schema.Table{Columns: []schema.Column{
		{Name: "at", Kind: schema.Timestamp}, {Name: "n", Kind: schema.Integer},
		{Name: "day", Generation: schema.Virtual, Expression: "date(`at`)"},
		{Name: "week", Generation: schema.Stored, Expression: "week(`day`)"},
		{Name: "twice", Generation: schema.Stored, Expression: "`n` * 2"},
	}}
	if got := TimeZoneDependentColumns(table); !slices.Equal(got, []int{3}) {
		t.Errorf("got %v", got)
	}
}

func TestOnlySavepointsThatAreRolledBackToAreDelivered(t *testing.T) {
	const count = 20 * fewSavepoints
	for name, c := range map[string]struct {
		batchBytes int
		end        string
		// The savepoint that is rolled back to must be among at most so many.
		needed string
		most   int
	}{
		"none in a large transaction":  {8 << 10, "", "", fewSavepoints + 1},
		"one in a large transaction":   {8 << 10, "ROLLBACK TO S700", "_s700", fewSavepoints + 3},
		"one in a single batch":        {1 << 20, "ROLLBACK TO S700", "_s700", 2},
		"a name that has an accent":    {8 << 10, "ROLLBACK TO `ś700`", "_s700", count + 2},
		"a transaction that is undone": {8 << 10, "ROLLBACK", startSavepoint, fewSavepoints + 2},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFile(fileCreated).insert(1).begin()
			for n := range count {
				f.query(fmt.Sprint("SAVEPOINT s", n)).rows(logevent.WriteRowsV2, n)
			}
			if c.end != "" {
				f.query(c.end)
			}
			if c.end != "ROLLBACK" {
				f.commit()
			}
			got, err := readAll(f.connect(t, Config{BatchBytes: c.batchBytes, Until: new(f.end())}))
			delivered := strings.Count(got, "savepoint:") + strings.Count(got, "rollback:")
			if !errors.Is(err, ErrUntil) || delivered > c.most || c.needed != "" && !strings.Contains(got, "savepoint:"+c.needed+" ") {
				t.Errorf("got %v and %d savepoints, want at most %d with %q", err, delivered, c.most, c.needed)
			}
		})
	}
}
