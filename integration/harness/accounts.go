package harness

import (
	"strings"

	"github.com/replicatord/replicatord/integration/servers"
)

// BothGrants starts a statement that lets its accounts be source and target.
const BothGrants = "GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP ON *.* TO "

// Account gives the fixture an account of its own on one side.
func (f *Fixture) Account(s *servers.Server, grants ...string) string {
	user := f.Database + "_user"
	f.Exec(s, "CREATE USER "+user+" IDENTIFIED BY '"+servers.Password+"'")
	for _, grant := range grants {
		f.Exec(s, "GRANT "+strings.ReplaceAll(grant, "{db}", f.Database)+" TO "+user)
	}
	return user
}

// TargetGrants are the least that a target's account needs.
const TargetGrants = "SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP"
