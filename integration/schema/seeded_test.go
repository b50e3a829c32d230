package schema

import (
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// churn makes random DDL and writes from the tables as they are. The source
// refuses many of its statements, which is part of the test.
type churn struct {
	*harness.Fixture
	r    *rand.Rand
	conn *sql.Conn
	// serial makes names and values that differ.
	serial int
	done   []string
}

func (g *churn) pick(choices ...string) string { return choices[g.r.IntN(len(choices))] }

func (g *churn) list(query string) []string {
	return strings.Fields(g.Value(g.Source, query))
}

func (g *churn) columns(table string) []string {
	return g.list("SELECT GROUP_CONCAT(column_name ORDER BY column_name SEPARATOR ' ') FROM information_schema.columns " +
		"WHERE table_schema='{db}' AND table_name='" + table + "' AND extra NOT LIKE '%L GENERATED%' AND extra NOT LIKE '%D GENERATED%'")
}

func (g *churn) table() string { return fmt.Sprint("t", g.r.IntN(5)) }

func (g *churn) columnType() string {
	return g.pick("INT", "BIGINT UNSIGNED", "INT NOT NULL DEFAULT 3", "VARCHAR(30)", "VARCHAR(40) CHARSET latin1 DEFAULT 'é'", "DECIMAL(12,2)",
		"DOUBLE", "TEXT", "CHAR(12) NOT NULL DEFAULT ''", "VARBINARY(20)", "MEDIUMINT")
}

func (g *churn) create(table string) string {
	return fmt.Sprintf("CREATE TABLE %s (id INT %s, a %s, b %s)", table, g.pick("PRIMARY KEY", "PRIMARY KEY", "NOT NULL UNIQUE", ""), g.columnType(), g.columnType())
}

func (g *churn) ddl() string {
	table, other := g.table(), g.table()
	columns := g.columns(table)
	if len(columns) == 0 {
		return g.pick(g.create(table), "CREATE TABLE "+table+" LIKE "+other, "CREATE TABLE "+table+" SELECT * FROM "+other, "RENAME TABLE "+other+" TO "+table)
	}
	g.serial++
	return strings.NewReplacer("{t}", table, "{other}", other, "{c}", g.pick(columns...), "{d}", g.pick(columns...), "{new}", fmt.Sprint("c", g.serial),
		"{type}", g.columnType(), "{action}", g.pick("CASCADE", "SET NULL", "RESTRICT")).Replace(g.pick(
		"ALTER TABLE {t} ADD {new} {type}", "ALTER TABLE {t} ADD {new} {type} FIRST", "ALTER TABLE {t} ADD {new} {type} AFTER {c}",
		"ALTER TABLE {t} DROP {c}", "ALTER TABLE {t} MODIFY {c} {type}", "ALTER TABLE {t} CHANGE {c} {new} {type}", "ALTER TABLE {t} MODIFY {c} {type} FIRST",
		"ALTER TABLE {t} ADD KEY ({c})", "CREATE INDEX {new} ON {t} ({c}, {d})", "ALTER TABLE {t} ADD UNIQUE ({c})", "DROP INDEX {c} ON {t}",
		"ALTER TABLE {t} DROP PRIMARY KEY", "ALTER TABLE {t} ADD PRIMARY KEY ({c})", "ALTER TABLE {t} CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
		"ALTER TABLE {t} ADD {new} INT AUTO_INCREMENT UNIQUE", "ALTER TABLE {t} ADD {new} INT AS (LENGTH({c})) STORED",
		"ALTER TABLE {t} ADD {new} DATETIME(6) DEFAULT NOW(6)", "ALTER TABLE {t} ALTER {c} SET DEFAULT 5",
		"ALTER TABLE {t} ADD {new} INT, ADD KEY ({new}), ADD FOREIGN KEY ({new}) REFERENCES {other} (id) ON DELETE {action} ON UPDATE {action}",
		"ALTER TABLE {t} DROP FOREIGN KEY {t}_ibfk_1", "ALTER TABLE {t} PARTITION BY KEY (id) PARTITIONS 2", "ALTER TABLE {t} REMOVE PARTITIONING",
		"ALTER TABLE {t} TRUNCATE PARTITION p0", "TRUNCATE {t}", "DROP TABLE {t}", "RENAME TABLE {t} TO swap, {other} TO {t}, swap TO {other}",
		"ALTER TABLE {t} ADD {new} {type}, RENAME TO {other}", "RENAME TABLE {t} TO out_table; UPDATE out_table SET {c}={c}+1; RENAME TABLE out_table TO {t}",
	))
}

func (g *churn) dml(table string) string {
	columns := g.columns(table)
	if len(columns) == 0 {
		return "DO 0"
	}
	where := fmt.Sprintf(" WHERE CRC32(%s)%%7=%d", g.pick(columns...), g.r.IntN(7))
	switch g.r.IntN(4) {
	case 0:
		return "DELETE FROM " + table + where + " LIMIT 5"
	case 1:
		return fmt.Sprintf("UPDATE %s SET %s=%d%s LIMIT %d", table, g.pick(columns...), g.r.IntN(500), where, 1+g.r.IntN(3))
	}
	return fmt.Sprintf("INSERT IGNORE INTO %s (%s) SELECT %s FROM %s", table, strings.Join(columns, ","),
		strings.Repeat(fmt.Sprintf(",n+%d", g.r.IntN(500)), len(columns))[1:], harness.Numbers(2+g.r.IntN(80)))
}

func (g *churn) run(script string, keep bool) {
	for statement := range strings.SplitSeq(script, "; ") {
		_, err := g.conn.ExecContext(g.Context(), statement)
		if _, refused := errors.AsType[*mysql.MySQLError](err); !refused {
			harness.Must(g.T, err)
		}
		if err == nil && keep {
			g.done = append(g.done, statement)
		}
	}
}

func (g *churn) restart() *daemon.Process {
	g.Env = []string{fmt.Sprint("REPLICATORD_BATCH_BYTES=", 1<<(10+g.r.IntN(10))), fmt.Sprint("REPLICATORD_CHUNK_BYTES=", 1<<(8+g.r.IntN(5)))}
	return g.Hooked(g.pick("before-ddl", "after-ddl", "before-intent-done", "before-commit", "after-commit", "after-chunk-commit",
		"view-opened", "view-caught-up", "nowhere"), 1+g.r.IntN(6), "kill")
}

func TestSeededDDL(t *testing.T) {
	t.Parallel()
	for _, seed := range harness.Seeds(harness.Always(1, 5).AndInMatrix(2, 3, 4, 6, 7, 8)) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			version := []servers.Version{servers.MySQL84, servers.MariaDB, servers.MySQL84, servers.MySQL57, servers.MySQL96}[seed%5]
			source := harness.GTIDSource(t, version)
			if seed%5 == 2 {
				source = harness.StockSource(t)
			}
			g := &churn{Fixture: harness.NewFixture(t, source, harness.LoadingTarget(t, version)), r: rand.New(rand.NewPCG(seed, 1))}
			t.Cleanup(func() {
				if t.Failed() {
					t.Log("the source ran:\n" + strings.Join(g.done, ";\n"))
				}
			})
			g.play()
			if len(g.done) < 10 {
				t.Fatalf("the source took only %d statements", len(g.done))
			}
			g.Equal()
		})
	}
}

func (g *churn) play() {
	var err error
	g.conn, err = g.Open(g.Source).Conn(g.Context())
	harness.Must(g.T, err)
	defer g.conn.Close()
	g.Flags = []string{"--exclude", "out_*"}
	for _, table := range []string{"t0", "t1", "t2"} {
		g.run(g.create(table), true)
		g.run("INSERT INTO "+table+" SELECT n, n, n FROM "+harness.Numbers(300), false)
	}
	p := g.restart()
	ended := func() {
		if p.Kill(); p.Wait() != -1 || strings.Contains(p.Stderr.String(), `"blocked"`) {
			g.Fatal("the daemon failed by itself")
		}
	}
	for range 40 {
		g.run(g.ddl(), true)
		for range g.r.IntN(5) {
			g.run(g.dml(g.table()), false)
		}
		switch n := g.r.IntN(10); {
		case n == 0 || harness.Exited(p):
			ended()
			p = g.restart()
		case n == 1: // so that DDL meets live tables too
			waiter := g.Launch(nil, "wait")
			g.Eventually("it catches up, or dies", func() bool {
				return harness.Exited(waiter) || harness.Exited(p) || strings.Contains(p.Stderr.String(), `"blocked"`)
			})
			waiter.Kill()
		}
	}
	ended()
	g.CatchUp()
}
