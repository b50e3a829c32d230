package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/internal/encoding/jsondoc"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/support/mysqltest"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// tableOf returns d.t, with the key id and a column v.
func tableOf(v schema.Kind) *schema.Table {
	return &schema.Table{
		Name: schema.Name{Database: "d", Table: "t"}, Engine: "InnoDB", Key: schema.Index{Name: "PRIMARY", Parts: []schema.Part{{Column: 0}}},
		Columns: []schema.Column{{Name: "id", Kind: schema.Integer}, {Name: "v", Kind: v}},
	}
}

func rowOf(cells ...string) (row change.Row) {
	for _, cell := range cells {
		row = row.Append([]byte(cell))
	}
	return row
}

// numbered starts a source whose table d.t has the keys from 1 to count. It follows a query's bounds and limit.
func numbered(t *testing.T, count int) *mysqltest.Server {
	s := &mysqltest.Server{Tables: []mysqltest.Table{mysqltest.Simple("d", "t", "int")}}
	s.Answer = func(query string) *mysqltest.Reply {
		number := func(before string, absent int) int {
			if found := regexp.MustCompile(before + `(\d+)`).FindStringSubmatch(query); found != nil {
				absent, _ = strconv.Atoi(found[1])
			}
			return absent
		}
		if !strings.Contains(query, "ORDER BY t.") {
			return nil
		}
		r := mysqltest.Result("id v")
		for id := number("`id`>", 0) + number("OFFSET ", 0) + 1; id <= number("`id`<", count); id++ {
			r.Rows = append(r.Rows, []string{strconv.Itoa(id), "0"})
		}
		if r.Rows = r.Rows[:min(len(r.Rows), number("LIMIT ", count))]; strings.Contains(query, "OFFSET") && len(r.Rows) > 0 {
			return mysqltest.Value(r.Rows[0][0])
		}
		return r
	}
	return s.Start(t)
}

func readerOf(t *testing.T, s *mysqltest.Server) *Reader {
	r := NewReader(t.Context(), s.Endpoint, mysqltest.UUID)
	t.Cleanup(r.Close)
	return r
}

func viewOf(t *testing.T, s *mysqltest.Server) *View {
	t.Helper()
	view, err := readerOf(t, s).NewView("")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(view.Close)
	return view
}

// keysOf prints a chunk's first and last key.
func keysOf(chunk *change.Chunk) string {
	if len(chunk.Rows) == 0 {
		return "none"
	}
	first, _ := chunk.Rows[0].Next()
	last, _ := chunk.Rows[len(chunk.Rows)-1].Next()
	return fmt.Sprintf("%s-%s", first, last)
}

func TestChunksCoverATableOnce(t *testing.T) {
	const ample = 1 << 20
	for name, c := range map[string]struct {
		span Range
		want string
	}{
		"by rows":            {Range{Rows: 4, Bytes: ample}, "[1-4 5-8 9-10]"},
		"a full last chunk":  {Range{Rows: 5, Bytes: ample}, "[1-5 6-10 none]"},
		"by bytes":           {Range{Rows: 100, Bytes: 100}, "[1-4 5-8 9-10]"},
		"after a key":        {Range{Rows: 100, Bytes: ample, After: rowOf("7")}, "[8-10]"},
		"waiting for others": {Range{Rows: 4, Bytes: ample, Await: true}, "[1-4 5-8 9-10]"},
	} {
		s := numbered(t, 10)
		r := readerOf(t, s)
		c.span.Table = tableOf(schema.Integer)
		var got []string
		for chunk := (&change.Chunk{}); !chunk.Final; c.span.After = chunk.End {
			if err := r.Read(c.span, chunk); err != nil {
				t.Fatal(err)
			}
			got = append(got, keysOf(chunk))
		}
		if locks := len(s.Received("LOCK IN SHARE MODE")); fmt.Sprint(got) != c.want || (locks > 0) != c.span.Await {
			t.Errorf("%s: got %s with %d locking reads, want %s", name, got, locks, c.want)
		}
		if len(s.Received(`^SET net_write_timeout=30, character_set_results=NULL`)) == 0 {
			t.Errorf("%s: the session converts strings, or has no timeout", name)
		}
	}
}

func TestRead(t *testing.T) {
	url := numbered(t, chunkRows+1).URL
	table, err := Definition(t.Context(), url, schema.Name{Database: "d", Table: "t"})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	err = Read(t.Context(), url, table, nil, func(chunk *change.Chunk) error {
		got = append(got, keysOf(chunk))
		return nil
	})
	if fmt.Sprint(got) != "[1-4096 4097-4097]" || err != nil {
		t.Errorf("got %s and %v", got, err)
	}
	stop := errors.New("stop")
	if err := Read(t.Context(), url, table, nil, func(*change.Chunk) error { return stop }); !errors.Is(err, stop) {
		t.Errorf("the caller's error became %v", err)
	}
	keyless, unpadded := tableOf(schema.Text), tableOf(schema.Text)
	keyless.Key = schema.Index{}
	unpadded.Columns[0] = schema.Column{Kind: schema.Text, Base: "char", Collation: "utf8mb4_nopad_bin"}
	for _, table := range []*schema.Table{keyless, unpadded} {
		if err := Read(t.Context(), url, table, nil, nil); !fault.Is(err, fault.Unsupported) {
			t.Errorf("got %v for %+v", err, table)
		}
	}
}

func TestAReaderRefusesAnotherServer(t *testing.T) {
	r := NewReader(t.Context(), numbered(t, 1).Endpoint, "another")
	if err := r.Read(Range{Table: tableOf(schema.Integer), Rows: 1}, &change.Chunk{}); !fault.Is(err, fault.ConnectionFailed) {
		t.Errorf("got %v", err)
	}
}

func TestAViewReadsATableInOneStatement(t *testing.T) {
	s, table := numbered(t, 10), tableOf(schema.Integer)
	view := viewOf(t, s)
	if err := errors.Join(view.Watch(), view.Begin(table)); err != nil {
		t.Fatal(err)
	}
	var got []string
	for chunk := (&change.Chunk{}); !chunk.Final; {
		if err := view.Read(table, 100, chunk); err != nil {
			t.Fatal(err)
		}
		got = append(got, keysOf(chunk))
	}
	if err := view.End(); fmt.Sprint(got) != "[1-4 5-8 9-10]" || err != nil {
		t.Errorf("got %s and %v", got, err)
	}
	if sent := s.Received(`^START TRANSACTION WITH CONSISTENT|ORDER BY t\.|^ROLLBACK`); len(sent) != 3 {
		t.Errorf("the view sent %q", sent)
	}
}

func TestAViewKeepsShortTimeoutsWithoutNamedLocks(t *testing.T) {
	for _, refusal := range []uint16{0, 1235} {
		s := (&mysqltest.Server{Answer: func(statement string) *mysqltest.Reply {
			if strings.HasPrefix(statement, "DO GET_LOCK") {
				return &mysqltest.Reply{Error: refusal}
			}
			return nil
		}}).Start(t)
		err := viewOf(t, s).Watch()
		if lifted := len(s.Received(timeoutsSQL(foreverSeconds))) > 0; err != nil || lifted != (refusal == 0) {
			t.Errorf("with error %d for a lock: got %v, and long timeouts: %t", refusal, err, lifted)
		}
	}
}

func TestJSONKeepsItsTypes(t *testing.T) {
	const document = `{"a": "2020-01-02"}`
	keyless := tableOf(schema.JSON)
	keyless.Key = schema.Index{}
	for _, table := range []*schema.Table{tableOf(schema.JSON), keyless} {
		s := (&mysqltest.Server{Answer: func(query string) *mysqltest.Reply {
			switch asksTypes := strings.Contains(query, "JSON_TYPE"); {
			case asksTypes && table.Keyed():
				return mysqltest.Result("types id", []string{"DATE", "1"}, []string{"STRING", "2"})
			case asksTypes:
				return mysqltest.Result("types id v", []string{"DATE", "1", document}, []string{"STRING", "2", document})
			case strings.HasPrefix(query, "SELECT `v` FROM"):
				return mysqltest.Value(document)
			case strings.HasPrefix(query, "SELECT `id`"):
				return mysqltest.Result("id v", []string{"1", document}, []string{"2", document})
			}
			return nil
		}}).Start(t)
		var chunk change.Chunk
		if err := viewOf(t, s).Read(table, 1<<20, &chunk); err != nil || len(chunk.Rows) != 2 {
			t.Fatalf("got %d rows and %v", len(chunk.Rows), err)
		}
		date, text := chunk.Rows[0].Cells(nil)[1], chunk.Rows[1].Cells(nil)[1]
		if jsondoc.Plain(date) || string(jsondoc.AppendText(nil, date)) != document || string(text) != document {
			t.Errorf("with a key: %t; the date is %q, and the string %q", table.Keyed(), date, text)
		}
	}
}

func TestProbingFindsAViewsPosition(t *testing.T) {
	keyed, keyless := tableOf(schema.Integer), tableOf(schema.Integer)
	keyless.Key = schema.Index{}
	showing := func(rows [][]string) *View {
		return viewOf(t, (&mysqltest.Server{Answer: func(query string) *mysqltest.Reply {
			if strings.HasPrefix(query, "SELECT `id`") {
				return mysqltest.Result("id v", rows...)
			}
			return nil
		}}).Start(t))
	}
	// Transaction n sets the one row to n, or without a key adds one more equal row.
	const count = 3
	for held := range count + 1 {
		for table, shown := range map[*schema.Table][][]string{keyed: {{"1", strconv.Itoa(held)}}, keyless: slices.Repeat([][]string{{"1", "1"}}, held)} {
			p, transactions := NewProber([]*schema.Table{table}), make([]Uncertain, count)
			for n := range transactions {
				c := change.Change{Table: table, After: rowOf("1", "1")}
				if table.Keyed() {
					c.Before, c.After = rowOf("1", strconv.Itoa(n)), rowOf("1", strconv.Itoa(n+1))
				}
				transactions[n].InReference = true
				p.Add(&transactions[n], c)
			}
			seen, err := p.Probe(showing(shown), showing(slices.Repeat([][]string{{"1", "1"}}, count)), transactions)
			if cut, proven := Locate(transactions, count, true, seen); cut != held || !proven || err != nil {
				t.Errorf("with a key: %t; got %d, %t and %v, want %d", table.Keyed(), cut, proven, err, held)
			}
		}
	}
}

func TestACascadeReachesEveryDescendant(t *testing.T) {
	var tables []*schema.Table
	for n := range 3 {
		table := tableOf(schema.Integer)
		table.Name.Table = strconv.Itoa(n)
		if n > 0 {
			table.ForeignKeys = []schema.ForeignKey{{Parent: tables[n-1].Name, ParentColumns: []string{"id"}, OnUpdate: "CASCADE"}}
		}
		tables = append(tables, table)
	}
	for after, want := range map[string][]int{"1 5": nil, "2 0": {1, 2}, "": nil} {
		var u Uncertain
		NewProber(tables).Add(&u, change.Change{Table: tables[0], Cascades: true, Before: rowOf("1", "0"), After: rowOf(strings.Fields(after)...)})
		if got := u.Steps[0].Reaches; !slices.Equal(got, want) {
			t.Errorf("a change to %q reaches %v, want %v", after, got, want)
		}
	}
}

func TestDigestsIgnoreHowAServerPrints(t *testing.T) {
	for _, c := range []struct {
		kind schema.Kind
		a, b string
		same bool
	}{
		{schema.Double, "1e+21", "1e21", true},
		{schema.Double, "-0", "0", true},
		{schema.Double, "1.5", "1.25", false},
		{schema.JSON, `{"a": 2.0}`, `{"a":2}`, true},
		{schema.JSON, `["a\" b"]`, `["a\"b"]`, false},
		{schema.Text, "a", "A", false},
	} {
		column := &schema.Column{Kind: c.kind}
		if bytes.Equal(canonical(column, []byte(c.a)), canonical(column, []byte(c.b))) != c.same {
			t.Errorf("%s and %s count as the same: %t", c.a, c.b, !c.same)
		}
	}
}
