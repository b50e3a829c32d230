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
	relay := func(keys string) string {
		return `relayDefaults: {source: "mysql://repl@db1", storage: {size: 1Gi}, withoutTLS: true, secrets: {source: {password: {name: db, key: source}}}}` +
			"\nrelays: [{name: r, " + keys + "}]\n"
	}
	const secret = servers.Password
	for _, c := range []struct{ values, want string }{
		{"pipelines: []", "pipelines is empty"},
		{one("config: {mask_key: " + secret + "}"), "name a Secret in secrets.mask.key"},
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
		{one(`config: {source: {relay: "mysql://repl:` + secret + `@relay:3307"}}`), "config.source.relay holds a password"},
		{one(`relay: "mysql://repl:` + secret + `@relay:3307"`), "relay is not the name of one in relays"},
		{relay("") + one(`relay: r, config: {source: {relay: "mysql://repl@relay:3307"}}`), "keep one of the two"},
		{relay("") + "pipelines: [{name: relay-r}]", "would share the name copy-relay-r"},
		{relay("}, {name: r"), "would share the name copy-relay-r"},
		{relay("}, {name: DB_1"), `relays[1] cannot have the name "DB_1"`},
		{relay("}, {name: " + strings.Repeat("a", 42)), "longer than 52"},
		{relay(`source: "mysql://repl:` + secret + `@db1"`), "relay r: source holds a password"},
		{relay("withoutTLS: false"), "it has no certificate"},
		{relay("secrets: {serve: {certificate: {}, accounts: {name: a}}}"), "secrets.serve.accounts needs the name of a Secret and a key"},
		{relay("secrets: {source: null}"), "it could admit no reader"},
		{relay("secrets: {source: null, serve: {accounts: {name: a, key: b}}}") + one("relay: r"), "secrets.relay.password"},
		{relay("retention: 1week"), "relays/0/retention"},
		{relay("memory: 64MiB"), "at least 128MiB"},
		{relay("resources: {limits: {memory: 1Gi}}"), "it is set by memory"},
		{"relays: [{name: r}]", "storage.size is missing"},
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
    secrets: {source: {clientCertificate: null}, mask: {key: {name: masks, key: current}}}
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
        - {from: a.c, mask: {d: hash, e: {keep_last: 4}}}
        - from: a.b
          columns: ["y", "010", "null"]
          query: "SELECT '{{ .Values }}',\n---\n\t'ü: #' \n"
`)
	harness.Must(t, err)
	harness.Contains(t, output, `{key: "current", path: mask/key}`)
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
  mask_key_file: /etc/replicatord/mask/key, tables: ["*.no", {from: a.c, mask: {d: hash, e: {keep_last: 4}}}, {from: a.b, columns: ["y", "010", "null"], query: "SELECT '{{ .Values }}',\n---\n\t'ü: #' \n"}]}`); got != want {
		t.Errorf("the configuration is\n%s\nand must be\n%s", got, want)
	}
}

func TestDeployChartTakesRelaysElsewhere(t *testing.T) {
	k := newKubeTools(t)
	output, err := k.render("copy", `pipelines: [{name: a, config: {source: {relay: "mysql://reader@r1:3307,r2:3307"}},
  secrets: {relay: {password: {name: far, key: password}, ca: {name: far, key: ca}}}}]`)
	harness.Must(t, err)
	harness.Contains(t, output, "relay: mysql://reader@r1:3307,r2:3307?password-file=/etc/replicatord/relay/password&ssl-ca=/etc/replicatord/relay/ca.crt\n",
		"path: relay/password", "path: relay/ca.crt")
	if strings.Contains(output, "StatefulSet") {
		t.Errorf("a relay is installed unasked:\n%s", output)
	}

	output, err = k.render("copy", `relays: [{name: r, source: "mysql://repl@db1", start: latest, maxSize: 1.5GiB, acceptPlainFiles: true, storage: {size: 2Gi, className: encrypted},
  secrets: {serve: {certificate: {name: tls}, accounts: {name: readers, key: all}}}}]`)
	harness.Must(t, err)
	harness.Contains(t, output, `"--start=latest"`, `"--max-size=1.5GiB"`, `"--accept-plain-files"`, `"--accounts=/etc/replicatord/serve/accounts"`, "path: serve/accounts", `storageClassName: "encrypted"`)
	if strings.Contains(output, "--serve-without-tls") {
		t.Errorf("TLS is turned off unasked:\n%s", output)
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
