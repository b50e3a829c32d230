package deploy

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

const chartDir = "../../deploy/helm/replicatord"

// Helm reads no file outside a chart.
func TestChartHasTheAlertRules(t *testing.T) {
	t.Parallel()
	if copied := chartDir + "/files/alerts.yml"; harness.Read(t, copied) != harness.Read(t, harness.AlertRules) {
		t.Errorf("copy %s to %s", harness.AlertRules, copied)
	}
}

// schemaNode is a part of values.schema.json.
type schemaNode struct {
	Ref                     string `json:"$ref"`
	Properties, Definitions map[string]schemaNode
	Enum                    []string
}

// The binary lists what it takes when it refuses a key or a value. The schema must know the same.
func TestChartKnowsEverySetting(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "replicatord.yaml")
	// Each configuration is refused before any server is asked.
	port, err := servers.FreePort(t.Context())
	harness.Must(t, err)
	nowhere := fmt.Sprint("mysql://nobody@127.0.0.1:", port)
	var schema schemaNode
	harness.Must(t, json.Unmarshal([]byte(harness.Read(t, chartDir+"/values.schema.json")), &schema))
	const listed = `remedy: use (?:one of|these, once each:) (.*)`
	same := func(config string, known []string) {
		harness.Must(t, os.WriteFile(file, []byte(config), 0o600))
		p, err := harness.Binary.Start(t.Context(), nil, "check", "--config", file, "--source", nowhere+"/db", "--target", nowhere)
		if harness.Must(t, err); p.Wait() != 2 {
			t.Fatalf("for %s replicatord exits with %d:\n%s", config, p.Wait(), &p.Stderr)
		}
		taken := strings.Split(strings.Join(harness.Captures(listed, p.Stderr.String()), ""), ", ")
		if slices.Sort(taken); !slices.Equal(taken, slices.Sorted(slices.Values(known))) {
			t.Errorf("for %s the schema has %v, and replicatord says:\n%s", config, known, &p.Stderr)
		}
	}
	var walk func(node schemaNode, around string)
	walk = func(node schemaNode, around string) {
		if name, found := strings.CutPrefix(node.Ref, "#/definitions/"); found {
			node = schema.Definitions[name]
		}
		if node.Enum != nil {
			same(strings.Replace(around, "…", "wrong", 1), slices.DeleteFunc(slices.Clone(node.Enum), func(word string) bool { return word == "" }))
		}
		if node.Properties != nil {
			same(strings.Replace(around, "…", "{wrong: 1}", 1), slices.Collect(maps.Keys(node.Properties)))
		}
		for key, child := range node.Properties {
			if strings.HasPrefix(around, "tables") {
				walk(child, "tables: [{from: a.b, "+key+": …}]")
			} else {
				walk(child, strings.Replace(around, "…", "{"+key+": …}", 1))
			}
		}
	}
	walk(schema.Definitions["config"], "…")
	walk(schema.Definitions["entry"], "tables: […]")
}
