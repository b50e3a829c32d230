package simulator

import (
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/server"
)

const baseConfig = `
source: {url: "mysql://repl@source/shop"}
target: {url: "mysql://apply@target"}
lease_timeout: 2s
`

var (
	plainConfig       = loadOnce(baseConfig)
	withholdingConfig = loadOnce(baseConfig + `
tables: ["*", {from: users, exclude_columns: [secret]}]
exclude: [vault, "archive_*"]
`)
)

// loadOnce reads a configuration as the daemon does, from a file.
func loadOnce(text string) func() (config.Config, error) {
	return sync.OnceValues(func() (config.Config, error) {
		dir, err := os.MkdirTemp("", "replicatord-simulator-")
		if err != nil {
			return config.Config{}, err
		}
		defer os.RemoveAll(dir)
		file := filepath.Join(dir, "replicatord.yaml")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			return config.Config{}, err
		}
		return config.Load(config.Input{File: file, Verb: "run", Env: func(string) (string, bool) { return "", false }})
	})
}

func configFor(s *Scenario) *config.Config {
	load := plainConfig
	if s.has(Withholding) {
		load = withholdingConfig
	}
	c, err := load()
	if err != nil {
		panic(err) // The text is a constant.
	}
	c.CopyWorkers, c.RepairsDrift = s.Workers, s.has(Drifting)
	if s.has(Parallel) {
		c.BatchBytes = 16 << 10
	}
	if s.has(Relayed) {
		for n := range relayCount {
			c.Relays = append(c.Relays, server.Endpoint{Host: "relay", Port: strconv.Itoa(n)})
		}
	}
	if s.has(Seeded) {
		c.OnExisting = config.Sync
	}
	return &c
}
