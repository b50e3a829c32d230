package copyplan

import (
	"testing"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/position"
)

func TestProvesSource(t *testing.T) {
	mysql, mariaDB := server.Info{Identity: "uuid"}, server.Info{MariaDB: true, Identity: "server_id 1"}
	inFile := position.Position{Server: "server_id 1", GTIDs: "0-1-5", Fingerprint: position.Fingerprint{Created: 7}}
	for name, c := range map[string]struct {
		other             target.Namesake
		source            server.Info
		fileChecked, want bool
	}{
		"the same MySQL":            {other: target.Namesake{Position: position.Position{Server: "uuid"}}, source: mysql, want: true},
		"a replica with its GTIDs":  {other: target.Namesake{Position: position.Position{Server: "other", GTIDs: "other:1-5"}}, source: mysql, want: true},
		"no GTIDs to hold":          {other: target.Namesake{Position: position.Position{Server: "other"}}, source: mysql},
		"MariaDB's very file":       {other: target.Namesake{Position: inFile}, source: mariaDB, fileChecked: true, want: true},
		"only MariaDB's numbers":    {other: target.Namesake{Position: inFile}, source: mariaDB},
		"a MariaDB of the same age": {other: target.Namesake{Position: inFile, Plan: tablestate.StoredPlan{Origin: "elsewhere"}}, source: mariaDB, fileChecked: true},
	} {
		if got := provesSource(c.other, c.source, c.fileChecked); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
