package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/pkg/schema"
)

func loadText(t *testing.T, verb, text string) ([]Config, error) {
	path := filepath.Join(t.TempDir(), "c.yaml")
	if err := os.WriteFile(path, []byte("source: {url: 'mysql://u@localhost/d'}\ntarget: {url: 'mysql://u@localhost'}\n"+text), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoadAll(Input{File: path, Verb: verb, Env: func(string) (string, bool) { return "", false }})
}

func TestContradictionsAreRefusedWithTheirLine(t *testing.T) {
	for _, c := range []struct{ verb, text, want string }{
		{"run", "tables:\n- from: t\n  columns: [a]\n  exclude_columns: [b]", "line 6: an entry has both"},
		{"run", "tables:\n- from: t\n  exclude_columns: [a]\n  key: [A]", "line 6: key names the column a"},
		{"run", "tables:\n- from: t\n  rename: {a: c, b: C}", "line 5: a new name"},
		{"run", "tables:\n- from: t\n  columns: []", "line 5: columns is empty"},
		{"run", "tables:\n- from: t\n  mode: cdc_append\n  collapse: true", "line 6: a history"},
		{"run", "tables:\n- from: t\n  query: SELECT 1", "line 5: this is for a bounded load"},
		{"run", "tables:\n- {from: t, metadata: true}\n- {from: d.t, columns: a}", "line 5: an earlier entry"},
		{"load", "tables:\n- from: t\n  cursor: at", "line 5: cursor needs an incremental mode"},
		{"load", "tables:\n- from: t\n  mode: Incremental-Upsert", "line 5: incremental_upsert needs a cursor"},
		{"load", "tables:\n- {from: t, mode: incremental_append, cursor: at, window: 1 week}", "line 4: window cannot be"},
		{"load", "tables:\n- from: t*\n  query: SELECT 1", "line 5: a query stands in for one table"},
		{"load", "tables:\n- from: t\n  where: ' '", "line 5: where is empty"},
		{"load", "tables:\n- from: t\n  where:", "line 5: where"},
		{"load", "tables:\n- from: t\n  query: ;", "line 5: query is empty"},
		{"load", "mode: cdc_append", "line 3: this setting follows the binlog"},
		{"run", "tables:\n- from: t\n  where: at > NOW()", "line 5: where cannot be judged at character 6"},
		{"check", "tables:\n- from: t\n  where: at > NOW()", "check --load"},
		{"run", "tables:\n- from: t\n  mask: {a: hash}", "line 4: the masks hash and email need a key"},
		{"run", "mask_key: short\ntables:\n- {from: t, mask: {a: email}}", "line 3: the mask key has fewer than 32"},
		{"run", "tables:\n- from: t\n  mask: {a: {keep_last: 0}}", "line 5: a mask"},
		{"run", "tables:\n- from: t\n  mask: [a]", "line 5: mask needs pairs"},
		{"run", "tables:\n- from: t\n  columns: [a]\n  mask: {b: redact}", "line 6: mask names the column b"},
		{"run", "tables:\n- from: t\n  mode: cdc_append\n  deletes: mark", "line 6: deletes is for a mirror"},
		{"load", "tables:\n- from: t\n  deletes: ignore", "line 5: this setting follows the binlog"},
		{"load", "delay: 1h", "line 3: delay is for `run`"},
		{"", "tables:\n- {from: t, mode: full_append}\n- {from: u, mode: cdc_merge}", "line 4: this is for `load`"},
		{"run", "pipelines:\n- name: a\n- name: a", "line 5: two pipelines are named"},
		{"run", "pipelines:\n- name: a\n  listen: ':1'", `line 5: the key "listen" is unknown`},
		{"run", "pipelines:\n- delay: 1s", "line 4: this pipeline has no name"},
	} {
		if _, err := loadText(t, c.verb, c.text); !fault.Is(err, fault.ConfigInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestWhichEntriesCount(t *testing.T) {
	for tables, want := range map[string]string{
		"d.*":                                 "d.t",
		"d.*, {from: t, to: r.t, columns: a}": "r.t",
		"t, {from: t, to: r.t}":               "d.t r.t",
		"d.*, {from: t, to: r.t, mode: cdc_append}":                  "d.t r.t",
		"d.*, {from: t, mode: cdc_append}":                           "d.t",
		"{from: '*', to: 'r.old_*'}, {from: t, to: '*_x.u'}":         "d_x.u",
		"{from: '*', to: 'r.*'}, {from: t, to: h, mode: cdc_append}": "r.t d.h",
	} {
		configs, err := loadText(t, "run", "tables: ["+tables+"]")
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, o := range configs[0].Rules.Destinations(schema.Name{Database: "d", Table: "t"}) {
			got = append(got, o.Target.String())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", tables, got, want)
		}
	}
}

func TestPipelinesShareDefaultsAndMemory(t *testing.T) {
	all, err := loadText(t, "run", "delay: 1s\npipelines: [{name: a}, {name: b, delay: 2s, batch_bytes: 1MiB}]")
	if err != nil || all[0].Delay.Seconds() != 1 || all[1].Delay.Seconds() != 2 || all[0].BatchBytes != 24<<20 || all[1].BatchBytes != 1<<20 {
		t.Fatal(all, err)
	}
}

func TestMemorySizesTheBuffers(t *testing.T) {
	for text, want := range map[string][3]int{
		"":                                     {256 << 20, 48 << 20, 4 << 20},
		"memory: 112 MiB":                      {112 << 20, 12 << 20, 1 << 20},
		"memory: 16GiB":                        {16 << 30, 1 << 30, 16 << 20},
		"memory: 1GiB\nchunk_bytes: 1MiB":      {1 << 30, 240 << 20, 1 << 20},
		"memory: 95MiB":                        {},
		"pipelines: [{name: a, memory: 1GiB}]": {},
	} {
		var got [3]int
		if all, err := loadText(t, "run", text); err == nil {
			got = [3]int{all[0].Memory, all[0].BatchBytes, all[0].ChunkBytes}
		}
		if got != want {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}
