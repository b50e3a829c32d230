package integration

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/servers"
)

// sqlCase is a file in cases/; its README gives the format.
type sqlCase struct {
	name           string
	servers, flags []string
	setup, stream  string
}

func readCases(t *testing.T) (cases []sqlCase) {
	t.Helper()
	paths, err := filepath.Glob("cases/*.sql")
	must(t, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(t, err)
		c := sqlCase{name: strings.TrimSuffix(filepath.Base(path), ".sql")}
		head, body, _ := strings.Cut(string(text), "-- @setup\n")
		c.setup, c.stream, _ = strings.Cut(body, "-- @stream\n")
		for line := range strings.Lines(head) {
			switch key, value, _ := strings.Cut(line, ":"); key {
			case "-- servers":
				c.servers = strings.Fields(value)
			case "-- source-flags":
				c.flags = strings.Fields(value)
			}
		}
		if c.setup == "" || c.stream == "" || len(c.servers) == 0 {
			t.Fatalf("%s lacks a part", path)
		}
		cases = append(cases, c)
	}
	if len(cases) == 0 {
		t.Fatal("no cases found")
	}
	return cases
}

// The three ways to run a case. Each ends with the pipeline caught up.
var ways = map[string]func(*fixture, sqlCase){
	"live": func(f *fixture, c sqlCase) {
		f.write(c.setup)
		p := f.start()
		f.wait()
		f.write(c.stream)
		f.wait()
		f.stop(p)
	},
	"backlog": func(f *fixture, c sqlCase) {
		f.write(c.setup)
		f.catchUp()
		f.write(c.stream)
		f.catchUp()
	},
	"snapshot": func(f *fixture, c sqlCase) {
		f.write(c.setup)
		f.write(c.stream)
		f.catchUp()
	},
}

// needsKey lists the cases that end with a keyless or cascading table.
var needsKey = []string{
	"key-generated-columns", "key-generated-invisible-primary-key", "key-keyless-duplicates", "key-keyless-lookalike-rows",
	"key-unique-without-primary", "txn-create-table-select", "txn-myisam-mixed", "txn-without-gtid", "ddl-key-changes",
}

// needsDDL lists the other cases whose stream holds DDL on a chosen table, or XA.
var needsDDL = []string{
	"key-auto-increment-zero", "key-functional-indexes", "key-invisible-columns", "txn-xa-commit-and-rollback",
	"txn-xa-prepared-before-snapshot", "value-binary-padding", "value-enum-index-zero", "value-enum-set-labels",
	"value-float-precision", "value-json-null-and-empty", "value-vector", "value-zero-and-invalid-dates",
}

func (c sqlCase) stops(way string) bool {
	return slices.Contains(needsKey, c.name) || strings.HasPrefix(c.name, "fk-") ||
		way != "snapshot" && (slices.Contains(needsDDL, c.name) || strings.HasPrefix(c.name, "ddl-"))
}

func TestCases(t *testing.T) {
	for _, c := range readCases(t) {
		if strings.HasPrefix(c.name, "maria-") {
			continue
		}
		version := servers.MySQL84
		if !slices.Contains(c.servers, string(version)) {
			version = servers.Version(c.servers[len(c.servers)-1])
		}
		for way, run := range ways {
			t.Run(c.name+"/"+way, func(t *testing.T) {
				if !strings.Contains(c.name, "-xa-") { // an XA COMMIT concerns every pipeline on the server
					t.Parallel()
				}
				target := loadingTarget(t, version)
				if way == "live" {
					target = stockTarget(t, version)
				}
				f := newFixture(t, gtidSource(t, version, c.flags...), target)
				if c.stops(way) {
					f.stopsOn(c, way)
					return
				}
				run(f, c)
				f.equal()
			})
		}
	}
}

// stopsOn demands the error for what is not built yet: it must never be skipped.
func (f *fixture) stopsOn(c sqlCase, way string) {
	f.write(c.setup)
	if way != "snapshot" {
		if f.launch(nil, "run", "--until", "caught-up").Wait() != 0 {
			f.refused("unsupported", "not built yet")
			return
		}
	}
	f.write(c.stream)
	f.refused("unsupported", "not built yet")
}
