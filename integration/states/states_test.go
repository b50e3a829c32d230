package states

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/withheld"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

var recordStates = flag.Bool("record-states", false, "write the dumps that the present format lacks; it never overwrites one")

// TestStoredStatesResume goes on from what each format has left on a target. See README.md.
func TestStoredStatesResume(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %d stories: %v", len(paths), err)
	}
	// A story resets its source's binlog, so they take turns on private ones.
	sources := map[servers.Version]*servers.Server{
		servers.MySQL84: harness.Private(t, servers.Spec{Version: servers.MySQL84, Flags: servers.GTIDFlags()}),
		servers.MariaDB: harness.Private(t, servers.Spec{Version: servers.MariaDB, Flags: []string{"--server-id=7"}}),
	}
	for _, path := range paths {
		name, version := strings.TrimSuffix(filepath.Base(path), ".txtar"), servers.MySQL84
		if strings.HasPrefix(name, "maria") {
			version = servers.MariaDB
		}
		present := filepath.Join(strconv.Itoa(target.Format), name+".sql")
		if _, err := os.Stat(present); errors.Is(err, fs.ErrNotExist) && *recordStates {
			t.Run(name+"/record", func(t *testing.T) {
				newStory(t, path, sources[version], harness.LoadingTarget(t, version)).record(present)
			})
		} else if err != nil {
			t.Errorf("%v; write it with -record-states", err)
		}
		dumps, _ := filepath.Glob(filepath.Join("*", name+".sql"))
		for _, dump := range dumps {
			t.Run(name+"/format_"+filepath.Base(filepath.Dir(dump)), func(t *testing.T) {
				s := newStory(t, path, sources[version], harness.LoadingTarget(t, version))
				if s.restore(dump); dump == present {
					s.understood()
				}
				s.play(s.after)
				s.Expect(s.Target, "SELECT version FROM "+s.state+".replicatord_format", strconv.Itoa(target.Format))
			})
		}
	}
}

// story is the steps that lead to a state, and those that go on from it.
type story struct {
	*harness.Fixture
	state         string
	before, after []txtar.File
}

func newStory(t *testing.T, path string, source, target *servers.Server) *story {
	t.Helper()
	archive, err := txtar.ParseFile(path)
	harness.Must(t, err)
	at := slices.IndexFunc(archive.Files, func(step txtar.File) bool { return step.Name == "dump" })
	s := &story{Fixture: harness.NewFixture(t, source, target), before: archive.Files[:at], after: archive.Files[at+1:]}
	s.Database = "story_" + strings.TrimSuffix(filepath.Base(path), ".txtar")
	s.state, s.SourceURL = s.Database+"_state", source.URL("repl", s.Database)
	s.Env = []string{"REPLICATORD_STATE_DATABASE=" + s.state}
	s.Exec(s.Target, fmt.Sprintf("DROP DATABASE IF EXISTS %s; DROP DATABASE IF EXISTS %s", s.Database, s.state))
	s.rollBackXA()
	s.Exec(source, fmt.Sprintf("DROP DATABASE IF EXISTS %s; CREATE DATABASE %[1]s COLLATE utf8mb4_general_ci", s.Database))
	s.resetBinlog(1, "")
	return s
}

func (s *story) rollBackXA() {
	for {
		var format, length, qualifier int
		var xid string
		if s.Source.Root.QueryRowContext(s.Context(), "XA RECOVER").Scan(&format, &length, &qualifier, &xid) != nil {
			return
		}
		s.Exec(s.Source, "XA ROLLBACK '"+xid+"'")
	}
}

// resetBinlog leaves the source as if it had purged all files before this one, which held these transactions.
func (s *story) resetBinlog(file int, gtids string) {
	switch {
	case s.Source.Version != servers.MariaDB:
		// The file that a reset opens looks like the first after a restart, which would have the tables compared.
		s.Exec(s.Source, fmt.Sprintf("RESET BINARY LOGS AND GTIDS; SET GLOBAL gtid_purged='%s'", gtids))
		if file > 1 {
			s.Exec(s.Source, "FLUSH BINARY LOGS")
			s.Eventually("the first file is purged", func() bool {
				s.Exec(s.Source, "PURGE BINARY LOGS TO 'binlog.000002'")
				return s.Source.Script(s.Context(), "", "SHOW BINLOG EVENTS IN 'binlog.000001' LIMIT 1") != nil
			})
		}
	default: // setting the state starts over with the first file
		s.Eventually("no one reads the binlog", func() bool {
			_, err := s.Source.Root.ExecContext(s.Context(), "RESET MASTER")
			return err == nil
		})
		s.Exec(s.Source, fmt.Sprintf("SET GLOBAL gtid_binlog_state='%s'", gtids))
		if file > 1 {
			s.Exec(s.Source, "FLUSH BINARY LOGS")
			s.Eventually("the first file is purged", func() bool {
				s.Exec(s.Source, "PURGE BINARY LOGS TO 'binlog.000002'")
				return s.Value(s.Source, "SELECT BINLOG_GTID_POS('binlog.000001', 4) IS NULL") == "1"
			})
		}
	}
}

const dumpHeader = "-- The source had executed %s\n"

// thisServer stands for the source's server_uuid, which a new server cannot be given.
const thisServer = `"server":"{source}"`

func (s *story) identity() string {
	if s.Source.Version == servers.MariaDB {
		return thisServer
	}
	return `"server":"` + s.Value(s.Source, "SELECT @@server_uuid") + `"`
}

func (s *story) record(path string) {
	executed := map[servers.Version]string{servers.MySQL84: "SELECT @@global.gtid_executed", servers.MariaDB: "SELECT @@gtid_binlog_pos"}[s.Source.Version]
	var gtids string
	for i, step := range s.before {
		if s.play(s.before[i : i+1]); step.Name == "source" {
			gtids = s.Value(s.Source, executed)
		}
	}
	for _, p := range s.Started {
		p.Kill()
	}
	text := fmt.Sprintf(dumpHeader, gtids) + strings.ReplaceAll(s.Dump(s.Database, s.state), s.identity(), thisServer)
	harness.Must(s.T, os.MkdirAll(filepath.Dir(path), 0o755))
	harness.Must(s.T, os.WriteFile(path, []byte(text), 0o644))
}

// restore gives the source its rows, and the target the dump. None of what the dump has passed is in the binlog.
func (s *story) restore(path string) {
	text, err := os.ReadFile(path)
	harness.Must(s.T, err)
	var gtids string
	_, err = fmt.Fscanf(bytes.NewReader(text), dumpHeader, &gtids)
	harness.Must(s.T, err)
	only := func(names ...string) []txtar.File {
		return slices.DeleteFunc(slices.Clone(s.before), func(step txtar.File) bool { return !slices.Contains(names, step.Name) })
	}
	s.play(only("root", "config", "source"))
	s.resetBinlog(2, gtids)
	s.play(only("backlog"))
	harness.Must(s.T, s.Target.Script(s.Context(), "", strings.ReplaceAll(string(text), thisServer, s.identity())))
}

func (s *story) play(steps []txtar.File) {
	for _, step := range steps {
		words, text := strings.Fields(step.Name), strings.NewReplacer("{db}", s.Database, "{state}", s.state).Replace(string(step.Data))
		switch words[0] {
		case "root":
			s.SourceURL, s.TargetURL = "mysql://root@"+s.Source.Address()+"/"+s.Database, "mysql://root@"+s.Target.Address()
		case "config":
			s.Configure(text)
		case "source", "backlog":
			s.Write(text)
		case "target":
			s.Meddle(text)
		case "exits":
			p := s.Verb(s.number(words[1]), words[2], words[3:]...)
			harness.Contains(s.T, p.Stdout.String()+p.Stderr.String(), strings.Split(text, "\n")...)
		case "start":
			s.Launch(nil, words[1], words[2:]...)
		case "hook":
			s.Await(s.Launch([]string{"REPLICATORD_HOOK=" + strings.Join(words[1:4], " ")}, words[4], words[5:]...), "hook "+words[1])
		case "await":
			s.Eventually(text, func() bool { return s.Value(s.Target, text) == "1" })
		case "expect":
			for line := range strings.Lines(text) {
				query, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
				s.Expect(s.Target, query, want)
			}
		case "equal":
			if s.EqualTables(words[1:]...); len(words) == 1 {
				s.Equal()
			}
		default:
			s.Fatalf("the step %q is unknown", step.Name)
		}
	}
}

func (s *story) number(text string) int {
	n, err := strconv.Atoi(text)
	harness.Must(s.T, err)
	return n
}

// understood fails if stored JSON holds a field that the present code would drop, which resuming need not show.
func (s *story) understood() {
	for column, stored := range map[string]reflect.Type{
		"pipelines.position": reflect.TypeFor[position.Position](), "pipelines.error": reflect.TypeFor[fault.Error](),
		"pipelines.intent": reflect.TypeFor[target.Intent](), "instances.error": reflect.TypeFor[fault.Error](),
		"tables.plan": reflect.TypeFor[tablestate.StoredPlan](), "tables.definition": reflect.TypeFor[schema.Table](),
		"requests.request": reflect.TypeFor[target.Request](), "verifications.request": reflect.TypeFor[target.Verification](),
		"verifications.tally": reflect.TypeFor[target.Tally](), "verifications.results": reflect.TypeFor[[]target.Result](),
	} {
		table, name, _ := strings.Cut(column, ".")
		owner := "pipeline"
		if table == "tables" { // the ledgers are the plans of the rows without a database
			owner = "target_database, target_table"
		}
		for _, row := range s.Cells(fmt.Sprintf("SELECT %s, %s FROM %s.replicatord_%s WHERE %[1]s IS NOT NULL", name, owner, s.state, table)) {
			into := stored
			if column == "tables.plan" && len(row[1]) == 0 {
				into = reflect.TypeFor[withheld.Ledger]()
				if len(row[2]) > 0 {
					into = reflect.TypeFor[objectstate.Ledger]()
				}
			}
			decoder := json.NewDecoder(bytes.NewReader(row[0]))
			decoder.DisallowUnknownFields()
			if err := decoder.Decode(reflect.New(into).Interface()); err != nil {
				s.Errorf("%s, as format %d stores it: %v", column, target.Format, err)
			}
		}
	}
}
