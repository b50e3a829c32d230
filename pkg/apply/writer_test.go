package apply

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/support/mysqltest"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// tableOf returns d.NAME, with the key id and a column v.
func tableOf(name string, v schema.Column) *schema.Table {
	v.Name = "v"
	key := schema.Index{Name: "PRIMARY", Unique: true, Parts: []schema.Part{{Column: 0}}}
	return &schema.Table{
		Name: schema.Name{Database: "d", Table: name}, Key: key, Indexes: []schema.Index{key},
		Columns: []schema.Column{{Name: "id", Kind: schema.Integer}, v},
	}
}

var integer = schema.Column{Kind: schema.Integer}

func exact(table *schema.Table) *Target {
	target := NewTarget(table, table)
	target.Exact = true
	return target
}

func rowOf(text string) (row change.Row) {
	if text == "" {
		return nil
	}
	for cell := range strings.SplitSeq(text, ",") {
		row = row.Append([]byte(cell))
	}
	return row
}

// changesOf reads changes such as ">1,5 1,5>1,6 1,6>": an insert, an update and a delete.
func changesOf(table *schema.Table, text string) (changes []change.Change) {
	for _, word := range strings.Fields(text) {
		before, after, _ := strings.Cut(word, ">")
		changes = append(changes, change.Change{Table: table, Before: rowOf(before), After: rowOf(after), Cascades: true})
	}
	return changes
}

// finds answers as a target on which each delete finds its rows, and no insert meets another row.
func finds(statement string) *mysqltest.Reply {
	switch verb, _, _ := strings.Cut(statement, " "); verb {
	case "DELETE":
		return &mysqltest.Reply{Affected: strings.Count(statement, ",") + 1}
	case "INSERT", "REPLACE", "UPDATE":
		return &mysqltest.Reply{Affected: strings.Count(statement, "),(") + 1}
	case "LOAD":
		return &mysqltest.Reply{Affected: strings.Count(statement, "\n") - 1}
	}
	return nil
}

type fixture struct {
	*Writer
	t      *testing.T
	server *mysqltest.Server
}

// newFixture starts a target that answers by finds, unless answer has a reply.
func newFixture(t *testing.T, variables map[string]string, answer func(string) *mysqltest.Reply) fixture {
	t.Helper()
	s := &mysqltest.Server{Variables: variables, Answer: finds, Tables: []mysqltest.Table{mysqltest.Simple("d", "t", "int"), mysqltest.Simple("d", "wide", "bigint")}}
	if answer != nil {
		s.Answer = func(statement string) *mysqltest.Reply { return cmp.Or(answer(statement), finds(statement)) }
	}
	w, err := NewWriter(t.Context(), s.Start(t).Connect(t).Conn)
	if err != nil {
		t.Fatal(err)
	}
	return fixture{w, t, s}
}

// replying answers the statements that have a prefix.
func replying(prefix string, reply *mysqltest.Reply) func(string) *mysqltest.Reply {
	return func(statement string) *mysqltest.Reply {
		if strings.HasPrefix(statement, prefix) {
			return reply
		}
		return nil
	}
}

func (f fixture) apply(b *change.Batch, targets ...*Target) error {
	return f.ApplyTo(f.t.Context(), b, func(table *schema.Table) (*Target, error) {
		if i := slices.IndexFunc(targets, func(t *Target) bool { return t.source == table }); i >= 0 {
			return targets[i], nil
		}
		return nil, nil
	})
}

// wrote checks the statements that bear on rows. It leaves out their quotes, and what is the same in all.
func (f fixture) wrote(err error, want ...string) {
	f.t.Helper()
	got := f.server.Received(`^(INSERT|REPLACE|UPDATE|DELETE|LOAD|SAVEPOINT|ROLLBACK|COMMIT|SET foreign_key_checks)`)
	for i := range got {
		got[i] = strings.NewReplacer("`d`.", "", " (`id`,`v`) VALUES", "", " (`id`, `v`) VALUES", "", "`", "").Replace(got[i])
	}
	if err != nil || !slices.Equal(got, want) {
		f.t.Errorf("got %v and\n\t%s\nwant\n\t%s", err, strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

func TestStatementsOfABatch(t *testing.T) {
	plain, unique, counted := tableOf("t", integer), tableOf("t", integer), tableOf("t", integer)
	unique.Indexes = append(unique.Indexes, schema.Index{Name: "v", Unique: true, Parts: []schema.Part{{Column: 1}}})
	counted.Columns[0].AutoIncrement = true
	ordered, idempotent := exact(plain), exact(plain)
	ordered.Ordered, idempotent.Idempotent = true, true
	for name, c := range map[string]struct {
		target  *Target
		changes string
		want    []string
	}{
		"deletes, then upserts, by key": {exact(plain), ">9,1 5,1> >-3,1 2,1> 9,1>9,2", []string{"DELETE FROM t WHERE id IN (2,5)", "REPLACE INTO t (-3,1),(9,2)"}},
		"changes that cancel out":       {exact(plain), ">1,1 1,1>", nil},
		"not in an idempotent table":    {idempotent, ">1,1 1,1>", []string{"DELETE FROM t WHERE id IN (1)"}},
		"nor the highest counter value": {exact(counted), ">7,1 7,1>", []string{"REPLACE INTO t (7,1)", "DELETE FROM t WHERE id IN (7)"}},
		"an ordered table": {ordered, ">2,1 >1,1 2,1>2,5 1,1>", []string{
			"REPLACE INTO t (2,1),(1,1)", "UPDATE t SET id=2,v=5 WHERE id=2 LIMIT 1", "DELETE FROM t WHERE id=1 LIMIT 1",
		}},
		"a second unique index": {exact(unique), "1,1>1,2 2,5>2,5", []string{
			"INSERT INTO t (2,5) AS t anew ON DUPLICATE KEY UPDATE id=t anew.id, v=t anew.v", "REPLACE INTO t (1,2)",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil, nil)
			f.wrote(f.apply(&change.Batch{Changes: changesOf(c.target.source, c.changes)}, c.target), c.want...)
		})
	}
}

func TestSavepointsDivideABatch(t *testing.T) {
	table, dropped, f := tableOf("t", integer), tableOf("dropped", integer), newFixture(t, nil, nil)
	b := &change.Batch{
		Changes:    slices.Concat(changesOf(table, ">1,1 1,1>1,2 1,1>1,3"), changesOf(dropped, ">1,1")),
		Savepoints: []change.Savepoint{{Before: 1, Name: "a"}, {Before: 2, Name: "a", Rollback: true}},
	}
	f.wrote(f.apply(b, exact(table)), "REPLACE INTO t (1,1)", "SAVEPOINT a", "REPLACE INTO t (1,2)", "ROLLBACK TO a", "REPLACE INTO t (1,3)")
}

// The target here is a map, which the statements must leave as the changes have left the source.
func TestCollapsedBatchesGiveTheSourcesRows(t *testing.T) {
	source, target := map[string]string{}, map[string]string{}
	keys, pairs := regexp.MustCompile(`-?\d+`), regexp.MustCompile(`\((-?\d+),(\d+)\)`)
	f := newFixture(t, nil, func(statement string) *mysqltest.Reply {
		before := len(target)
		switch {
		case strings.HasPrefix(statement, "DELETE"):
			for _, key := range keys.FindAllString(statement, -1) {
				delete(target, key)
			}
			return &mysqltest.Reply{Affected: before - len(target)}
		case strings.HasPrefix(statement, "REPLACE"):
			rows := pairs.FindAllStringSubmatch(statement, -1)
			for _, row := range rows {
				target[row[1]] = row[2]
			}
			return &mysqltest.Reply{Affected: 2*len(rows) - (len(target) - before)}
		}
		return nil
	})
	table, random := tableOf("t", integer), rand.New(rand.NewPCG(1, 1))
	for range 60 {
		var words []string
		for n := range random.IntN(1 << random.IntN(12)) {
			from, to := fmt.Sprint(random.IntN(400)-200), fmt.Sprint(random.IntN(400)-200)
			var before, after string
			if value, found := source[from]; found {
				before = from + "," + value
				delete(source, from)
			}
			if n%3 == 0 {
				to = from
			}
			if source[to] == "" && n%4 != 0 {
				source[to] = fmt.Sprint(n)
				after = to + "," + source[to]
			}
			if before+after != "" {
				words = append(words, before+">"+after)
			}
		}
		err := f.apply(&change.Batch{Changes: changesOf(table, strings.Join(words, " "))}, exact(table))
		f.server.Received("") // its lock orders the server's writes before this read
		if err != nil || !maps.Equal(source, target) {
			t.Fatalf("after %q: %v\nsource %v\ntarget %v", words, err, source, target)
		}
	}
}

func TestCountsAndWarningsAreChecked(t *testing.T) {
	const secret = "4711"
	table, enum := tableOf("t", integer), tableOf("t", schema.Column{Kind: schema.Enum})
	idempotent := exact(table)
	idempotent.Idempotent = true
	warns := func(code string) *mysqltest.Reply {
		return &mysqltest.Reply{Affected: 1, Warnings: [][]string{{code, "Value '" + secret + "' for column 'v'"}}}
	}
	for name, c := range map[string]struct {
		target        *Target
		changes, verb string
		reply         *mysqltest.Reply
		want          fault.Code
	}{
		"a missing row":             {exact(table), "1,1>", "DELETE", &mysqltest.Reply{}, fault.TargetDrift},
		"one in a copy":             {NewTarget(table, table), "1,1>", "DELETE", &mysqltest.Reply{}, ""},
		"a row in the way":          {exact(table), ">1,1", "REPLACE", &mysqltest.Reply{Affected: 2}, fault.TargetDrift},
		"one in idempotent mode":    {idempotent, ">1,1", "REPLACE", &mysqltest.Reply{Affected: 2}, ""},
		"a row that is not taken":   {exact(table), ">1,1", "REPLACE", &mysqltest.Reply{}, fault.WriteRejected},
		"a changed value":           {exact(table), ">1,1", "REPLACE", warns("1265"), fault.WriteRejected},
		"a deprecated form":         {exact(table), ">1,1", "REPLACE", warns("1287"), ""},
		"the ENUM error value":      {exact(enum), ">1,0", "REPLACE", warns("1265"), ""},
		"a duplicate key":           {exact(table), ">1,1", "REPLACE", &mysqltest.Reply{Error: 1062, Message: secret}, fault.TargetDrift},
		"an error that has a value": {exact(table), ">1,1", "REPLACE", &mysqltest.Reply{Error: 1366, Message: secret}, fault.ServerError},
	} {
		t.Run(name, func(t *testing.T) {
			err := newFixture(t, nil, replying(c.verb, c.reply)).apply(&change.Batch{Changes: changesOf(c.target.source, c.changes)}, c.target)
			if c.want == "" && err == nil {
				return
			}
			if !fault.Is(err, c.want) || fault.From(err).Table != "d.t" || strings.Contains(err.Error(), secret) {
				t.Errorf("got %v, want %q about d.t", err, c.want)
			}
		})
	}
}

func TestCascades(t *testing.T) {
	const on, off = "SET foreign_key_checks=1", "SET foreign_key_checks=0"
	parent, child := tableOf("parent", integer), tableOf("child", integer)
	child.ForeignKeys = []schema.ForeignKey{{Columns: []string{"v"}, Parent: parent.Name, ParentColumns: []string{"id"}, OnDelete: "CASCADE", OnUpdate: "CASCADE"}}
	apply := func(f fixture, changes ...[]change.Change) error {
		parents, children := exact(parent), exact(child)
		parents.Children = child.ForeignKeys
		parents.Group, children.Group = 1, 1
		parents.Postpones, children.Postpones = true, true
		return f.apply(&change.Batch{Changes: slices.Concat(changes...)}, parents, children)
	}
	fourDeletes := changesOf(parent, "4,0> 3,0> 2,0> 1,0>")

	t.Run("in source order", func(t *testing.T) {
		f := newFixture(t, nil, nil)
		f.wrote(apply(f, changesOf(child, ">1,1"), changesOf(parent, "1,0>2,0"), changesOf(child, ">2,2")),
			"REPLACE INTO child (1,1)", on, "UPDATE parent SET id=2,v=0 WHERE id=1 LIMIT 1", off, "REPLACE INTO child (2,2)")
	})
	t.Run("postponed", func(t *testing.T) {
		f := newFixture(t, nil, nil)
		f.wrote(apply(f, fourDeletes, changesOf(child, ">1,9")),
			"SAVEPOINT postponed", "INSERT INTO child (1,9)", on, "DELETE FROM parent WHERE id IN (4,3,2,1)", off)
	})
	t.Run("in source order after a conflict", func(t *testing.T) {
		f := newFixture(t, nil, replying("INSERT", &mysqltest.Reply{Error: 1062}))
		want := []string{"SAVEPOINT postponed", "INSERT INTO child (1,9)", "ROLLBACK TO postponed", off}
		for id := 4; id > 0; id-- {
			want = append(want, on, fmt.Sprintf("DELETE FROM parent WHERE id=%d LIMIT 1", id), off)
		}
		f.wrote(apply(f, fourDeletes, changesOf(child, ">1,9")), append(want, "REPLACE INTO child (1,9)")...)
	})
}

func TestRowsWithoutAKeyAreCounted(t *testing.T) {
	table := tableOf("t", integer)
	table.Key, table.Indexes = schema.Index{}, nil
	f := newFixture(t, nil, func(statement string) *mysqltest.Reply {
		switch {
		case strings.HasSuffix(statement, "GROUP BY 1"):
			return mysqltest.Result("hash count", []string{"a", "3"}, []string{"b", "1"}, []string{"c", "1"})
		case strings.HasPrefix(statement, "SELECT SHA2"):
			return mysqltest.Value("a", "b", "c")
		}
		return replying("DELETE", &mysqltest.Reply{Affected: 5})(statement)
	})
	// The target has three copies of the first row. All are deleted, so one must come back.
	err := f.apply(&change.Batch{Changes: changesOf(table, "1,1> 2,2> >5,5 1,1> 3,3> 5,5> >4,4")}, exact(table))
	got := f.server.Received(`^(DELETE|REPLACE)`)
	if err != nil || len(got) != 3 || !strings.HasSuffix(got[0], "IN ('a', 'b', 'c')") || !strings.HasSuffix(got[1], " (1,1)") || !strings.HasSuffix(got[2], " (4,4)") {
		t.Errorf("got %v and %q", err, got)
	}
}

func TestLargeRunsGoByLoadData(t *testing.T) {
	table := tableOf("t", schema.Column{Kind: schema.Bytes})
	chunk := &change.Chunk{Table: table, Rows: []change.Row{rowOf("0").Append(nil)}}
	want := "LOAD DATA LOCAL INFILE 'file' REPLACE INTO TABLE t CHARACTER SET binary (id,v)\n0\t\\N\n"
	for id := 1; id < loadRows; id++ {
		chunk.Rows = append(chunk.Rows, rowOf(fmt.Sprintf("%d,a\tb\n\\\xff", id)))
		want += fmt.Sprintf("%d\ta\\tb\\n\\\\\xff\n", id)
	}
	f := newFixture(t, map[string]string{"local_infile": "1"}, nil)
	f.wrote(f.LoadInto(t.Context(), NewTarget(table, table), chunk), want)
}

func TestLongValuesAreLoadedPieceByPiece(t *testing.T) {
	table := tableOf("t", schema.Column{Kind: schema.Bytes})
	table.Columns = append(table.Columns, schema.Column{Name: "w", Kind: schema.Bytes})
	long, escaped := strings.Repeat("a\t\\", 10*loadBytes), strings.Repeat(`a\t\\`, 10*loadBytes)
	file := &loadFile{encoder: &encoder{}, t: NewTarget(table, table), rows: []change.Row{rowOf("1," + long + ",x"), rowOf("2,y,"), rowOf("3," + long + "," + long)}}
	got, err := io.ReadAll(file)
	if want := "1\t" + escaped + "\tx\n2\ty\t\n3\t" + escaped + "\t" + escaped + "\n"; err != nil || string(got) != want {
		t.Errorf("got %d bytes and %v, want %d bytes", len(got), err, len(want))
	}
	if size := cap(file.lines); size > 5*loadBytes {
		t.Errorf("the buffer has grown to %d bytes", size)
	}
}

func TestStatementsFitThePacket(t *testing.T) {
	table := tableOf("t", schema.Column{Kind: schema.Bytes})
	f := newFixture(t, nil, replying("SELECT LENGTH", mysqltest.Value("60000")))
	load := func(sizes ...int) error {
		chunk := &change.Chunk{Table: table}
		for id, size := range sizes {
			chunk.Rows = append(chunk.Rows, rowOf(fmt.Sprint(id)).Append(bytes.Repeat([]byte("z"), size)))
		}
		return f.LoadInto(t.Context(), NewTarget(table, table), chunk)
	}
	if err := load(append(slices.Repeat([]int{5000}, 30), 60000)...); err != nil {
		t.Fatal(err)
	}
	if sent := strings.Count(strings.Join(f.server.Received(`^(REPLACE|SET @piece)`), ""), "z"); sent != 30*5000+60000 {
		t.Errorf("%d bytes were sent", sent)
	}
	if err := load(f.maxPacket + 1); !fault.Is(err, fault.RowTooLarge) {
		t.Errorf("a value above max_allowed_packet: got %v", err)
	}
}

func TestAFloatWithTooManyDigitsIsNotRounded(t *testing.T) {
	table := tableOf("t", schema.Column{Kind: schema.Double, Base: "double", Type: "double(5,2)", Size: 5, Scale: 2})
	b := &change.Batch{Changes: changesOf(table, ">1,1.25 >2,1.256")}
	f := newFixture(t, nil, nil)
	f.wrote(f.apply(b, exact(table)),
		"REPLACE INTO t (1,1.25e0)", "REPLACE INTO t (id, v) SELECT 2,unrounded value 1 FROM (SELECT 1.256e0 unrounded value 1) unrounded values")
	if err := newFixture(t, map[string]string{"version": "10.11.6-MariaDB"}, nil).apply(b, exact(table)); !fault.Is(err, fault.Unsupported) {
		t.Errorf("on MariaDB: got %v", err)
	}
}

func TestGeneratedColumnsThatDependOnTheSessionAreCompared(t *testing.T) {
	for expression, want := range map[string]bool{"abs(`id`)": false, "`id` / 3": true} {
		table := tableOf("t", schema.Column{Kind: schema.Integer, Generation: schema.Stored, Expression: expression})
		f := newFixture(t, nil, replying("SELECT SHA2(CONCAT_WS(',',IFNULL", mysqltest.Value("another hash", "1")))
		err := f.apply(&change.Batch{Changes: changesOf(table, ">1,1")}, exact(table))
		if fault.Is(err, fault.WriteRejected) != want || (err != nil) != want || exact(table).ComputesGenerated() == want {
			t.Errorf("%s: got %v", expression, err)
		}
	}
}

func TestManyTablesStartWithThoseWrittenLast(t *testing.T) {
	f := newFixture(t, nil, replying("SHOW CREATE", mysqltest.Value("t", "CREATE TABLE t (id int)")))
	var targets []*Target
	var b change.Batch
	for n := range manyTables + 1 {
		table := tableOf(fmt.Sprint("t", n), integer)
		targets, b.Changes = append(targets, exact(table)), append(b.Changes, changesOf(table, ">1,1")...)
	}
	if err := cmp.Or(f.apply(&change.Batch{Changes: b.Changes[3:4]}, targets...), f.apply(&b, targets...)); err != nil {
		t.Fatal(err)
	}
	if first := f.server.Received("^REPLACE")[1]; !strings.Contains(first, "`t3`") {
		t.Errorf("the second batch starts with %s", first)
	}
	seen := f.Seen(targets[0].name)
	if f.Forget(); seen == "" || f.Seen(targets[0].name) != "" {
		t.Errorf("the fingerprint is %q, and after Forget %q", seen, f.Seen(targets[0].name))
	}
}

func TestMirrors(t *testing.T) {
	f, ctx := newFixture(t, nil, nil), t.Context()
	name := schema.Name{Database: "d", Table: "t"}
	table, err := schema.Read(ctx, f.conn, name)
	if err != nil {
		t.Fatal(err)
	}
	keyless, child := *table, *table
	keyless.Key, child.ForeignKeys = schema.Index{}, []schema.ForeignKey{{OnDelete: "CASCADE"}}
	changes := changesOf(table, "1,1>")
	for what, c := range map[string]struct {
		err  error
		want fault.Code
	}{
		"no key":            {f.Mirror(ctx, &keyless, name), fault.Unsupported},
		"a cascade":         {f.Mirror(ctx, &child, name), fault.Unsupported},
		"another type":      {f.Mirror(ctx, table, schema.Name{Database: "d", Table: "wide"}), fault.TargetMismatch},
		"no mirror":         {f.Apply(ctx, &change.Batch{Changes: changes}), fault.TableMissing},
		"none for a chunk":  {f.Load(ctx, &change.Chunk{Table: table}), fault.TableMissing},
		"a statement":       {f.Apply(ctx, &change.Batch{Statement: &change.Statement{}}), fault.Unsupported},
		"an XA transaction": {f.Apply(ctx, &change.Batch{XA: "x", Changes: changes}), fault.Unsupported},
	} {
		if !fault.Is(c.err, c.want) {
			t.Errorf("%s: got %v, want %s", what, c.err, c.want)
		}
	}
	err = cmp.Or(f.Mirror(ctx, table, name), f.Load(ctx, &change.Chunk{Table: table, Rows: []change.Row{rowOf("1,1")}}), f.Apply(ctx, &change.Batch{Changes: changes}))
	f.wrote(err, "REPLACE INTO t (1,1)", "DELETE FROM t WHERE id IN (1)")
	if len(f.server.Received("^SET autocommit=0$")) != 1 {
		t.Error("autocommit stays on")
	}
}
