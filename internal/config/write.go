package config

import (
	"bytes"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/server"
)

// Starter returns a file that names the servers and tables. It holds no password.
func (c Config) Starter() ([]byte, error) {
	literal := strings.NewReplacer("${", "$${").Replace
	type side struct {
		URL           string `yaml:"url"`
		StateDatabase string `yaml:"state_database,omitempty"`
	}
	patterns := func(list []route.Pattern) (texts []string) {
		for _, p := range list {
			texts = append(texts, literal(p.Canonical()))
		}
		return texts
	}
	file := struct {
		Name    string   `yaml:"name"`
		Source  side     `yaml:"source"`
		Target  *side    `yaml:"target,omitempty"`
		Tables  []string `yaml:"tables"`
		Exclude []string `yaml:"exclude,omitempty"`
		Orphans string   `yaml:"orphans,omitempty"`
	}{Name: literal(c.Name), Source: side{URL: server.PublicURL(c.Sources...)}, Tables: patterns(c.Rules.Tables), Exclude: patterns(c.Rules.Exclude)}
	if c.Target != (server.Endpoint{}) {
		file.Target = &side{URL: server.PublicURL(c.Target), StateDatabase: literal(c.StateDatabase)}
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
