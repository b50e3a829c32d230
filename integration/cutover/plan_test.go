package cutover

import (
	"fmt"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// running returns a pipeline that has caught up, and may be cut over.
func running(t *testing.T, from, to servers.Version, script, yaml string) harness.Switchable {
	t.Helper()
	s := harness.NewSwitchable(t, from, to)
	if script != "" {
		s.Write(script)
	}
	if yaml != "" {
		s.Configure(yaml)
	}
	s.GrantAsPrinted()
	s.Start()
	s.Wait()
	return s
}

func onMariaDB(t *testing.T, script, yaml string) harness.Switchable {
	t.Helper()
	return running(t, servers.MariaDB, servers.MariaDB, script, yaml)
}

// blockedBy demands a blocker for each text, and no other.
func blockedBy(s harness.Switchable, texts ...string) []harness.Finding {
	s.Helper()
	blockers := s.Cutover(min(1, len(texts)), "--dry-run", "--timeout", "2s").Plan.Blockers
	if len(blockers) != len(texts) {
		s.Fatalf("the blockers are %+v, want %q", blockers, texts)
	}
	harness.Contains(s.T, fmt.Sprint(blockers), texts...)
	return blockers
}

func TestDryRunChangesNothingAndListsRisks(t *testing.T) {
	t.Parallel()
	for _, version := range harness.SampleOfServers() {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			s := harness.NewSwitchable(t, version, version)
			s.Exec(s.Source, "CREATE DATABASE other; CREATE TABLE other.bystander (id INT PRIMARY KEY); CREATE USER job")
			if privilege := harness.WritesThroughReadOnly(version); version == servers.MySQL57 {
				s.Exec(s.Source, "GRANT "+privilege+" ON *.* TO job")
			} else {
				s.Exec(s.Source, "CREATE ROLE operators; GRANT "+privilege+" ON *.* TO operators; GRANT operators TO job")
			}
			s.CatchUp()
			for _, blocker := range s.Cutover(1, "--dry-run").Plan.Blockers {
				if blocker.Code != "grant_missing" {
					t.Fatalf("%+v blocks", blocker)
				}
				s.Apply(*blocker.Fix)
			}
			binlogs := func() string {
				return fmt.Sprint(s.Lines(s.Source, "SHOW BINARY LOGS"), s.Lines(s.Target, "SHOW BINARY LOGS"))
			}
			before := binlogs()
			plan := s.Cutover(0, "--dry-run").Plan
			if after := binlogs(); after != before {
				t.Errorf("the binlogs have gone from %s to %s", before, after)
			}
			s.ExpectPrimary(s.Source)
			harness.Contains(t, fmt.Sprint(plan.Steps), "CREATE DATABASE IF NOT EXISTS `_replicatord`", "read_only=ON", "Commit point", "read_only=OFF")
			harness.Contains(t, fmt.Sprint(plan.Risks), "no verification", "would be fenced too: other.bystander")
			if risk := harness.Find(plan.Risks, "cutover_risk", "can write through the fence: job@%, root@"); risk == nil || strings.Contains(risk.Message, "repl@") {
				t.Errorf("the risks are %+v", plan.Risks)
			}
			lost := harness.Find(plan.Risks, "cutover_risk", "cannot keep the fence")
			if persists := !version.IsMariaDB() && version != servers.MySQL57; persists != (lost == nil) || lost != nil && lost.Fix.Setting != "read_only=ON" {
				t.Errorf("of a restart, the plan says %+v", lost)
			}
			s.Verb(0, "verify")
			if risks := s.Cutover(0, "--dry-run").Plan.Risks; harness.Find(risks, "cutover_risk", "no verification") != nil {
				t.Error("the verification does not count")
			}
			asking := s.Launch(nil, "cutover")
			fmt.Fprintln(asking.Stdin, "n")
			harness.Contains(t, s.Exits(asking, 1).Stderr.String(), "declined")
			s.ExpectPrimary(s.Source)
		})
	}
}

func TestAProcedureThatWritesThroughTheFenceIsNamed(t *testing.T) {
	t.Parallel()
	for _, version := range harness.SampleOfServers() {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			s := harness.NewSwitchable(t, version, version)
			for _, server := range []*servers.Server{s.Source, s.Target} {
				s.Exec(server, "SET GLOBAL log_bin_trust_function_creators=ON; GRANT EXECUTE ON "+s.Database+".* TO app")
			}
			s.Write(`CREATE PROCEDURE as_root() INSERT INTO effects VALUES (1);
				CREATE PROCEDURE as_caller() SQL SECURITY INVOKER INSERT INTO effects VALUES (2);
				DELIMITER //
				CREATE FUNCTION f() RETURNS INT BEGIN INSERT INTO effects VALUES (3); RETURN 1; END //`)
			s.Configure("objects: [routines]")
			s.GrantAsPrinted()
			s.Start()
			s.Wait()
			risk := harness.Find(s.Cutover(0).Plan.Risks, "cutover_risk", "these procedures")
			if risk == nil || !strings.HasSuffix(risk.Message, ": "+s.Database+".as_root") {
				t.Fatalf("the risk is %+v", risk)
			}
			for _, call := range []string{"CALL as_caller()", "SELECT f()", "CALL as_root()"} {
				_, _ = s.OpenAsApplication(s.Source).ExecContext(t.Context(), call) // The rows tell.
			}
			s.Expect(s.Source, "SELECT GROUP_CONCAT(serial) FROM {db}.effects", "1")
			s.Blocked("fence_breached")
		})
	}
}

func TestBlockers(t *testing.T) {
	t.Parallel()
	s := onMariaDB(t, "CREATE TABLE a (id INT PRIMARY KEY, v INT DEFAULT 3, KEY by_v (v))", "")
	blockedBy(s)

	s.Meddle("ALTER TABLE a DROP KEY by_v, ALTER v DROP DEFAULT")
	blockedBy(s, "lacks the default of column v, and lacks the index by_v")
	s.Meddle("ALTER TABLE a ADD KEY other_name (v), ALTER v SET DEFAULT 3")

	session, err := s.Open(s.Source).Conn(t.Context())
	harness.Must(t, err)
	defer session.Close()
	run := func(statements string) {
		_, err := session.ExecContext(t.Context(), statements)
		harness.Must(t, err)
	}
	run("BEGIN; INSERT INTO a VALUES (1, 1)")
	s.Eventually("the transaction is long", func() bool {
		return s.Launch(nil, "cutover", "--dry-run", "--timeout", "2s").Wait() == 1
	})
	blockedBy(s, "has been writing on the source")
	run("COMMIT; XA START 'x'; INSERT INTO a VALUES (2, 2); XA END 'x'; XA PREPARE 'x'")
	harness.Contains(t, fmt.Sprint(s.Cutover(1, "--dry-run").Plan.Blockers), "an XA transaction stays prepared")
	run("XA COMMIT 'x'")

	s.Wait()
	s.Verb(0, "pause")
	blockedBy(s, "paused")
	s.Verb(0, "resume")
	s.Wait()
	blockedBy(s)
	harness.Contains(t, s.Verb(1, "cutover", "--back", "--yes").Stderr.String(), "nothing to go back from")
	harness.Contains(t, s.Verb(1, "cutover", "--finish", "--yes").Stderr.String(), "no way back to end")
	s.ExpectPrimary(s.Source)
}

func TestLagAndTablesThatAreNotLiveBlock(t *testing.T) {
	t.Parallel()
	s := harness.NewSwitchable(t, servers.MariaDB, servers.MariaDB)
	s.Configure("recopy: ask")
	s.GrantAsPrinted()
	s.CatchUp()
	s.Write("INSERT INTO writes (serial) VALUES (1)")
	s.Eventually("the lag shows", func() bool { return s.Status().LagSeconds > 1 })
	blockedBy(s, "behind")
	s.Write("ALTER TABLE writes ADD token CHAR(36) DEFAULT (UUID())")
	s.Refused("refresh_needed")
	harness.Contains(t, fmt.Sprint(s.Cutover(1).Plan.Blockers), "writes is awaiting_refresh, and not live")
	s.ExpectPrimary(s.Source)
}

func TestWhatTheOtherFlavorLacksBlocks(t *testing.T) {
	t.Parallel()
	s := running(t, servers.MariaDB, servers.MySQL84, `CREATE TABLE a (id INT PRIMARY KEY, v INT CHECK (v>0), twice INT AS (2*v) STORED);
		CREATE TABLE b (id UUID PRIMARY KEY); CREATE SEQUENCE numbers`, "")
	plan := s.Cutover(1, "--dry-run").Plan
	harness.Contains(t, fmt.Sprint(plan.Blockers), "lacks the generation expression of column twice", ".b cannot be brought back", "lacks the sequence")
	harness.Contains(t, fmt.Sprint(plan.Risks), "lacks CHECK constraints", "has binary(16) in place of uuid")
	s.Write("ALTER TABLE a DROP twice; DROP SEQUENCE numbers")
	s.Cutover(0, "--no-reverse")
	s.ExpectPrimary(s.Target)
}
