package states

import (
	"crypto/sha256"
	endian "encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
	"github.com/replicatord/replicatord/pkg/position"
)

var verbInHelp = regexp.MustCompile(`(?m)^  ([a-z]+)  `)

func TestNewerFormatIsRefusedByEveryVerb(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	state := f.Database + "_state"
	f.Write(harness.TwoTables)
	f.Flags = []string{"--state-database", state}
	leader := f.Start()
	f.Wait()
	// This is how a migration begins.
	f.Exec(f.Target, fmt.Sprintf("BEGIN; UPDATE %s.replicatord_format SET version=version+1; UPDATE %[1]s.replicatord_leases SET token=''; COMMIT", state))
	f.Write("UPDATE a SET v=v+1")
	f.Await(leader, "lease_lost")
	before := f.Dump(f.Database, state)
	f.Await(leader, "state_unreadable")
	f.Stop(leader)

	help, err := harness.Binary.Run(t.Context(), "--help")
	harness.Must(t, err)
	verbs := verbInHelp.FindAllStringSubmatch(help.Stdout.String(), -1)
	if len(verbs) < 15 {
		t.Fatalf("found only the verbs %q", verbs)
	}
	arguments := map[string][]string{"run": {"--until", "caught-up"}, "refresh": {"--all"}, "skip": {"--yes"}, "reset": {"--yes"}, "disclose": {"--yes", "a"}}
	for _, match := range verbs {
		verb := match[1]
		if slices.Contains([]string{"scan", "relay", "version", "completion"}, verb) { // these read no state
			continue
		}
		p := f.Verb(1, verb, arguments[verb]...)
		harness.Contains(t, p.Stdout.String()+p.Stderr.String(), "state_unreadable", "upgrade replicatord")
	}
	if after := f.Dump(f.Database, state); after != before {
		t.Errorf("the target was\n%s\nand is\n%s", before, after)
	}
}

// Instances of two releases meet only through these locks.
func TestLockNamesStay(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write(harness.TwoTables)
	f.CatchUp()
	other, err := f.Target.Root.Conn(t.Context())
	harness.Must(t, err)
	defer other.Close()
	lock := func(purpose string) string {
		return fmt.Sprintf("replicatord %s %.16x", purpose, sha256.Sum256([]byte("_replicatord\x00"+f.Database)))
	}
	_, err = other.ExecContext(t.Context(), "DO GET_LOCK(?, 60), GET_LOCK(?, 60)", lock("leader"), lock("ddl"))
	harness.Must(t, err)
	f.Start()
	for _, name := range []string{lock("leader"), lock("ddl")} {
		f.Eventually("an instance waits for "+name, func() bool {
			return f.Value(f.Target, "SELECT COUNT(*) FROM information_schema.processlist WHERE state='User lock' AND LOCATE('"+name+"', info)") == "1"
		})
		_, err = other.ExecContext(t.Context(), "DO RELEASE_LOCK(?)", name)
		harness.Must(t, err)
	}
	f.Wait()
}

// The dumps cannot show this, since their binlog files are gone.
func TestStoredFingerprintStays(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: servers.MariaDB, Flags: []string{"--log-bin={dir}/binlog"}}), harness.LoadingTarget(t, servers.MariaDB))
	f.Write(harness.TwoTables)
	f.CatchUp()
	f.Write("UPDATE a SET v=v+1")
	f.CatchUp()
	var p position.Position
	harness.Must(t, json.Unmarshal([]byte(f.Value(f.Target, "SELECT position FROM _replicatord.replicatord_pipelines WHERE pipeline='{db}'")), &p))
	file := []byte(harness.Read(t, filepath.Join(f.Source.Dir, p.File)))
	const magic, xidEvent, checksum = 4, 31, 4
	start := p.Offset - xidEvent
	want := position.Fingerprint{Created: endian.LittleEndian.Uint32(file[magic:]), Start: start, Sum: crc32.ChecksumIEEE(file[start : p.Offset-checksum])}
	if p.Fingerprint != want {
		t.Errorf("the fingerprint is %+v, want %+v", p.Fingerprint, want)
	}
}

// The first release stored no ledger, and accepted rules that matched nothing.
func TestMigrationNeedsOnlyRowPrivileges(t *testing.T) {
	t.Parallel()
	source := harness.Private(t, servers.Spec{Version: servers.MySQL84, Flags: servers.GTIDFlags()})
	target := harness.Private(t, servers.Spec{Version: servers.MySQL84}) // the story's databases have fixed names
	s := newStory(t, "live.txtar", source, target)
	s.restore(filepath.Join("1", "live.sql"))
	s.TargetURL = s.Target.URL(s.Account(s.Target, "SELECT, INSERT, UPDATE, DELETE ON *.*"), "")
	s.Env = append(s.Env, "REPLICATORD_CREATE_TABLES=false")
	s.Exec(s.Target, "INSERT INTO "+s.state+".replicatord_leases VALUES ('other', 'its token', FALSE, 'old', NULL)")
	s.Exec(s.Target, "UPDATE "+s.state+".replicatord_leases SET conduct=REPLACE(conduct, '.tmp_*', '.tmp_*,"+s.Database+".gone')")
	s.Env = append(s.Env, "REPLICATORD_EXCLUDE=tmp_*,gone")

	s.Verb(0, "resume")
	for range 2 {
		s.CatchUp()
	}
	s.Expect(s.Target, "SELECT version FROM "+s.state+".replicatord_format", "2")
	s.Expect(s.Target, "SELECT token FROM "+s.state+".replicatord_leases WHERE pipeline='other'", "")
	s.NoRecopies()

	s.Env = append(s.Env, "REPLICATORD_EXCLUDE=tmp_*,gone,misspelt")
	s.Refused("table_not_found", "misspelt")
}
