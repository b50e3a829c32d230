package integration

import (
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/servers"
)

// A commit that waits for a semi-synchronous replica is in the binlog, and not
// yet visible. A chunk read meanwhile must not bury its row under the old one.
func TestCommitHeldBySemiSync(t *testing.T) {
	plugin := []string{"--plugin-load-add=semisync_source.so", "--rpl-semi-sync-source-timeout=600000"}
	for name, spec := range map[string]servers.Spec{
		"GTIDs":    {Version: servers.MySQL84, Flags: append(servers.GTIDFlags(), plugin...)},
		"no GTIDs": {Version: servers.MySQL84, Flags: plugin},
		"MariaDB": {Version: servers.MariaDB, Flags: []string{
			"--rpl-semi-sync-master-timeout=600000", "--rpl-semi-sync-master-wait-point=AFTER_SYNC",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := private(t, spec)
			t.Run("skipped at the start", func(t *testing.T) { heldCommit(t, source, false) })
			t.Run("replayed during the copy", func(t *testing.T) { heldCommit(t, source, true) })
		})
	}
}

func heldCommit(t *testing.T, source *servers.Server, midCopy bool) {
	f := newFixture(t, source, loadingTarget(t, source.Version))
	f.env = []string{"REPLICATORD_CHUNK_BYTES=1KiB"}
	f.write("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9)); INSERT INTO t SELECT n, 'old' FROM " + numbers(500))
	if midCopy {
		f.exits(f.hooked("after-chunk-commit", 2, "kill"), -1)
	}
	role := "source"
	if source.Version == servers.MariaDB {
		role = "master"
	}
	f.exec(source, "SET GLOBAL rpl_semi_sync_"+role+"_enabled=ON")
	committed := make(chan error, 1)
	go func() {
		committed <- source.Script(t.Context(), f.database, "BEGIN; UPDATE t SET v='new' WHERE id=490; DELETE FROM t WHERE id=495; COMMIT")
	}()
	f.eventually("the commit waits", func() bool {
		return f.value(source, "SELECT COUNT(*) FROM information_schema.processlist WHERE state LIKE '%semi-sync ACK%'") == "1"
	})
	f.expect(source, "SELECT v FROM {db}.t WHERE id=490", "old")

	// Either sign shows that the copy has had its chance to read the old row.
	p := f.hooked("not-visible", 30, "note")
	f.eventually("the copy waits, or ends", func() bool {
		log := p.Stderr.String()
		return strings.Contains(log, "hook not-visible") || strings.Contains(log, "waiting for a transaction") || strings.Contains(log, "table is live")
	})
	f.exec(source, "SET GLOBAL rpl_semi_sync_"+role+"_enabled=OFF")
	must(t, <-committed)
	f.wait()
	f.equal()
	f.expect(f.target, "SELECT v FROM {db}.t WHERE id=490", "new")
}
