package integration

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/compare"
	"github.com/replicatord/replicatord/integration/servers"
)

// mark names this moment of the source in each way that it has.
func (f *fixture) mark() map[string]string {
	f.Helper()
	show, gtids := "SHOW BINARY LOG STATUS", "SELECT @@global.gtid_executed"
	if f.source.Version == servers.MariaDB {
		show, gtids = "SHOW MASTER STATUS", "SELECT @@global.gtid_binlog_pos"
	}
	lines, err := compare.Database{DB: f.source.Root}.Lines(f.Context(), show)
	must(f.T, err)
	place := regexp.MustCompile(`(binlog\.\d+)\D+(\d+)`).FindStringSubmatch(lines[0])
	// The time lies in a second of its own, since some servers log no fraction.
	const nextSecond = "DO SLEEP(1.01-MICROSECOND(NOW(6))/1e6)"
	f.exec(f.source, nextSecond)
	marks := map[string]string{"offset": place[1] + ":" + place[2], "time": f.value(f.source, "SELECT NOW(6)")}
	f.exec(f.source, nextSecond)
	if set := f.value(f.source, gtids); set != "" {
		marks["GTIDs"] = set
	}
	return marks
}

// eachOwnSource is eachPosition for tests that need a binlog to themselves.
func eachOwnSource(t *testing.T, test func(*fixture)) {
	for name, spec := range map[string]servers.Spec{
		"GTIDs": {Version: servers.MySQL84, Flags: servers.GTIDFlags()}, "files": {Version: servers.MySQL84}, "MariaDB": {Version: servers.MariaDB},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newFixture(t, private(t, spec), loadingTarget(t, spec.Version)))
		})
	}
}

// into points the fixture at a pipeline and a target database of their own.
func (f *fixture) into(name string) (database string) {
	database = f.database + "_" + name
	f.targetURL, f.flags = f.target.URL("apply", database), []string{"--name", database}
	return database
}

func TestStartAndUntil(t *testing.T) {
	eachOwnSource(t, func(f *fixture) {
		f.write(twoTables + "CREATE TABLE log (n INT); INSERT INTO log VALUES (1); FLUSH BINARY LOGS; INSERT INTO log VALUES (2)")
		from := f.mark()
		f.write("INSERT INTO log VALUES (3); FLUSH BINARY LOGS; UPDATE a SET v=5; DELETE FROM b; CREATE TABLE later (n INT); ALTER TABLE later ADD w INT; INSERT INTO log VALUES (4)")
		until := f.mark()
		f.write("INSERT INTO log VALUES (5); INSERT INTO later VALUES (1,1)")
		for way := range from {
			database := f.into(way)
			rows := strings.ReplaceAll("SELECT CONCAT_WS(' ', GROUP_CONCAT(n ORDER BY n), (SELECT v FROM @.a), (SELECT COUNT(*) FROM @.later)) FROM @.log", "@", database)
			f.exec(f.target, fmt.Sprintf("CREATE DATABASE %s; CREATE TABLE %[1]s.log (n INT) SELECT 0 n", database)) // as from a dump
			f.verb(0, "run", "--start", from[way], "--until", until[way])
			f.expect(f.target, rows, "0,3,4 5 0")
			f.verb(0, "run", "--until", until[way])
			f.expect(f.target, rows, "0,3,4 5 0")
			f.verb(0, "run", "--start", from[way], "--until", "caught-up") // a start counts only once
			f.expect(f.target, rows, "0,3,4,5 5 1")
			contains(f.T, f.verb(1, "run", "--until", until[way]).Stderr.String(), "until_refused", "lies past")
			if _, hasGTIDs := from["GTIDs"]; hasGTIDs == strings.HasPrefix(f.status().Position, "binlog.") {
				f.Errorf("from %s, the position is %s", way, f.status().Position)
			}
		}

		database := f.into("latest")
		f.verb(0, "run", "--start", "Latest", "--until", "caught-up")
		f.write("INSERT INTO log VALUES (6); DELETE FROM log WHERE n=1")
		f.catchUp()
		f.expect(f.target, "SELECT GROUP_CONCAT(n) FROM "+database+".log", "6")

		database = f.into("refused")
		refused := func(start string, texts ...string) {
			f.Helper()
			contains(f.T, f.verb(1, "run", "--start", start).Stderr.String(), append(texts, "start_refused")...)
		}
		file, offset, _ := strings.Cut(from["offset"], ":")
		number, _ := strconv.Atoi(offset)
		refused(fmt.Sprint(file, ":", number-9), "inside the transaction")
		refused("2001-01-01 00:00:00", "does not cover")
		refused("2999-01-01 00:00:00", "future")
		refused("7-7-7")
		f.write("ALTER TABLE a ADD w INT")
		for _, start := range from {
			refused(start, "ALTER", f.database+".a")
		}
		f.eventually("the file is purged", func() bool {
			f.write("FLUSH BINARY LOGS; PURGE BINARY LOGS BEFORE '2037-01-01'")
			return f.source.Script(f.Context(), "", "SHOW BINLOG EVENTS IN '"+file+"' LIMIT 1") != nil
		})
		for _, start := range from {
			refused(start, "does not cover")
		}
		f.expect(f.target, "SELECT COUNT(*) FROM information_schema.schemata WHERE schema_name='"+database+"'", "0")
	})
}

func TestUntilInTheFuture(t *testing.T) {
	t.Parallel()
	f := newFixture(t, private(t, servers.Spec{Version: servers.MySQL84, Flags: servers.GTIDFlags()}), loadingTarget(t, servers.MySQL84))
	f.write(twoTables)
	origin, last, _ := strings.Cut(f.value(f.source, "SELECT @@gtid_executed"), ":1-")
	number, _ := strconv.Atoi(last)
	ahead := func(n int) string { return fmt.Sprintf("%s:%d", origin, number+n) }
	f.verb(0, "run", "--until", ahead(0)) // a source at rest can be copied as of now
	p := f.launch(nil, "run", "--until", ahead(2))
	f.await(p, "leading")
	contains(t, f.verb(1, "run", "--until", ahead(1)).Stderr.String(), "another instance leads")
	f.write("UPDATE a SET v=2; UPDATE a SET v=3; UPDATE a SET v=4")
	f.exits(p, 0)
	f.expect(f.target, "SELECT v FROM {db}.a", "3")

	f.verb(0, "run", "--until", f.value(f.source, "SELECT NOW(6) + INTERVAL 1 SECOND")) // though nothing follows
	f.equal()

	f.write("ALTER TABLE a ADD n INT AUTO_INCREMENT UNIQUE; UPDATE a SET v=5")
	contains(t, f.verb(1, "run", "--until", ahead(4)).Stderr.String(), "until_refused", "not copied yet")
}

func TestDelay(t *testing.T) {
	t.Parallel()
	f := usual(t)
	f.lease("2s")
	f.write("CREATE TABLE t (id INT PRIMARY KEY, at DATETIME(6)); INSERT INTO t VALUES (1, NULL)")
	p := f.launch(nil, "run", "--delay", "1h")
	f.eventually("the first copy is not delayed", func() bool { return strings.Contains(p.Stderr.String(), "table is live") })
	f.stop(p)
	f.write("DELETE FROM t")
	p = f.launch(nil, "run", "--delay", "1h")
	f.eventually("the lag outgrows the lease", func() bool { s := f.status(); return s.State == "following" && s.LagSeconds > 3 })
	f.expect(f.target, "SELECT COUNT(*) FROM {db}.t", "1")
	f.stop(p)

	f.launch(nil, "run", "--delay", "2s")
	f.write("INSERT INTO t VALUES (2, UTC_TIMESTAMP(6))")
	f.wait()
	f.expect(f.target, "SELECT UTC_TIMESTAMP(6) >= at + INTERVAL 2 SECOND FROM {db}.t", "1")
}
