package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/internal/fault"
)

func TestUnknownVariables(t *testing.T) {
	path := filepath.Join(t.TempDir(), "c.yaml")
	if err := os.WriteFile(path, []byte("source: {url: 'mysql://u@h/d', password: '${REPLICATORD_OWN}'}\ntarget: {url: 'mysql://u@h'}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for set, suggestion := range map[string]string{
		"PATH REPLICATORD_EXCLUDE REPLICATORD_CONFIG REPLICATORD_UNTIL REPLICATORD_OWN":                                      "",
		"REPLICATORD_SERVICE_HOST REPLICATORD_SERVICE_PORT REPLICATORD_SERVICE_PORT_HTTP":                                    "",
		"REPLICATORD_PORT REPLICATORD_PORT_9469_TCP REPLICATORD_PORT_9469_TCP_ADDR":                                          "",
		"REPLICATORD_WEB_SERVICE_HOST REPLICATORD_WEB_SERVICE_PORT REPLICATORD_WEB_PORT REPLICATORD_WEB_PORT_9469_TCP_PROTO": "",
		"REPLICATORD_EXCLUDES":      "REPLICATORD_EXCLUDE?",
		"REPLICATORD_TABLE":         "REPLICATORD_TABLES?",
		"REPLICATORD_SOURCE_PASSWD": "REPLICATORD_SOURCE_PASSWORD?",
		"REPLICATORD_SOURCE_PORT":   "REPLICATORD_SOURCE?",
	} {
		_, err := Load(Input{File: path, Variables: strings.Fields(set), Env: func(name string) (string, bool) { return "", name == "REPLICATORD_OWN" }})
		if suggestion == "" && err != nil || suggestion != "" && (!fault.Is(err, fault.ConfigInvalid) || !strings.Contains(err.Error(), suggestion)) {
			t.Errorf("%s: got %v, want the suggestion %q", set, err, suggestion)
		}
	}
}

func TestOptionalEntries(t *testing.T) {
	const servers = "source: {url: 'mysql://u@h/d'}\ntarget: {url: 'mysql://u@h'}\n"
	c := mustLoad(t, servers+"tables: [{from: a, optional: true}, {from: b, exclude_columns: [x], optional: yes}, c]\nexclude: [{from: s, optional: true}, {from: t}]", nil, nil)
	tables, exclude := c.Rules.Tables, c.Rules.Exclude
	if !tables[0].Optional || tables[0].Settings != nil || !tables[1].Optional || tables[2].Optional || !exclude[0].Optional || exclude[1].Optional {
		t.Errorf("got the tables %+v and the exclusions %+v", tables, exclude)
	}
	starter, err := c.Starter()
	if again := mustLoad(t, string(starter), nil, nil); err != nil || !again.Rules.Exclude[0].Optional || again.Rules.Exclude[1].Optional {
		t.Errorf("the starter file loses optional: %v\n%s", err, starter)
	}
	if _, err := load(t, servers+"exclude: [{from: s, columns: [x]}]", nil, nil); !fault.Is(err, fault.ConfigInvalid) {
		t.Errorf("an exclusion with columns gives %v", err)
	}
}
