package states

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
	"github.com/replicatord/replicatord/internal/target"
)

// switchStory has both servers dumped at one moment of a cutover.
type switchStory struct {
	harness.Switchable
	state string
}

// TestStoredCutoversResume goes on from what each format has left on both servers of a cutover. See README.md.
func TestStoredCutoversResume(t *testing.T) {
	t.Parallel()
	for name, point := range map[string]string{"cutover_staged": "cutover-staged", "cutover_committed": "cutover-committed", "cutover_done": "none"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			present := filepath.Join(strconv.Itoa(target.Format), name)
			if _, err := os.Stat(present); errors.Is(err, fs.ErrNotExist) && *recordStates {
				newSwitchStory(t).record(present, point)
			} else if err != nil {
				t.Fatalf("%v; write it with -record-states", err)
			}
			dumps, _ := filepath.Glob(filepath.Join("*", name))
			for _, dump := range dumps {
				s := newSwitchStory(t)
				s.restore(dump)
				s.Start()
				primary, replica := s.Target, s.Source
				if name == "cutover_staged" {
					primary, replica = replica, primary
				}
				s.Eventually("one server takes writes", func() bool { return s.Writable(primary) && !s.Writable(replica) })
				s.Exec(primary, "INSERT INTO "+s.Database+".writes (serial) VALUES (2)")
				s.Eventually("the other follows it", func() bool {
					return s.Value(replica, "SELECT GROUP_CONCAT(serial ORDER BY id) FROM {db}.writes") == "1,2"
				})
				s.NoRecopies()
			}
		})
	}
}

func newSwitchStory(t *testing.T) switchStory {
	t.Helper()
	s := switchStory{Switchable: harness.NewSwitchableOf(t, harness.CrashSafe(servers.MariaDB, "--server-id=7"), harness.CrashSafe(servers.MariaDB, "--server-id=8"))}
	s.Exec(s.Source, "CREATE DATABASE story_cutover; CREATE TABLE story_cutover.writes (id INT AUTO_INCREMENT PRIMARY KEY, serial INT)")
	s.Database, s.state = "story_cutover", "story_cutover_state"
	s.SourceURL, s.Env = s.Source.URL("repl", s.Database), append(s.Env, "REPLICATORD_STATE_DATABASE="+s.state)
	s.GrantAsPrinted()
	return s
}

func (s switchStory) sides() map[string]*servers.Server {
	return map[string]*servers.Server{"source": s.Source, "target": s.Target}
}

// record kills the leader at a point of a switch, or after it.
func (s switchStory) record(dir, point string) {
	s.Write("INSERT INTO writes (serial) VALUES (1)")
	s.CatchUp()
	leader := s.Hooked(point, 1, "hold")
	s.Wait()
	switch point {
	case "none":
		s.Cutover(0)
		s.Wait()
	case "cutover-staged": // That is the command's step.
		s.Await(s.Launch([]string{"REPLICATORD_HOOK=" + point + " 1 hold"}, "cutover", "--yes"), "hook "+point)
	default:
		s.Launch(nil, "cutover", "--yes")
		s.Await(leader, "hook "+point)
	}
	for i := range s.Started { // The command goes first, or it would take the switch over.
		s.Started[len(s.Started)-1-i].Kill()
	}
	harness.Must(s.T, os.MkdirAll(dir, 0o755))
	for name, server := range s.sides() {
		on := *s.Fixture
		on.Target = server
		gtids := s.Value(server, "SELECT @@gtid_binlog_state")
		// The restored binlog must begin where replay goes on. What the server has logged since has changed only the state.
		switch {
		case server == s.Source && point == "cutover-staged":
			gtids = s.Value(s.Target, "SELECT JSON_VALUE(position, '$.gtids') FROM "+s.state+".replicatord_pipelines")
		case server == s.Target && point == "cutover-committed":
			gtids = s.Value(s.Target, "SELECT JSON_VALUE(plan, '$.pending.start.gtids') FROM "+s.state+".replicatord_tables WHERE target_table='cutover'")
		}
		text := fmt.Sprintf(dumpHeader, gtids) + on.Dump(s.Database, s.state) +
			"SET GLOBAL read_only=" + s.Value(server, "SELECT @@global.read_only+0") + ";\n"
		text = strings.NewReplacer(s.Source.Address(), "{source}", s.Target.Address(), "{target}").Replace(text)
		harness.Must(s.T, os.WriteFile(filepath.Join(dir, name+".sql"), []byte(text), 0o644))
	}
}

var storedPlace = regexp.MustCompile(`"file":"[^"]*","offset":\d+,"server":"server_id (\d)"(,"fingerprint":\{[^}]*\})?`)

// restore leaves each server as it was, but for its binlog, which has been purged. A cutover searches binlogs by file and
// offset, so each stored place becomes the end of its server's new one.
func (s switchStory) restore(dir string) {
	dumps := map[*servers.Server]string{}
	for name, server := range s.sides() {
		dumps[server] = harness.Read(s.T, filepath.Join(dir, name+".sql"))
		var gtids string
		_, err := fmt.Sscanf(dumps[server], dumpHeader, &gtids)
		harness.Must(s.T, err)
		on := *s.Fixture
		on.Source = server
		(&story{Fixture: &on}).resetBinlog(2, gtids)
	}
	presentEnd := func(place string) string {
		id := storedPlace.FindStringSubmatch(place)[1]
		file, offset, err := harness.EndOfBinlog(s.Fixture, map[string]*servers.Server{"7": s.Source, "8": s.Target}[id].Root)
		harness.Must(s.T, err)
		return fmt.Sprintf(`"file":%q,"offset":%d,"server":"server_id %s"`, file, offset, id)
	}
	addresses := strings.NewReplacer("{source}", s.Source.Address(), "{target}", s.Target.Address())
	for server, text := range dumps {
		text = storedPlace.ReplaceAllStringFunc(addresses.Replace(text), presentEnd)
		harness.Must(s.T, server.Script(s.Context(), "", "SET sql_log_bin=0; DROP DATABASE IF EXISTS "+s.Database+";\n"+text))
	}
}
