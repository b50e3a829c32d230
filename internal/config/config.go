// Package config turns flags, variables and a YAML file into one checked Config.
//
// A value passes through four steps. The type document parses the file and enforces its size limits, file finds the text of
// each key, gather overrides those texts with variables and flags, and settings converts them to their types.
//
// Callers can rely on this:
//   - Flags beat REPLICATORD_* variables, which beat a pipeline's own keys, which beat those at the top.
//   - A value is text until its key says otherwise; YAML's own types never apply.
//   - Every error says where its value came from, and none shows a password.
//   - Loading connects to nothing.
package config

import (
	"strings"
	"time"

	"go.uber.org/zap/zapcore"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/mask"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/throttle"
)

// Config is one pipeline's settings.
type Config struct {
	Name string
	// Sources are the hosts of the source URL.
	Sources []server.Endpoint
	// Relays are the hosts of the relay URL, or nil.
	Relays        []server.Endpoint
	Target        server.Endpoint
	StateDatabase string
	Rules         filter.Rules
	// MaskKey is zero if none is given.
	MaskKey mask.Key
	// Objects says which of the views, routines, triggers, events and accounts are copied too.
	Objects objectstate.Choice
	// ListsTables is off if the tables are chosen by default.
	ListsTables  bool
	LeaseTimeout time.Duration
	// Ask makes a table that must be copied again wait for `refresh`.
	Ask bool
	// Quarantine stops replicating a table whose error would otherwise block all tables.
	Quarantine bool
	// RepairsDrift has drift repaired that would otherwise block the pipeline.
	RepairsDrift bool
	OnExisting   Existing
	// Start is the position at which a new pipeline starts without a copy. If it is nil, the tables are copied first.
	Start *source.Point
	Delay time.Duration

	// Memory is the limit for the whole process, not for this pipeline alone.
	Memory                                            int
	BatchBytes, ChunkBytes, CopyWorkers, ApplyWorkers int
	Limits                                            throttle.Limits

	// Loads is set if the settings or the command make this pipeline a load, and Follows if they make it follow the binlog.
	Loads, Follows bool
	// Retry is how many times a load is retried after a transient error.
	Retry int
	// CreateTables is off where a DBA makes the tables.
	CreateTables bool
	// DropEncryption has the copies of encrypted tables stored in the clear.
	DropEncryption bool
	// VerifyEvery is the interval between verifications, or 0 for none.
	VerifyEvery time.Duration
	// FromFile is set if there is a configuration file, and not only flags and variables.
	FromFile bool
	LogLevel zapcore.Level
	// Listen is the HTTP address, or "" for no listener. WebConfigFile holds the listener's TLS settings and users.
	Listen, WebConfigFile string
	Cutover               Cutover

	// File is nil in the settings as they were given. In those of the opposite direction, it holds them.
	File *Config
	// LastSwitch is the ID of the cutover by whose record this direction was chosen, or "" if there has been none.
	LastSwitch string
}

// State names the pipeline's state on the target.
func (c Config) State() target.Config {
	return target.Config{Endpoint: c.Target, StateDatabase: c.StateDatabase, Pipeline: c.Name, LeaseTimeout: c.LeaseTimeout}
}

// Existing says what happens to a target table that has rows which the pipeline did not write.
type Existing string

// The values of on_existing.
const (
	Fail    Existing = "fail"
	Replace Existing = "replace"
	Upsert  Existing = "upsert"
	Sync    Existing = "sync"
)

// Input is where settings come from.
type Input struct {
	File string
	// Text is the file's content, as ReadFile returned it. If it is nil, loading reads the file.
	Text []byte
	// Flags holds the flags that were given, by name without dashes.
	Flags map[string]string
	// Env looks up an environment variable.
	Env func(string) (string, bool)
	// Variables lists the environment variables that have a value.
	Variables []string
	// Verb is "run", "load" or "check" for those commands.
	Verb string
	// TargetOnly is for verbs that use the source only after a cutover, when it has the state. They need not be given one.
	TargetOnly bool
	// TargetOptional is for verbs that can work without a target.
	TargetOptional bool
}

// baseMemory is set aside for the code, the Go runtime and the table definitions. The pipelines share the rest.
const baseMemory = 64 << 20

const year = 365 * 24 * time.Hour

// Load reads and checks the settings of one pipeline.
func Load(in Input) (Config, error) {
	all, err := LoadAll(in)
	if err != nil {
		return Config{}, err
	}
	if len(all) > 1 {
		return Config{}, fault.New(fault.ConfigInvalid, in.File+" has several pipelines", "pick one with --name: "+server.List(all, func(c Config) string { return c.Name }))
	}
	return all[0], nil
}

// LoadAll is Load for each pipeline of a file, or only for the one that a name selects.
func LoadAll(in Input) (configs []Config, err error) {
	all, err := gather(in)
	if err != nil {
		return nil, err
	}
	for _, s := range all {
		configs = append(configs, s.config(in))
		if s.err != nil {
			return nil, s.err
		}
	}
	return configs, nil
}

func (s *settings) config(in Input) Config {
	memory := s.size("memory", 256<<20, 96<<20, 1<<40)
	share := uint64(max(0, memory-baseMemory) / max(1, s.share))
	c := Config{
		Name:          s.name("name", "default"),
		StateDatabase: s.name("target.state_database", "_replicatord"),
		LeaseTimeout:  s.duration("lease_timeout", 10*time.Second, time.Second, time.Hour),
		Ask:           s.choice("recopy", "auto", "ask") == "ask",
		Memory:        memory,
		BatchBytes:    s.size("batch_bytes", min(share/4, 1<<30), 1<<10, 1<<30),
		ChunkBytes:    s.size("chunk_bytes", min(share/48, 16<<20), 1<<8, 1<<28),
		CopyWorkers:   s.number("copy_workers", 4, 1, target.MaxLoaders),
		ApplyWorkers:  s.number("apply_workers", 8, 1, target.MaxEarlyWriters),
		Quarantine:    s.choice("on_table_error", "block", "quarantine") == "quarantine",
		OnExisting:    Existing(s.choice("on_existing", string(Fail), string(Replace), string(Upsert), string(Sync))),
		RepairsDrift:  s.choice("on_drift", "block", "repair") == "repair",
		Start:         s.start(),
		Delay:         s.duration("delay", 0, 0, year),
	}
	c.Objects = s.objects()
	c.DropEncryption = s.choice("encryption", "keep", "drop") == "drop"
	c.CreateTables, c.Retry = s.flag("create_tables", true), s.number("retry", 10, 0, 1_000_000)
	c.VerifyEvery = s.duration("verify_every", 0, time.Second, year)
	if v, _ := s.one("verify_every"); c.VerifyEvery > 0 && c.Delay > 0 {
		s.fail(v, fault.New(fault.ConfigInvalid, "a delayed target never shows the source's present rows, and cannot be verified", "keep either delay or verify_every"))
	}
	c.Cutover = s.cutover()
	c.FromFile, c.ListsTables = in.File != "", s.has("tables")
	c.LogLevel, _ = zapcore.ParseLevel(s.choice("log_level", "info", "debug", "warn", "error")) // choice reports a wrong one
	c.Listen, c.WebConfigFile = s.address("listen", "9469"), s.text("web_config_file")
	if url, given := s.one("target.url"); given || !in.TargetOptional {
		targets := s.endpoints("target", c.LeaseTimeout)
		c.Target = targets[0]
		if len(targets) > 1 {
			s.fail(url, fault.New(fault.ConfigInvalid, "the target URL has several hosts", "give one address that leads to the writable server: a lease holds on one server only"))
		}
	}
	if in.TargetOnly && s.has("source.url") {
		optional := &settings{values: s.values}
		if sources := optional.endpoints("source", c.LeaseTimeout); optional.err == nil {
			c.Sources = sources
		}
	}
	if !in.TargetOnly {
		c.Sources = s.endpoints("source", c.LeaseTimeout)
		c.Relays = s.pipelineRelays(c.Sources[0], c.LeaseTimeout)
		var k kinds
		c.Rules, c.Limits = s.rules(c, &k), s.limits(c.Sources[0])
		c.MaskKey = s.maskKey(c.Rules)
		s.fitsVerb(&k, in.Verb)
		c.Loads, c.Follows = k.loads != nil || in.Verb == "load", k.follows != nil || in.Verb == "run"
	}
	return c
}

func (s *settings) start() *source.Point {
	v, ok := s.one("start")
	switch word := strings.ToLower(strings.TrimSpace(v.text)); {
	case !ok || word == "initial":
		return nil
	case word == "latest":
		return &source.Point{}
	}
	point, ok := source.ParsePoint(v.text)
	if !ok {
		s.invalid(v, "start", "give initial, latest, "+source.PointForms)
	}
	return &point
}
