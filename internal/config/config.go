// Package config turns flags, variables and a YAML file into one checked Config.
//
// Flags beat REPLICATORD_* variables, which beat the file. Every error says
// where its value came from, and none shows a password.
package config

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/throttle"
)

// Config is one pipeline's settings.
type Config struct {
	Name string
	// Sources are the hosts of the source URL.
	Sources       []server.Endpoint
	Target        server.Endpoint
	StateDatabase string
	Rules         route.Rules
	LeaseTimeout  time.Duration
	// Ask makes a table that must be copied again wait for `refresh`.
	Ask bool
	// Quarantine sets a table aside whose error would block all.
	Quarantine bool
	OnExisting Existing
	// Start is where a new pipeline starts without a copy; nil copies first.
	Start *source.Point
	Delay time.Duration

	// Memory is the whole process's.
	Memory                              int
	BatchBytes, ChunkBytes, CopyWorkers int
	Limits                              throttle.Limits

	// Loads and Follows are set if the settings or the verb say which kind the pipeline is.
	Loads, Follows bool
	// Retry is how many passing faults a load outlasts.
	Retry int
	// CreateTables is off where a DBA makes the tables.
	CreateTables bool
	// VerifyEvery is 0 for never.
	VerifyEvery time.Duration
	// Listen is "" for no listener. WebConfigFile holds its TLS and users.
	Listen, WebConfigFile string
}

// State names the pipeline's state on the target.
func (c Config) State() target.Config {
	return target.Config{Endpoint: c.Target, StateDatabase: c.StateDatabase, Pipeline: c.Name, LeaseTimeout: c.LeaseTimeout}
}

// Conduct holds the settings by which another leader could lose, add or hasten data. It is stored on the target.
func (c Config) Conduct() map[string]string {
	digest := func(m *route.Mapping) string {
		if text, _ := json.Marshal(m); m != nil && string(text) != "{}" { // plain data cannot fail
			return fmt.Sprintf(" (settings %.4x)", sha256.Sum256(text))
		}
		return ""
	}
	list := func(patterns []route.Pattern) string {
		texts := make([]string, len(patterns))
		for i, p := range patterns {
			texts[i] = strings.TrimSpace(p.Canonical() + " " + string(p.Policy) + digest(p.Mapping))
		}
		slices.Sort(texts)
		return strings.Join(texts, ",")
	}
	r, databases := c.Rules, ""
	if r.TargetDatabase != "" && r.TargetDatabase != r.SourceDatabase {
		databases = r.SourceDatabase + " to " + r.TargetDatabase
	}
	return map[string]string{
		"tables": list(r.Tables) + digest(&r.Default), "exclude": list(r.Exclude), "databases": databases, "schema_changes": string(r.DefaultPolicy),
		"delay": c.Delay.String(), "create_tables": strconv.FormatBool(c.CreateTables),
	}
}

// Existing says what becomes of a target table with rows that are not ours.
type Existing string

// The values of on_existing.
const (
	Fail    Existing = "fail"
	Replace Existing = "replace"
	Upsert  Existing = "upsert"
)

// Input is where settings come from.
type Input struct {
	File string
	// Flags holds the flags that were given, by name without dashes.
	Flags map[string]string
	// Env looks up an environment variable.
	Env func(string) (string, bool)
	// Verb is run or load, if it is either.
	Verb string
	// TargetOnly is for verbs that do not use the source.
	TargetOnly bool
	// TargetOptional is for verbs that can do without one.
	TargetOptional bool
}

// baseMemory is for the code, the runtime and the definitions. The pipelines share the rest.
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

// LoadAll is Load for each pipeline of a file, unless a name picks one.
func LoadAll(in Input) (configs []Config, err error) {
	all, err := gather(in)
	if err != nil {
		return nil, err
	}
	for _, s := range all {
		if configs = append(configs, s.config(in)); s.err != nil {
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
		Quarantine:    s.choice("on_table_error", "block", "quarantine") == "quarantine",
		OnExisting:    Existing(s.choice("on_existing", string(Fail), string(Replace), string(Upsert))),
		Start:         s.start(),
		Delay:         s.duration("delay", 0, 0, year),
	}
	c.CreateTables, c.Retry = s.flag("create_tables", true), s.number("retry", 10, 0, 1_000_000)
	c.VerifyEvery = s.duration("verify_every", 0, time.Second, year)
	if v, _ := s.one("verify_every"); c.VerifyEvery > 0 && c.Delay > 0 {
		s.fail(v, fault.New(fault.ConfigInvalid, "a delayed target never shows the source's present rows, and cannot be verified", "keep either delay or verify_every"))
	}
	c.Listen, c.WebConfigFile = s.address("listen"), s.text("web_config_file")
	if url, given := s.one("target.url"); given || !in.TargetOptional {
		targets := s.endpoints("target", c.LeaseTimeout)
		if c.Target = targets[0]; len(targets) > 1 {
			s.fail(url, fault.New(fault.ConfigInvalid, "the target URL has several hosts", "give one address that leads to the writable server: a lease holds on one server only"))
		}
	}
	if !in.TargetOnly {
		c.Sources = s.endpoints("source", c.LeaseTimeout)
		var k kinds
		c.Rules, c.Limits = s.rules(c, &k), s.limits(c.Sources[0])
		c.Loads, c.Follows = k.loads != nil, k.follows != nil || in.Verb == "run"
		s.fitsVerb(k, in.Verb)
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

// endpoints returns one for each host, and at least one.
func (s *settings) endpoints(side string, lease time.Duration) []server.Endpoint {
	url, ok := s.one(side + ".url")
	if !ok {
		s.fail(value{origin: "settings"}, fault.New(fault.ConfigInvalid, "no "+side+" is given",
			fmt.Sprintf("pass --%s mysql://user@host, set REPLICATORD_%s, or put %s.url in the --config file", side, strings.ToUpper(side), side)))
		return []server.Endpoint{{}}
	}
	hosts, err := server.ParseURLs(url.text)
	if s.fail(url, err); err != nil {
		return []server.Endpoint{{}}
	}
	for i := range hosts {
		e := &hosts[i]
		if e.Timeout == "" && lease < server.DefaultPatience {
			e.Timeout = lease.String()
		}
		s.password(side, url, e)
		s.fail(value{origin: side}, e.CheckFiles())
	}
	return hosts
}

// password takes, of the ways to give one, that from the strongest place.
func (s *settings) password(side string, url value, e *server.Endpoint) {
	best := value{origin: url.origin}
	if e.Password != "" || e.PasswordFile != "" {
		best = url
	}
	for _, key := range []string{"password", "password_file"} {
		v, ok := s.one(side + "." + key)
		switch {
		case !ok || v.rank < best.rank:
			continue
		case v.rank == best.rank:
			s.fail(v, fault.New(fault.ConfigInvalid, "the "+side+" has a password from "+best.origin+" too", "keep one of the two"))
		case key == "password":
			e.Password, e.PasswordFile = v.text, ""
		default:
			e.Password, e.PasswordFile = "", v.text
		}
		best = v
	}
}

func (s *settings) rules(c Config, k *kinds) route.Rules {
	r := route.Rules{
		Tables: s.patterns("tables", c.Sources[0].Database, k), Exclude: s.patterns("exclude", c.Sources[0].Database, k),
		SourceDatabase: c.Sources[0].Database, TargetDatabase: c.Target.Database, StateDatabase: c.StateDatabase,
		DefaultPolicy: route.Policy(s.choice("schema_changes", policies()...)), AcceptOrphans: s.choice("orphans", "refuse", "accept") == "accept",
	}
	if s.distinct(r.Tables); len(r.Tables) == 0 || slices.ContainsFunc(r.Tables, func(p route.Pattern) bool { return p.Mapping == nil }) {
		r.Default = s.mapping(k)
	}
	if len(r.Tables) == 0 {
		r.Tables = []route.Pattern{route.Everything(r.SourceDatabase)}
	}
	if url, _ := s.one("target.url"); r.TargetDatabase != "" && r.SourceDatabase == "" {
		s.fail(url, fault.New(fault.ConfigInvalid, "the target URL names a database, and the source URL names none to put there",
			"add the database to the source URL, or take it out of the target URL"))
	}
	return r
}

func (s *settings) patterns(key, database string, k *kinds) (patterns []route.Pattern) {
	for _, v := range s.values[key] {
		p, err := route.ParsePattern(v.text, database)
		s.fail(v, err)
		s.entry(&p, v.own, k)
		patterns = append(patterns, p)
	}
	return patterns
}

func (s *settings) limits(source server.Endpoint) throttle.Limits {
	l := throttle.Limits{
		RowsPerSecond: s.number("throttle.rows_per_second", 0, 1, math.MaxInt32), BytesPerSecond: s.size("throttle.bytes_per_second", 0, 1<<10, 1<<40),
		ThreadsRunning: s.number("throttle.threads_running", 0, 1, math.MaxInt32), ReplicaLag: s.duration("throttle.replica_lag", 10*time.Second, 0, year),
	}
	for _, v := range s.values["throttle.replicas"] {
		e, err := server.ParseURL(v.text)
		if s.fail(v, err); e.User == source.User && e.Password == "" && e.PasswordFile == "" { // a replica has its source's accounts
			e.Password, e.PasswordFile = source.Password, source.PasswordFile
		}
		l.Replicas = append(l.Replicas, e)
	}
	return l
}
