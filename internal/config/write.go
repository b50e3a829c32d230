package config

import (
	"bytes"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/server"
)

// starterEntry is a pattern in a starter file.
type starterEntry struct {
	From     string `yaml:"from"`
	Optional bool   `yaml:"optional"`
}

// MarshalYAML writes the long form only where it is needed.
func (e starterEntry) MarshalYAML() (any, error) {
	type longForm starterEntry
	if e.Optional {
		return longForm(e), nil
	}
	return e.From, nil
}

// Starter returns a file that names the servers and tables. It holds no password.
func (c Config) Starter() ([]byte, error) {
	literal := strings.NewReplacer("${", "$${").Replace
	type side struct {
		URL           string `yaml:"url"`
		Relay         string `yaml:"relay,omitempty"`
		StateDatabase string `yaml:"state_database,omitempty"`
	}
	patterns := func(list []filter.Pattern) (entries []starterEntry) {
		for _, p := range list {
			entries = append(entries, starterEntry{From: literal(p.Canonical()), Optional: p.Optional})
		}
		return entries
	}
	file := struct {
		Name    string         `yaml:"name"`
		Source  side           `yaml:"source"`
		Target  *side          `yaml:"target,omitempty"`
		Tables  []starterEntry `yaml:"tables"`
		Exclude []starterEntry `yaml:"exclude,omitempty"`
		Orphans string         `yaml:"orphans,omitempty"`
	}{Name: literal(c.Name), Source: side{URL: server.PublicURL(c.Sources...)}, Tables: patterns(c.Rules.Tables), Exclude: patterns(c.Rules.Exclude)}
	if c.Target != (server.Endpoint{}) {
		file.Target = &side{URL: server.PublicURL(c.Target), StateDatabase: literal(c.StateDatabase)}
	}
	if c.Relays != nil {
		file.Source.Relay = server.PublicURL(c.Relays...)
	}
	if c.Rules.AcceptOrphans {
		file.Orphans = "accept"
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := encoder.Encode(file)
	return text.Bytes(), err
}
