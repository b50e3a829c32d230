package replay

import (
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// kin is a few small tables with foreign keys among them. Each has the columns id, u, v, p and q.
type kin struct {
	*harness.Fixture
	r *rand.Rand
	// parents holds, for each table, the "table.column" that p and q refer to.
	parents map[string][2]string
	// serial is the highest key so far, and reuse how often a recent one is taken again.
	serial int
	reuse  float64
}

var kinTables = []string{"a", "b", "c", "d"}

// define makes the tables. With loose set, it adds one of the keys whose cascades must not be postponed.
func (g *kin) define(loose int) (script string) {
	pick := func(choices ...string) string { return choices[g.r.IntN(len(choices))] }
	g.parents = map[string][2]string{"a": {}, "b": {"a.id"}, "c": {pick("b.id", "b.u"), pick("a.id", "a.u", "")}, "d": {pick("c.id", "c.u"), pick("d.id", "b.u", "")}}
	actions := map[string][2]string{"b": {"CASCADE"}}
	for _, table := range kinTables[2:] {
		actions[table] = [2]string{pick("CASCADE", "CASCADE", "SET NULL"), pick("CASCADE", "SET NULL", "RESTRICT")}
	}
	switch loose {
	case 1: // a parent column that is not unique
		g.parents["c"], actions["c"] = [2]string{"b.v"}, [2]string{"CASCADE"}
	case 2: // one that a cascade sets to NULL
		g.parents["c"], actions["b"] = [2]string{"b.p"}, [2]string{"SET NULL"}
	}
	script = "/*!80400 SET restrict_fk_on_non_standard_key=OFF */;"
	for _, table := range kinTables {
		script += "CREATE TABLE " + table + " (id INT PRIMARY KEY, u INT UNIQUE, v INT, p INT, q INT, KEY (v)"
		if loose == 2 && table == "b" {
			script += ", UNIQUE (p)"
		}
		for i, column := range []string{"p", "q"} {
			if parent, key, ok := strings.Cut(g.parents[table][i], "."); ok {
				script += fmt.Sprintf(", FOREIGN KEY (%s) REFERENCES %s (%s) ON DELETE %s ON UPDATE %s", column, parent, key, actions[table][i], pick("CASCADE", "CASCADE", "RESTRICT"))
			}
		}
		script += ");"
	}
	return script
}

func (g *kin) key() int {
	if g.r.Float64() < g.reuse {
		return g.serial - g.r.IntN(12)
	}
	g.serial++
	return g.serial
}

// some orders rows at random, with the newest likely first.
func (g *kin) some() string {
	return fmt.Sprintf(" ORDER BY id+CRC32(CONCAT(id, %d))%%%d DESC LIMIT 1", g.r.Int32(), 1<<g.r.IntN(8))
}

func (g *kin) statement() string {
	table := kinTables[g.r.IntN(len(kinTables))]
	script := "SET foreign_key_checks=1, @p=NULL, @q=NULL"
	for i, variable := range []string{"@p", "@q"} {
		if parent, key, ok := strings.Cut(g.parents[table][i], "."); ok {
			script += fmt.Sprintf(", %s=(SELECT %s FROM %s%s)", variable, key, parent, g.some())
		}
	}
	if g.r.Float64() < g.reuse/4 {
		script += fmt.Sprintf(", foreign_key_checks=0, @p=%d", g.serial-g.r.IntN(12))
	}
	switch n := g.r.IntN(100); {
	case n < 50:
		return fmt.Sprintf("%s; INSERT INTO %s VALUES (%d, %d, %d, @p, @q)", script, table, g.key(), g.key(), g.r.IntN(3))
	case n < 72:
		return script + "; DELETE FROM " + table + g.some()
	case n < 74:
		return fmt.Sprintf("%s; UPDATE %s SET %s=%d%s", script, table, []string{"id", "u"}[n%2], g.key(), g.some())
	case n < 86:
		return script + "; UPDATE " + table + " SET p=@p" + g.some()
	}
	return script + "; UPDATE " + table + " SET q=@q" + g.some()
}

// Each batch here is a whole run of statements, which the daemon's timing would seldom give.
func TestSeededCascades(t *testing.T) {
	t.Parallel()
	for _, seed := range harness.Seeds(harness.Always(2, 5).AndInMatrix(1, 3, 4, 6)) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			g := &kin{Fixture: harness.On(t, []servers.Version{servers.MySQL84, servers.MariaDB}[seed%2]), r: rand.New(rand.NewPCG(seed, 2))}
			loose := max(0, int(seed%6)-3)
			script := g.define(loose)
			g.Write(script)
			g.Meddle(script)
			tried, tangled := g.play()
			if t.Logf("%d batches tried to postpone, %d were tangled", tried, tangled); (loose > 0) != (tried == 0) || tried > 0 && (tangled == 0 || tangled == tried) {
				t.Error("that does not cover both outcomes, or postpones what it must not")
			}
		})
	}
}

func (g *kin) play() (tried, tangled int) {
	ctx := g.Context()
	endpoint, err := server.ParseURL(g.SourceURL)
	harness.Must(g.T, err)
	src, err := source.Connect(ctx, endpoint)
	harness.Must(g.T, err)
	defer src.Close()
	endpoint, err = server.ParseURL(g.TargetURL)
	harness.Must(g.T, err)
	conn, err := server.ConnectScripted(ctx, endpoint)
	harness.Must(g.T, err)
	defer conn.Close()
	writer, err := g.Open(g.Source).Conn(ctx)
	harness.Must(g.T, err)
	defer writer.Close()
	definitions, targets := g.bind(src.Conn.Conn)
	head, err := src.Head(ctx)
	harness.Must(g.T, err)
	stream, err := binlog.Connect(ctx, binlog.Config{Source: src.Endpoint, From: head, BatchBytes: 1 << 20, Table: func(n schema.Name) (*schema.Table, error) { return definitions[n], nil }})
	harness.Must(g.T, err)
	defer stream.Close()
	for range 80 {
		g.reuse = []float64{0, 0.05, 0.1, 0.4}[g.r.IntN(4)]
		for range 50 {
			_, err := writer.ExecContext(ctx, g.statement())
			if _, refused := errors.AsType[*mysql.MySQLError](err); !refused {
				harness.Must(g.T, err)
			}
		}
		head, err := src.Head(ctx)
		harness.Must(g.T, err)
		var whole change.Batch
		for passed := false; !passed; {
			b, err := stream.NextWithin(time.Second)
			if harness.Must(g.T, err); b != nil {
				for _, c := range b.Changes {
					c.Before, c.After = slices.Clone(c.Before), slices.Clone(c.After)
					whole.Changes = append(whole.Changes, c)
				}
				passed = b.End.Passed(head)
			}
		}
		w, err := apply.NewSessionWriter(ctx, conn)
		harness.Must(g.T, errors.Join(err, conn.Exec(ctx, "BEGIN")))
		harness.Must(g.T, w.ApplyTo(ctx, &whole, func(t *schema.Table) (*apply.Target, error) { return targets[t], nil }))
		harness.Must(g.T, conn.Exec(ctx, "COMMIT"))
		for _, table := range kinTables {
			query := "SELECT SUM(CRC32(JSON_ARRAY(id, u, v, p, q))) FROM {db}." + table
			g.Expect(g.Target, query, g.Value(g.Source, query))
		}
	}
	count := func(name string) int {
		records, err := server.Records(ctx, conn.Conn, "SHOW SESSION STATUS LIKE '"+name+"'")
		harness.Must(g.T, err)
		n, _ := strconv.Atoi(records[0]["Value"])
		return n
	}
	return count("Com_savepoint"), count("Com_rollback_to_savepoint")
}

func (g *kin) bind(conn *sql.Conn) (map[schema.Name]*schema.Table, map[*schema.Table]*apply.Target) {
	definitions, targets := map[schema.Name]*schema.Table{}, map[*schema.Table]*apply.Target{}
	var tables []*schema.Table
	for _, table := range kinTables {
		t, err := schema.Read(g.Context(), conn, schema.Name{Database: g.Database, Table: table})
		harness.Must(g.T, err)
		definitions[t.Name], tables = t, append(tables, t)
	}
	links := filter.Rules{}.ForeignKeyGraph(tables)
	for _, t := range tables {
		to := apply.NewTarget(t, t)
		to.Exact, to.Children, to.Group = true, links.Cascades[t.Name], links.Group[t.Name]
		to.Postpones, targets[t] = !links.Strict[to.Group], to
	}
	return definitions, targets
}
