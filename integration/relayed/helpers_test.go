package relayed

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// onMariaDB is a fixture with a source of its own, whose commits outlast its death.
func onMariaDB(t *testing.T, flags ...string) *harness.Fixture {
	t.Helper()
	return harness.NewFixture(t, harness.Private(t, harness.CrashSafe(servers.MariaDB, flags...)), harness.LoadingTarget(t, servers.MariaDB))
}

// useRelays gives all that is launched from now on these relays, with the source's password.
func useRelays(f *harness.Fixture, addresses ...string) {
	f.Env = append(f.Env, "REPLICATORD_RELAY=mysql://repl@"+strings.Join(addresses, ","))
}

// awaitReading waits until the leader reads at an address.
func awaitReading(f *harness.Fixture, from, address string) (status harness.Status) {
	f.Helper()
	f.Eventually(fmt.Sprintf("the leader reads the %s at %s", from, address), func() bool {
		status = f.Status()
		return status.Reading != nil && status.Reading.From == from && status.Reading.Address == "repl@"+address
	})
	return status
}

// purgeBehind has the source purge all its transactions, once a relay has them.
func purgeBehind(f *harness.Fixture, r *harness.Relay) {
	f.Helper()
	f.Write("FLUSH BINARY LOGS")
	r.Reach(f.Source)
	f.PurgeBinlog()
	r.Reach(f.Source)
}

func kill(f *harness.Fixture, s *servers.Server) {
	f.Helper()
	harness.Must(f.T, s.Crash(f.Context()))
}

func revive(f *harness.Fixture, s *servers.Server) {
	f.Helper()
	harness.Must(f.T, s.Revive(f.Context()))
}

// contents lists the columns and the rows of each table in the databases whose names begin with the fixture's.
func contents(f *harness.Fixture, s *servers.Server) (lines []string) {
	f.Helper()
	const ours = "table_schema IN ('{db}', '{db}_more')"
	lines = f.Lines(s, "SELECT table_schema, table_name, ordinal_position, column_name, column_type, collation_name, column_comment FROM information_schema.columns WHERE "+ours)
	for _, table := range f.Lines(s, "SELECT CONCAT(table_schema, '.', table_name) FROM information_schema.tables WHERE "+ours) {
		table = strings.Trim(table, `" `)
		lines = append(append(lines, table), f.Lines(s, "SELECT * FROM "+table)...)
	}
	return lines
}

// awaitRow waits until a query that gives one number gives 1 on a server.
func awaitRow(f *harness.Fixture, s *servers.Server, query string) {
	f.Helper()
	f.Eventually(query, func() bool {
		var n int
		return s.Root.QueryRowContext(f.Context(), strings.ReplaceAll(query, "{db}", f.Database)).Scan(&n) == nil && n == 1
	})
}

func expectContents(f *harness.Fixture, s *servers.Server, want []string) {
	f.Helper()
	if got := contents(f, s); !slices.Equal(got, want) {
		f.Fatalf("the server has\n%s\nand the source had\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
