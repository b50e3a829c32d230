package target

import (
	"strings"
	"testing"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/support/mysqltest"
)

func TestARefusedCommitIsTooLargeOnlyIfASmallOneSucceeds(t *testing.T) {
	for name, c := range map[string]struct {
		limit    string
		refusals int
		want     fault.Code
	}{
		"the group takes a small one": {"1000", 1, fault.ServerLimit},
		"the member commits nothing":  {"1000", 2, fault.ServerBusy},
		"there is no limit":           {"0", 1, fault.ServerBusy},
	} {
		t.Run(name, func(t *testing.T) {
			fake := &mysqltest.Server{Variables: map[string]string{groupSizeLimit: c.limit}}
			fake.Answer = func(statement string) *mysqltest.Reply {
				switch {
				case statement == "COMMIT" && c.refusals > 0:
					c.refusals--
					return &mysqltest.Reply{Error: server.ErrReplicationHook}
				case strings.Contains(statement, preparedTable), statement == "COMMIT", statement == "ROLLBACK", statement == "BEGIN":
					return &mysqltest.Reply{}
				}
				return nil
			}
			store := &Store{Conn: fake.Start(t).Connect(t)}
			if err := store.explainCommit(t.Context(), store.Exec(t.Context(), "COMMIT")); !fault.Is(err, c.want) {
				t.Errorf("got %v, want %s", err, c.want)
			}
		})
	}
}
