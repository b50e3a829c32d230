package deploy

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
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
	f := harness.Usual(t)
	var schema schemaNode
	harness.Must(t, json.Unmarshal([]byte(harness.Read(t, chartDir+"/values.schema.json")), &schema))
	const listed = `remedy: use (?:one of|these, once each:) (.*)`
	same := func(config string, known []string) {
		f.Configure(config)
		p := f.Verb(2, "check")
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
