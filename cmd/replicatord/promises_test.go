package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/monitoring/metrics"
	"github.com/replicatord/replicatord/internal/monitoring/report"
)

var promise = flag.Bool("promise", false, "add what is new to "+promisesFile+"; it never removes a line")

const promisesFile = "testdata/promises.txt"

// surface is a set of lines, each of which is one thing that others may rely on.
type surface struct {
	*testing.T
	lines map[string]bool
}

func (s surface) add(format string, arguments ...any) {
	s.lines[fmt.Sprintf(format, arguments...)] = true
}

func (s surface) must(err error) {
	if s.Helper(); err != nil {
		s.Fatal(err)
	}
}

func TestPromisesAreKept(t *testing.T) {
	s := surface{t, map[string]bool{}}
	s.commands()
	s.settings()
	s.conduct()
	s.metrics()
	s.declarations()

	text, err := os.ReadFile(promisesFile)
	s.must(err)
	var promised []string
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		promised = append(promised, line)
		switch {
		case s.lines[line]:
			delete(s.lines, line)
		case strings.HasPrefix(line, "stored "):
			t.Errorf("gone or changed: %s\n\tTargets hold this. Put it back, or migrate them to a new format; see docs/compatibility.md.", line)
		default:
			t.Errorf("gone or changed: %s\n\tWhat was written against a release relies on this. Put it back, and add the new beside it; see docs/compatibility.md.", line)
		}
	}
	added := slices.Sorted(maps.Keys(s.lines))
	if *promise {
		s.must(os.WriteFile(promisesFile, []byte(strings.Join(slices.Sorted(slices.Values(append(promised, added...))), "\n")+"\n"), 0o644))
	} else if len(added) > 0 {
		t.Errorf("new, and kept for good once released:\n\t%s\nIf that is meant, run: go test ./cmd/replicatord -run TestPromises -promise", strings.Join(added, "\n\t"))
	}
}

func (s surface) commands() {
	takes := func(v *kong.Value) (kind string) {
		switch {
		case v.IsBool():
			kind = "switch"
		case v.IsCumulative():
			kind = "values"
		default:
			kind = "value"
		}
		if v.Required {
			kind += " required"
		}
		return kind
	}
	for _, verb := range kong.Must(&commandLine{}).Model.Leaves(true) {
		s.add("verb %s", verb.Name)
		for _, f := range slices.Concat(verb.AllFlags(true)...) {
			if s.add("flag %s --%s %s", verb.Name, f.Name, takes(f.Value)); f.Short != 0 {
				s.add("flag %s -%c is --%s", verb.Name, f.Short, f.Name)
			}
		}
		for i, argument := range verb.Positional {
			s.add("argument %s %d %s", verb.Name, i+1, takes(argument))
			for _, value := range slices.DeleteFunc(argument.EnumSlice(), func(value string) bool { return value == "" }) {
				s.add("argument %s %d = %s", verb.Name, i+1, value)
			}
		}
	}
}

// choices finds the list in a remedy such as "use one of a, b" or "use a, b or c, once each".
var choices = regexp.MustCompile(`\buse (?:one of |these, once each: )?([\w-]+(?:(?:, | or )[\w-]+)+?)(?:, once each)?$`)

// settings asks the loader itself: it names what it would take in place of a wrong key or value.
func (s surface) settings() {
	const wrong = "zzzzzzzz"
	file := filepath.Join(s.TempDir(), "replicatord.yaml")
	offered := func(yaml, parameters string) []string {
		s.must(os.WriteFile(file, []byte(yaml), 0o600))
		_, err := config.LoadAll(config.Input{
			File: file,
			Env: func(name string) (string, bool) {
				s.add("variable %s", name)
				url, set := map[string]string{"REPLICATORD_SOURCE": "mysql://u@localhost/d" + parameters, "REPLICATORD_TARGET": "mysql://u@localhost"}[name]
				return url, set
			},
		})
		if err == nil {
			return nil
		}
		if list := choices.FindStringSubmatch(fault.From(err).Remedy); list != nil {
			return strings.Split(strings.ReplaceAll(list[1], " or ", ", "), ", ")
		}
		return nil
	}
	_, err := config.LoadRelay(config.Input{Env: func(name string) (string, bool) {
		s.add("variable %s", name)
		value, set := map[string]string{"REPLICATORD_SOURCE": "mysql://u@localhost", "REPLICATORD_DIR": "relay"}[name]
		return value, set
	}})
	s.must(err)
	// Around is YAML with a place for one more key.
	var section func(prefix, around string)
	section = func(prefix, around string) {
		with := func(key, value string) string { return strings.Replace(around, "@", key+": "+value, 1) }
		for _, key := range offered(with(wrong, "1"), "") {
			s.add("key %s%s", prefix, key)
			switch key {
			case "tables":
				section(prefix+"tables[].", with(key, "[{from: d.t, @}]"))
			case "exclude":
				section(prefix+"exclude[].", with(key, "[{from: d.t, @}]"))
			case "pipelines":
				for _, own := range offered(with(key, "[{"+wrong+": 1}]"), "") {
					s.add("key pipelines[].%s", own)
				}
			case "from":
			default:
				section(prefix+key+".", with(key, "{@}"))
				for _, value := range offered(with(key, wrong), "") {
					s.add("key %s%s = %s", prefix, key, value)
				}
			}
		}
	}
	section("", "{@}")
	for _, parameter := range offered("", "?"+wrong+"=1") {
		s.add("url %s", parameter)
		for _, value := range offered("", "?"+parameter+"="+wrong) {
			s.add("url %s = %s", parameter, value)
		}
	}
}

// conduct pins the text by which a verb tells that it has the settings of the last leader, who may be of another release.
func (s surface) conduct() {
	file := filepath.Join(s.TempDir(), "replicatord.yaml")
	s.must(os.WriteFile(file, []byte(`{source: {url: "mysql://u@localhost/d"}, target: {url: "mysql://u@localhost/e"}, exclude: [y, x], recopy: ask, delay: 90s,
  mode: cdc_append, tables: [{from: c, columns: [id]}, {from: b, schema_changes: keep}, z.*, a]}`), 0o600))
	configs, err := config.LoadAll(config.Input{File: file, Env: func(string) (string, bool) { return "", false }})
	s.must(err)
	for key, text := range configs[0].SettingsFingerprint() {
		s.add("stored conduct %s = %s", key, text)
	}
}

// metrics gathers from a meter and a relay that have seen everything. See also declarations, which finds a metric that this misses.
func (s surface) metrics() {
	const free = "free text"
	m := metrics.New(free, free)
	m.Rows(free, metrics.Changes{})
	m.Show(report.Sample{
		Report: report.Report{
			State: report.Following, Headroom: new(uint64), Verified: &report.Verified{},
			Direction: "forward", Cutover: &report.Cutover{Phase: report.PhaseDone, Time: new(time.Time), FenceRestored: new(time.Time)},
		},
		Behind: new(uint64), Retention: new(time.Duration),
	})
	relay := metrics.NewRelay(free, func() report.RelaySample {
		return report.RelaySample{
			Error: &fault.Error{Code: free}, StalenessSeconds: new(0.0), BehindBytes: new(uint64), RoomBytes: new(uint64), MaxSizeBytes: 1, LastGap: time.Now(),
			Generations: []report.RelayGeneration{{}}, Readers: []report.RelayReader{{Name: free}},
		}
	})
	families, err := prometheus.Gatherers{m.Registry, relay}.Gather()
	s.must(err)
	for _, family := range families {
		var labels []string
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				if labels = append(labels, label.GetName()); label.GetValue() != free && label.GetName() != "goversion" {
					s.add("metric %s %s = %s", family.GetName(), label.GetName(), label.GetValue())
				}
			}
		}
		slices.Sort(labels)
		s.add("metric %s %s {%s}", family.GetName(), strings.ToLower(family.GetType().String()), strings.Join(slices.Compact(labels), ","))
	}
}
