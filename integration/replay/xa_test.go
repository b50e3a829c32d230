package replay

import (
	"fmt"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// Each has a source of its own: an XA COMMIT concerns every pipeline on its server.
func TestXAAcrossRestarts(t *testing.T) {
	t.Parallel()
	for _, version := range []servers.Version{servers.MySQL84, servers.MariaDB} {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			f := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: version}), harness.LoadingTarget(t, version))
			prepare := func(xid, statement string) {
				f.Write(fmt.Sprintf("XA START '%s'; %s; XA END '%[1]s'; XA PREPARE '%[1]s'", xid, statement))
			}
			// A server lets go of a prepared transaction a moment after its client has left.
			conclude := func(statement string) {
				f.Eventually(statement, func() bool { return f.Source.Script(t.Context(), "", statement) == nil })
			}
			f.Env = []string{"REPLICATORD_BATCH_BYTES=4KiB"}
			f.Write(harness.TwoTables + "CREATE TABLE bare (n INT)")
			f.CatchUp()
			prepare("kept", "INSERT INTO a SELECT n+2, n FROM "+harness.Numbers(3000)+"; INSERT INTO bare VALUES (1)")
			prepare("undone", "UPDATE b SET v=9; INSERT INTO bare VALUES (2)")
			f.Write("INSERT INTO bare VALUES (3)")
			f.CatchUp()
			f.Equal()
			conclude("XA COMMIT 'kept'")
			conclude("XA ROLLBACK 'undone'")
			f.Exits(f.Hooked("before-commit", 1, "kill"), -1)
			f.CatchUp()
			f.Equal()
			f.NoRecopies()
			f.Expect(f.Target, "SELECT COUNT(*) FROM _replicatord.replicatord_prepared WHERE pipeline='{db}'", "0")

			prepare("straddles", "INSERT INTO bare VALUES (4); UPDATE b SET v=4")
			f.Exits(f.Launch(nil, "refresh", "bare", "b"), 0)
			conclude("XA COMMIT 'straddles'")
			f.CatchUp()
			f.Equal()
		})
	}
}
