package copying

import (
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// A commit that waits for a semi-synchronous replica is in the binlog, and not
// yet visible. A chunk read meanwhile must not bury its row under the old one.
func TestCommitHeldBySemiSync(t *testing.T) {
	t.Parallel()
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
			source := harness.Private(t, spec)
			t.Run("skipped at the start", func(t *testing.T) { heldCommit(t, source, false) })
			t.Run("replayed during the copy", func(t *testing.T) { heldCommit(t, source, true) })
		})
	}
}

func heldCommit(t *testing.T, source *servers.Server, midCopy bool) {
	f := harness.NewFixture(t, source, harness.LoadingTarget(t, source.Version))
	f.Env = []string{"REPLICATORD_CHUNK_BYTES=1KiB"}
	f.Write("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9)); INSERT INTO t SELECT n, 'old' FROM " + harness.Numbers(500))
	if midCopy {
		f.Exits(f.Hooked("after-chunk-commit", 2, "kill"), -1)
	}
	role := "source"
	if source.Version == servers.MariaDB {
		role = "master"
	}
	f.Exec(source, "SET GLOBAL rpl_semi_sync_"+role+"_enabled=ON")
	committed := make(chan error, 1)
	go func() {
		committed <- source.Script(t.Context(), f.Database, "BEGIN; UPDATE t SET v='new' WHERE id=490; DELETE FROM t WHERE id=495; COMMIT")
	}()
	f.Eventually("the commit waits", func() bool {
		return f.Value(source, "SELECT COUNT(*) FROM information_schema.processlist WHERE state LIKE '%semi-sync ACK%'") == "1"
	})
	f.Expect(source, "SELECT v FROM {db}.t WHERE id=490", "old")

	// Either sign shows that the copy has had its chance to read the old row.
	p := f.Hooked("not-visible", 30, "note")
	f.Eventually("the copy waits, or ends", func() bool {
		log := p.Stderr.String()
		return strings.Contains(log, "hook not-visible") || strings.Contains(log, "waiting for a transaction") || strings.Contains(log, "table is live")
	})
	f.Exec(source, "SET GLOBAL rpl_semi_sync_"+role+"_enabled=OFF")
	harness.Must(t, <-committed)
	f.Wait()
	f.Equal()
	f.Expect(f.Target, "SELECT v FROM {db}.t WHERE id=490", "new")
}
