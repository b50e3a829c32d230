package integration

import (
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/servers"
)

func TestRefreshUnderLoad(t *testing.T) {
	eachPosition(t, func(f *fixture) {
		f.env = []string{"REPLICATORD_CHUNK_BYTES=1KiB"}
		stop := counters(f)
		f.meddle("ALTER TABLE t ADD KEY mine (n, id); UPDATE t SET n=-1")
		f.exits(f.launch(nil, "refresh", f.database+".t"), 0)
		f.write("ALTER TABLE t ADD seq INT AUTO_INCREMENT UNIQUE")
		stop()
		f.meddle("ALTER TABLE t DROP KEY mine")
		f.equal()
		if table := f.table("t"); table.Recopies != 2 {
			f.Fatalf("status is %+v", table)
		}
	})
}

func TestOtherTablesStayFreshDuringARefresh(t *testing.T) {
	for name, key := range map[string]string{"keyed": "PRIMARY KEY", "keyless": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := usual(t)
			f.write(twoTables + "CREATE TABLE big (id INT " + key + "); INSERT INTO big SELECT n FROM " + numbers(100000))
			f.catchUp()
			f.env = []string{"REPLICATORD_CHUNK_BYTES=256", "REPLICATORD_COPY_WORKERS=1"}
			refresh := f.hooked("chunk-read", 2, "note")
			f.launch(nil, "refresh", "big")
			f.await(refresh, "leading")
			f.eventually("the copy runs", func() bool { return f.table("big").State == "copying" })
			f.write("UPDATE a SET v=2")
			f.eventually("the row arrives", func() bool { return f.value(f.target, "SELECT v FROM {db}.a") == "2" })
			f.expect(f.target, "SELECT COUNT(*) FROM {db}.big", "100000")
			if table := f.table("big"); table.State != "copying" {
				t.Fatalf("status is %+v", table)
			}
		})
	}
}

func TestRecopyAsk(t *testing.T) {
	t.Parallel()
	f := usual(t)
	f.configure("recopy: ask")
	f.write(twoTables)
	f.start()
	f.wait()
	f.write("ALTER TABLE a ADD n INT AUTO_INCREMENT UNIQUE; UPDATE a SET v=2; UPDATE b SET v=2")
	contains(t, f.exits(f.launch(nil, "wait"), 1).Stderr.String(), "refresh_needed", f.database+".a")
	f.refused("refresh_needed")
	f.expect(f.target, "SELECT CONCAT(a.v, b.v) FROM {db}.a, {db}.b", "12")
	if table := f.table("a"); table.State != "awaiting_refresh" {
		t.Fatalf("status is %+v", table)
	}
	contains(t, f.exits(f.launch(nil, "refresh", "typo"), 1).Stderr.String(), "table_not_found")
	f.exits(f.launch(nil, "refresh"), 2)
	f.exits(f.launch(nil, "refresh", "a"), 0)
	f.equal()
}

func TestRefreshAllAfterTheBinlogIsLost(t *testing.T) {
	for _, c := range []struct {
		name  string
		spec  servers.Spec
		lose  string
		error string
	}{
		{"purged", servers.Spec{Version: servers.MySQL84}, "FLUSH BINARY LOGS; PURGE BINARY LOGS BEFORE '2037-01-01'", "binlog_unavailable"},
		{"reset", servers.Spec{Version: servers.MySQL84, Flags: servers.GTIDFlags()}, "RESET BINARY LOGS AND GTIDS", "source_changed"},
		{"MariaDB reset", servers.Spec{Version: servers.MariaDB}, "RESET MASTER", "source_changed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, private(t, c.spec), loadingTarget(t, c.spec.Version))
			f.write(twoTables + "CREATE TABLE gone (x INT); CREATE TABLE steady (x INT); INSERT INTO steady VALUES (1),(1)")
			f.catchUp()
			f.write("UPDATE b SET v=2")
			f.catchUp()
			// As many transactions follow as the position counts, so GTIDs alone show nothing.
			f.write("ALTER TABLE a ADD w INT; CREATE TABLE c (x INT); DROP TABLE gone;" + c.lose + ";" + strings.Repeat("UPDATE b SET v=v+1;", 50))
			f.refused(c.error, "refresh --all")
			stop := watchCount(f, "steady", 2)
			f.exits(f.launch(nil, "refresh", "--all"), 0)
			stop()
			f.equalTables("a", "b", "c", "steady")
			if table := f.table("gone"); table.State != "detached" {
				t.Fatalf("status is %+v", table)
			}
		})
	}
}
