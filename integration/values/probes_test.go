package values

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/schema"
	"github.com/replicatord/replicatord/pkg/snapshot"
)

// A row that a probe failed to recognize would count as absent from the view.
func TestSeededProbesFindRowsOfEveryType(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MySQL84).AndInMatrix(servers.MySQL57, servers.MySQL96, servers.MariaDB) {
		for _, seed := range harness.Seeds(harness.Always(1)) {
			t.Run(fmt.Sprintf("%s/seed=%d", version, seed), func(t *testing.T) {
				t.Parallel()
				probeEveryType(harness.On(t, version), generator{rand.New(rand.NewPCG(seed, 3))})
			})
		}
	}
}

func probeEveryType(f *harness.Fixture, g generator) {
	types := slices.Concat(g.numberTypes(), g.timeTypes(), g.stringTypes([]string{"latin1", "utf8mb4", "utf16", "sjis"}), g.serverTypes(f.Source.Version))
	if f.Source.Version != servers.MariaDB {
		types = append(types, columnType{sql: "JSON", value: func() string { return "JSON_ARRAY(" + g.leaf(false) + "," + g.leaf(false) + "," + g.leaf(false) + ")" }})
	}
	var names []string
	create, fill := "SET sql_mode='ALLOW_INVALID_DATES';", "SET sql_mode='ALLOW_INVALID_DATES';"
	for i, c := range types {
		tables := map[string]string{fmt.Sprint("bare", i): c.sql}
		if c.key != "" {
			tables[fmt.Sprint("keyed", i)] = strings.TrimSuffix(c.sql, " NULL") + " NOT NULL, PRIMARY KEY (" + fmt.Sprintf(c.key, "v") + ")"
		}
		values := server.List(make([]int, 20), func(int) string { return "(" + c.value() + ")" })
		for name, definition := range tables {
			names = append(names, name)
			create += fmt.Sprintf("CREATE TABLE %s (v %s);\n", name, definition)
			fill += fmt.Sprintf("INSERT IGNORE INTO %s VALUES %s, (NULL);\n", name, values)
		}
	}
	f.Write(create)
	ctx := f.Context()
	endpoint, err := server.ParseURL(f.SourceURL)
	harness.Must(f.T, err)
	src, err := source.Connect(ctx, endpoint)
	harness.Must(f.T, err)
	defer src.Close()
	var tables []*schema.Table
	byName := map[schema.Name]*schema.Table{}
	for _, name := range names {
		table, err := schema.Read(ctx, src.Conn.Conn, schema.Name{Database: f.Database, Table: name})
		harness.Must(f.T, err)
		tables, byName[table.Name] = append(tables, table), table
	}
	from, err := src.Head(ctx)
	harness.Must(f.T, err)
	f.Write(fill)
	until, err := src.Head(ctx)
	harness.Must(f.T, err)
	stream, err := binlog.Connect(ctx, binlog.Config{
		Source: endpoint, From: from, Until: &until, BatchBytes: 1 << 20, Details: true, PassWrites: true,
		Table: func(n schema.Name) (*schema.Table, error) { return byName[n], nil },
	})
	harness.Must(f.T, err)
	defer stream.Close()
	prober, inserts := snapshot.NewProber(tables), []snapshot.Uncertain{}
	for b, err := stream.NextWithin(time.Second); !errors.Is(err, binlog.ErrUntil); b, err = stream.NextWithin(time.Second) {
		harness.Must(f.T, err)
		for i := 0; b != nil && i < len(b.Changes); i++ {
			inserts = append(inserts, snapshot.Uncertain{})
			prober.Add(&inserts[len(inserts)-1], b.Changes[i])
		}
	}
	view, err := snapshot.NewReader(ctx, endpoint, src.Info.Identity).NewView("")
	harness.Must(f.T, err)
	defer view.Close()
	seen, err := prober.Probe(view, view, inserts)
	harness.Must(f.T, err)
	if len(inserts) < 21*len(types) {
		f.Fatalf("the binlog gave only %d rows", len(inserts))
	}
	for _, insert := range inserts {
		step := insert.Steps[0]
		if seen.Copies[step.Row] -= step.Copies; seen.Copies[step.Row] < 0 || seen.Contents[step.Row] != step.After {
			f.Errorf("a row of %s (%s) was not found", tables[step.Row.Table].Name, tables[step.Row.Table].Columns[0].Type)
		}
	}
}
