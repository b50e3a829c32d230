package main

import (
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"go/format"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	toolkit "github.com/prometheus/exporter-toolkit/web"
	"go.yaml.in/yaml/v3"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/filter"
)

// page is a Markdown file, split into its fenced blocks and the rest.
type page struct {
	path   string
	prose  string
	blocks []block
}

type block struct {
	line           int
	language, text string
}

var fence = regexp.MustCompile("^\\s*(?:```+|~~~+)(.*)\n?$")

func readPage(t *testing.T, path string) page {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	p, inBlock := page{path: path}, false
	for i, line := range slices.Collect(strings.Lines(string(text))) {
		switch parts := fence.FindStringSubmatch(line); {
		case parts != nil:
			if inBlock = !inBlock; inBlock {
				p.blocks = append(p.blocks, block{line: i + 1, language: strings.TrimSpace(parts[1])})
			}
		case inBlock:
			p.blocks[len(p.blocks)-1].text += line
		default:
			p.prose += line
		}
	}
	if inBlock {
		t.Fatalf("%s: the last block is not closed", path)
	}
	return p
}

func readManual(t *testing.T) (pages []page) {
	t.Helper()
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	paths, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %d pages, %v", len(paths), err)
	}
	for _, path := range append(paths, filepath.Join(root, "README.md")) {
		pages = append(pages, readPage(t, path))
	}
	return pages
}

// TestManualExamples checks each fenced block by its language, and connects to nothing.
func TestManualExamples(t *testing.T) {
	for _, p := range readManual(t) {
		t.Run(filepath.Base(p.path), func(t *testing.T) {
			r := newReader(t)
			for _, b := range p.blocks {
				if err := r.check(b); err != nil {
					t.Errorf("%s:%d: %v", filepath.Base(p.path), b.line, err)
				}
			}
		})
	}
}

// reader goes through one page as a user would: each configuration becomes the replicatord.yaml of the commands after it.
type reader struct {
	// paths moves the absolute paths in examples to the working directory.
	paths *strings.Replacer
}

const configFile = "replicatord.yaml"

// newReader changes to a directory with the files that examples name.
func newReader(t *testing.T) *reader {
	t.Helper()
	dir := t.TempDir()
	t.Chdir(dir)
	public, private, _ := ed25519.GenerateKey(nil) // the default source of randomness does not fail
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	key, keyErr := x509.MarshalPKCS8PrivateKey(private)
	certificate = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	key = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	err = errors.Join(err, keyErr)
	for name, content := range map[string][]byte{
		"ca.pem": certificate, "cert.pem": certificate, "key.pem": key, "source": []byte("a"), "target": []byte("b"), "password": []byte("c"), "mask-key": []byte(rand.Text() + rand.Text()),
	} {
		err = errors.Join(err, os.WriteFile(name, content, 0o600))
	}
	r := &reader{paths: strings.NewReplacer("/etc/replicatord/", dir+"/", "/run/secrets/", dir+"/")}
	if err := errors.Join(err, r.configuration("")); err != nil {
		t.Fatal(err)
	}
	return r
}

var (
	sqlServer = regexp.MustCompile(`^-- On the (source|target)\b`)
	unitFile  = regexp.MustCompile(`^\[\w+\]\n(\w+=.+\n)+$`)
)

func (r *reader) check(b block) error {
	text := r.paths.Replace(b.text)
	switch b.language {
	case "text":
		return nil
	case "mermaid": // TestDiagramInTheDocs in internal/tablestate draws the only one
		return nil
	case "yaml":
		return r.yaml(text)
	case "json":
		return json.Unmarshal([]byte(text), new(any))
	case "go":
		_, err := format.Source([]byte(text))
		return err
	case "sh":
		return r.shell(text)
	case "console":
		return r.shell(typedLines(text))
	case "sql": // TestManualSQL in integration runs it
		if !sqlServer.MatchString(text) {
			return errors.New(`SQL must start with "-- On the source" or "-- On the target"`)
		}
		return nil
	case "ini":
		if !unitFile.MatchString(text) {
			return errors.New("this is not a section of a systemd unit")
		}
		return nil
	}
	return fmt.Errorf("nothing checks a block of the language %q; mark output and diagrams as text", b.language)
}

// typedLines returns the commands of a console session.
func typedLines(session string) (script string) {
	for line := range strings.Lines(session) {
		if command, isCommand := strings.CutPrefix(line, "$ "); isCommand {
			script += command
		}
	}
	return script
}

// yaml takes a document for a configuration, unless its keys show it to be another kind of file.
func (r *reader) yaml(text string) error {
	var document map[string]any
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return err
	}
	var chart chartValues
	switch {
	case document["scrape_configs"] != nil:
		return nil
	case document["tls_server_config"] != nil:
		const restOfHash = 53
		text = strings.ReplaceAll(text, "…", strings.Repeat("a", restOfHash))
		return errors.Join(os.WriteFile("web.yaml", []byte(text), 0o600), toolkit.Validate("web.yaml"))
	case yaml.Unmarshal([]byte(text), &chart) == nil && len(chart.Pipelines) > 0 && chart.Pipelines[0].Config != nil:
		return r.chart(chart)
	}
	return r.configuration(text)
}

// chartValues are the parts of the Helm chart's values that become configurations.
type chartValues struct {
	Defaults  struct{ Config map[string]any }
	Pipelines []struct{ Config map[string]any }
}

func (r *reader) chart(values chartValues) error {
	for _, pipeline := range values.Pipelines {
		merged := map[string]any{}
		maps.Copy(merged, values.Defaults.Config)
		maps.Copy(merged, pipeline.Config)
		text, err := yaml.Marshal(merged)
		if err := cmp.Or(err, r.configuration(string(text))); err != nil {
			return err
		}
	}
	return nil
}

// configuration saves and loads one, with the servers that it leaves out.
func (r *reader) configuration(text string) error {
	for _, side := range []string{"source", "target"} {
		if !strings.Contains("\n"+text, "\n"+side+":") {
			text += side + ": {url: 'mysql://user@" + side + "'}\n"
		}
	}
	if err := os.WriteFile(configFile, []byte(text), 0o600); err != nil {
		return err
	}
	_, err := config.LoadAll(pipelineFlags{Config: configFile}.input(processWith(nil), config.Input{}))
	return err
}

// processWith has these variables, and those that the examples' files refer to.
func processWith(variables map[string]string) *process {
	all := map[string]string{"SOURCE_PASSWORD": "a", "DATABASE": "shop"}
	maps.Copy(all, variables)
	return &process{variables: slices.Collect(maps.Keys(all)), env: func(name string) (string, bool) {
		value, set := all[name]
		return value, set
	}}
}

var (
	// shellToken matches a comment, a redirection, a separator of commands, or a word.
	shellToken    = regexp.MustCompile(`#.*|\d?> *\S+|[|&;()\n]+|(?:'[^']*'|"[^"]*"|[^\s|&;()>'"])+`)
	notAnArgument = regexp.MustCompile(`^(#|\d?>)`)
	quotedText    = regexp.MustCompile(`'([^']*)'|"([^"]*)"`)
	assignment    = regexp.MustCompile(`^[A-Z_]+=`)
	// substitution matches "$(…)", whose content is a command of its own.
	substitution = regexp.MustCompile(`"\$\(([^()]*)\)"`)
)

// simpleCommands splits a script into the words of each command, without their quotes.
func simpleCommands(script string) [][]string {
	script = substitution.ReplaceAllString(strings.ReplaceAll(script, "\\\n", " "), "($1)")
	commands := [][]string{nil}
	for _, token := range shellToken.FindAllString(script, -1) {
		switch last := len(commands) - 1; {
		case strings.ContainsAny(token[:1], "|&;()\n"):
			commands = append(commands, nil)
		case !notAnArgument.MatchString(token):
			commands[last] = append(commands[last], quotedText.ReplaceAllString(token, "$1$2"))
		}
	}
	return commands
}

// shell checks a script's syntax, and each replicatord command in it. It runs nothing.
func (r *reader) shell(script string) error {
	bash := exec.Command("bash", "-n")
	bash.Stdin = strings.NewReader(script)
	if output, err := bash.CombinedOutput(); err != nil || script == "" {
		return fmt.Errorf("this is no shell script: %s", output)
	}
	exported := map[string]string{}
	for _, words := range simpleCommands(script) {
		variables := maps.Clone(exported)
		if len(words) > 0 && words[0] == "export" {
			words, variables = words[1:], exported
		}
		for ; len(words) > 0 && assignment.MatchString(words[0]); words = words[1:] {
			name, value, _ := strings.Cut(words[0], "=")
			variables[name] = value
		}
		if arguments, found := replicatordArguments(words); found {
			if err := checkCommand(arguments, variables); err != nil {
				return fmt.Errorf("replicatord %s: %w", strings.Join(arguments, " "), err)
			}
		}
	}
	return nil
}

var inContainer = regexp.MustCompile(`^(docker run|docker compose exec|kubectl exec) `)

func replicatordArguments(words []string) (arguments []string, found bool) {
	for i, word := range slices.Backward(words) {
		if word == "replicatord" && (i == 0 || inContainer.MatchString(strings.Join(words, " "))) {
			return words[i+1:], true
		}
	}
	return nil, false
}

// checkCommand parses a command line, and loads the configuration that it gives.
func checkCommand(arguments []string, variables map[string]string) error {
	parser := kong.Must(&commandLine{}, kong.Writers(io.Discard, io.Discard), kong.Exit(func(int) {}))
	command, err := parser.Parse(arguments)
	if err := cmp.Or(splitURL(arguments, flagsOf(parser)), err); err != nil {
		return err
	}
	verb := command.Selected().Target.Interface()
	if relay, isRelay := verb.(relayVerb); isRelay {
		_, err := relay.settings(processWith(variables))
		return err
	}
	flags, configured := verb.(interface {
		input(*process, config.Input) config.Input
	})
	if !configured {
		return nil
	}
	p, name := processWith(variables), command.Selected().Name
	in := config.Input{Flags: map[string]string{}}
	if name == "run" || name == "load" {
		in.Verb = name
	}
	for _, flag := range command.Flags() {
		if text, isText := command.FlagValue(flag).(string); isText {
			in.Flags[flag.Name] = text
		}
	}
	in = flags.input(p, in)
	in.File = cmp.Or(in.File, configFile) // the tutorial and containers name the servers out of sight
	configs, err := config.LoadAll(in)
	switch {
	case err != nil:
		return err
	case len(configs) > 1 && in.Verb == "" && name != "wait":
		return errors.New("the configuration has several pipelines, and --name is missing")
	}
	return checkArguments(verb, p, configs[0])
}

// checkArguments checks what the parser leaves to a verb.
func checkArguments(verb any, p *process, c config.Config) (err error) {
	var tables []string
	switch v := verb.(type) {
	case runVerb:
		_, err = v.until(p)
	case verifyVerb:
		tables = v.Table
	case discloseVerb:
		tables = v.Table
	case refreshVerb:
		if tables = v.Table; v.All == (len(tables) > 0) {
			return errors.New("refresh takes either tables or --all")
		}
	}
	for _, table := range tables {
		_, bad := filter.ParsePattern(table, c.Sources[0].Database)
		err = errors.Join(err, bad)
	}
	return err
}

func TestManualCheckRefusesBrokenExamples(t *testing.T) {
	for _, c := range []struct{ language, text, want string }{
		{"", "a diagram", "nothing checks"},
		{"yaml", "tabels: [shop.*]", `"tabels" is unknown`},
		{"yaml", "tables: [{from: a.b, mode: incremental_upsert}]", "needs a cursor"},
		{"yaml", "pipelines: [{name: a, config: {memory: 1}}]", "memory cannot be"},
		{"yaml", "tls_server_config: {cert: cert.pem}", "missing one of key"},
		{"json", "{,}", "invalid character"},
		{"go", "func (", "expected"},
		{"sql", "SELECT 1;", "On the source"},
		{"ini", "Service", "systemd unit"},
		{"sh", "if true; then", "no shell script"},
		{"sh", "replicatord verify --rewrite", "unknown flag"},
		{"sh", "replicatord run \\\n  --until never 2> log &", "--until cannot be"},
		{"sh", "replicatord run --delay 1d", "delay cannot be"},
		{"sh", "replicatord refresh # shop.orders", "either tables or --all"},
		{"sh", "true && replicatord disclose 'users'", "not a table pattern"},
		{"sh", "export REPLICATORD_TABLE=a.b\nreplicatord check", "REPLICATORD_TABLE is unknown"},
		{"sh", `eval "$(replicatord completion csh)"`, "must be one of"},
		{"sh", "docker run --name replicatord replicatord runn", "runn"},
		{"console", "$ replicatord stauts\noutput", "stauts"},
	} {
		err := newReader(t).check(block{language: c.language, text: c.text + "\n"})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s block %q: got %v, want %q", c.language, c.text, err, c.want)
		}
	}
}

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func (p page) anchors() (anchors []string) {
	for _, parts := range heading.FindAllStringSubmatch(p.prose, -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(parts[1]), ""), " ", "-"))
	}
	return anchors
}

func TestManualLinks(t *testing.T) {
	for _, p := range append(readManual(t), readPage(t, "../../CHANGELOG.md")) {
		for _, parts := range link.FindAllStringSubmatch(p.prose, -1) {
			if strings.Contains(parts[1], "://") {
				continue
			}
			path := p.path
			file, anchor, _ := strings.Cut(parts[1], "#")
			if file != "" {
				path = filepath.Join(filepath.Dir(p.path), file)
			}
			if _, err := os.Stat(path); err != nil {
				t.Errorf("%s links to %s, which does not exist", filepath.Base(p.path), parts[1])
			} else if anchor != "" && !slices.Contains(readPage(t, path).anchors(), anchor) {
				t.Errorf("%s links to %s, and there is no such heading", filepath.Base(p.path), parts[1])
			}
		}
	}
}
