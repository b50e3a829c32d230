package withholding

import (
	"fmt"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// It pins what docs/security.md says of the state database. It is not parallel: the
// commit of an XA transaction makes a pipeline that started after its PREPARE copy again.
func TestRowContentInTheState(t *testing.T) {
	f := harness.On(t, servers.MariaDB)
	state := f.Database + "_state"
	f.Configure("target: {state_database: '" + state + "'}\ntables: [{from: t, exclude_columns: [hidden]}]")
	f.Write("CREATE TABLE t (id VARCHAR(20) PRIMARY KEY, v TEXT, hidden TEXT); INSERT INTO t VALUES ('the-key', 'the-value', 'the-hidden')")
	f.Start()
	f.Wait()
	holds := func(want ...string) {
		t.Helper()
		var got []string
		for _, text := range []string{"the-key", "the-value", "the-hidden", "xa-value", "xa-hidden"} {
			if strings.Contains(f.ValuesIn(state), text) {
				got = append(got, text)
			}
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("the state holds %q, want %q", got, want)
		}
	}
	holds()
	xid := "'" + f.Database + "'"
	f.Write("XA START " + xid + "; INSERT INTO t VALUES ('x', 'xa-value', 'xa-hidden'); XA END " + xid + "; XA PREPARE " + xid)
	f.Wait()
	holds("xa-value")
	f.Write("XA COMMIT " + xid)
	f.Wait()
	f.Meddle("UPDATE t SET v='' WHERE id='the-key'")
	f.Verb(3, "verify")
	holds("the-key")
}
