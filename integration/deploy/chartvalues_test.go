//go:build deploy

package deploy

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

const soundValues = `
defaults:
  config: {source: {url: "mysql://repl@db1/shop"}, target: {url: "mysql://apply@db2"}}
`

// render lays values over soundValues.
func (k kubeTools) render(release, values string) (string, error) {
	return k.try(values+"\n", "helm", "template", release, chartDir, "--values="+k.save("sound.yaml", soundValues), "--values=-")
}

func TestDeployChartRefusesBadValues(t *testing.T) {
	k := newKubeTools(t)
	one := func(keys string) string { return "pipelines: [{name: a, " + keys + "}]" }
	url := func(url string) string { return one(`config: {source: {url: "` + url + `"}}`) }
	const secret = servers.Password
	for _, c := range []struct{ values, want string }{
		{"pipelines: []", "pipelines is empty"},
		{"pipeline: [{name: a}]", "'pipeline' not allowed"},
		{one("replica: 3"), "'replica' not allowed"},
		{one("config: {table: [a.b]}"), "'table' not allowed"},
		{one("config: {tables: [{from: a.b, colums: [id]}]}"), "'colums' not allowed"},
		{one("config: {tables: [{from: a.b, columns: [x, y]}]}"), "got boolean, want string"}, // Helm reads y as true
		{one("config: {tables: []}"), "config/tables"},
		{one("config: {on_existing: overwrite}"), "'fail', 'replace', 'upsert'"},
		{"pipelines: [{name: a}, {name: a, config: {name: b}}]", `two pipelines are named "a"`},
		{"pipelines: [{name: a}, {name: b, config: {name: a}}]", `two pipelines are named "a"`},
		{"pipelines: [{name: Shop_EU}]", `cannot have the name "Shop_EU"`},
		{"pipelines: [{replicas: 1}]", `pipelines[0] cannot have the name ""`},
		{"pipelines: [{name: " + strings.Repeat("a", 48) + "}]", "longer than 52"},
		{one("") + "\ndefaults: {config: {name: all}}", "defaults has a name"},
		{url("mysql://repl:" + secret + "@db1"), "config.source.url holds a password"},
		{url("mysql://repl:a/b@" + secret + "#@db1"), "holds a password"},
		{url("mysql://repl@db1?password=" + secret), "holds a password"},
		{url("mysql://me@example:" + secret + "@db1"), "config.source.url is missing or malformed"},
		{url("repl:" + secret + "@tcp(db1)/shop"), "malformed"},
		{url("mysql://repl@db1?ssl-mode=required&pwd=" + secret), "only the parameters"},
		{url("mysql://repl@db1?ssl-ca=/ca.pem"), "name files in secrets.source"},
		{one("config: {target: {password: " + secret + "}}"), "secrets.target.password"},
		{one(`config: {throttle: {replicas: ["mysql://repl:` + secret + `@db3"]}}`), "config.throttle.replicas holds a password"},
		{one("env: [{name: REPLICATORD_SOURCE_PASSWORD, value: " + secret + "}]"), "env has REPLICATORD_SOURCE_PASSWORD"},
		{one("secrets: {source: {password: " + secret + "}}"), "secrets/source/password"},
		{one("secrets: {source: {password: {name: db}}}"), "secrets.source.password needs the name of a Secret and a key"},
		{one("config: {memory: 64MiB}"), "at least 96MiB"},
		{one("config: {memory: 1Gi}"), "MiB|GiB"},
		{one("resources: {limits: {memory: 100Mi}}"), "remove resources.limits.memory"},
		{one("config: {listen: ':80'}"), "remove config.listen"},
		{one("podLabels: {app.kubernetes.io/name: mine}"), "the chart selects pods by it"},
		{one("load: {}"), "load needs a schedule"},
		{one("config: {mode: full_append}"), "add load.schedule"},
		{one("load: {schedule: '@daily'}, config: {tables: [a.b, {from: a.c, mode: cdc_append}]}"), "cdc_append follows the binlog"},
	} {
		if output, err := k.render("copy", c.values); err == nil || !strings.Contains(output, c.want) || strings.Contains(output, secret) {
			t.Errorf("%s must be refused with %q, and gives:\n%.600s", c.values, c.want, output)
		}
	}
	output, _ := k.render("1.copy", one(""))
	harness.Contains(t, output, "start it with a letter")
}

func TestDeployChartKeepsValuesExact(t *testing.T) {
	k := newKubeTools(t)
	output, err := k.render("no", `
defaults:
  config: {collapse: true, delay: 1h, exclude: [a.a], throttle: {replicas: ["mysql://repl@[::1]:3307"]}}
  secrets: {source: {ca: {name: "1", key: "true"}, clientCertificate: {name: client}}}
pipelines:
  - name: "1e3"
    secrets: {source: {clientCertificate: null}}
    load: {schedule: "@daily"}
    config:
      source: {url: "mysql://r%40pl@db1:3306,${HOST}/shop?timeout=5s"}
      collapse: false
      delay: null
      retry: 0
      exclude: []
      batch_bytes: 100000000
      tables:
        - "*.no"
        - from: a.b
          columns: ["y", "010", "null"]
          query: "SELECT '{{ .Values }}',\n---\n\t'ü: #' \n"
`)
	harness.Must(t, err)
	var stored struct{ Data map[string]string }
	harness.Must(t, yaml.Unmarshal([]byte(output), &stored)) // Helm puts the ConfigMap first
	normal := func(text string) string {
		var config map[string]any
		harness.Must(t, yaml.Unmarshal([]byte(text), &config))
		sorted, err := yaml.Marshal(config)
		harness.Must(t, err)
		return string(sorted)
	}
	if got, want := normal(stored.Data["replicatord.yaml"]), normal(`{name: "1e3", memory: 256MiB,
  source: {url: "mysql://r%40pl@db1:3306,${HOST}/shop?timeout=5s&ssl-ca=/etc/replicatord/source/ca.crt"}, target: {url: "mysql://apply@db2"},
  throttle: {replicas: ["mysql://repl@[::1]:3307?ssl-ca=/etc/replicatord/source/ca.crt"]},
  collapse: false, retry: 0, exclude: [], batch_bytes: 100000000,
  tables: ["*.no", {from: a.b, columns: ["y", "010", "null"], query: "SELECT '{{ .Values }}',\n---\n\t'ü: #' \n"}]}`); got != want {
		t.Errorf("the configuration is\n%s\nand must be\n%s", got, want)
	}
}

func TestDeployChartTakesTheManualsValues(t *testing.T) {
	k := newKubeTools(t)
	blocks := harness.Captures("(?s)```yaml\n(.*?)```", harness.Read(t, "../../docs/kubernetes.md"))
	if len(blocks) == 0 {
		t.Fatal("the manual has no values")
	}
	for _, values := range blocks {
		k.run("", "helm", "lint", "--strict", chartDir, "--values="+k.save("values.yaml", values))
		k.run(values, "helm", "template", "copy", chartDir, "--values=-")
	}
}
