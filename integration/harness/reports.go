package harness

import (
	"encoding/json"
	"strings"
)

// Finding is one of `check --json`, as a user's program would declare it.
type Finding struct {
	Code, Message, Remedy, Table string
	Fix                          *Fix
}

// Fix is what carries out a Finding's remedy.
type Fix = struct{ Server, SQL, Setting string }

// Findings is the JSON of `check`.
type Findings struct {
	Errors, Advice []Finding
	CutoverGrants  []Fix `json:"cutover_grants"`
}

// Check runs `check`, whose exit code must agree with what it finds.
func (f *Fixture) Check() (found Findings) {
	f.Helper()
	p := f.Launch(nil, "check", "--json")
	<-p.Done()
	Must(f.T, json.Unmarshal([]byte(p.Stdout.String()), &found))
	f.Exits(p, min(1, len(found.Errors)))
	return found
}

// Find returns the first finding with this code whose message holds the text, or nil.
func Find(list []Finding, code, text string) *Finding {
	for _, f := range list {
		if f.Code == code && strings.Contains(f.Message, text) {
			return &f
		}
	}
	return nil
}

// Load returns the rows that were read.
func (f *Fixture) Load(arguments ...string) int {
	f.Helper()
	var summary struct{ Rows int }
	Must(f.T, json.Unmarshal([]byte(f.Verb(0, "load", append(arguments, "--json")...).Stdout.String()), &summary))
	return summary.Rows
}

// Verification is the JSON of `replicatord verify`.
type Verification struct {
	Rows, Differences, Repaired int
	Tables                      []struct {
		Table       string `json:"source"`
		Uncompared  string
		Differences int
		Examples    []struct{ Kind, Where string }
	}
}

// Verify runs `verify`, which must exit with this code.
func (f *Fixture) Verify(code int, arguments ...string) (v Verification) {
	f.Helper()
	Must(f.T, json.Unmarshal([]byte(f.Verb(code, "verify", append(arguments, "--json")...).Stdout.String()), &v))
	return v
}
