// Package config turns flags, variables and a YAML file into one checked Config.
//
// Flags beat REPLICATORD_* variables, which beat the file. Every error says
// where its value came from, and none shows a password.
package config

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/target"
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

	BatchBytes, ChunkBytes, CopyWorkers int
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
	// TargetOnly is for verbs that do not use the source.
	TargetOnly bool
}

// Load reads and checks the settings.
func Load(in Input) (Config, error) {
	s, err := gather(in)
	if err != nil {
		return Config{}, err
	}
	c := Config{
		Name:          s.name("name", "default"),
		StateDatabase: s.name("target.state_database", "_replicatord"),
		LeaseTimeout:  s.duration("lease_timeout", 10*time.Second, time.Second, time.Hour),
		Ask:           s.choice("recopy", "auto", "ask") == "ask",
		BatchBytes:    s.size("batch_bytes", 32<<20, 1<<10, 1<<30),
		ChunkBytes:    s.size("chunk_bytes", 4<<20, 1<<8, 1<<28),
		CopyWorkers:   s.number("copy_workers", 4, 1, target.MaxLoaders),
		Quarantine:    s.choice("on_table_error", "block", "quarantine") == "quarantine",
		OnExisting:    Existing(s.choice("on_existing", string(Fail), string(Replace), string(Upsert))),
		Start:         s.start(),
		Delay:         s.duration("delay", 0, 0, 365*24*time.Hour),
	}
	targets := s.endpoints("target", c.LeaseTimeout)
	if c.Target = targets[0]; len(targets) > 1 {
		url, _ := s.one("target.url")
		s.fail(url, fault.New(fault.ConfigInvalid, "the target URL has several hosts", "give one address that leads to the writable server: a lease holds on one server only"))
	}
	if !in.TargetOnly {
		c.Sources = s.endpoints("source", c.LeaseTimeout)
		c.Rules = s.rules(c)
	}
	return c, s.err
}

// settings reads typed values. It keeps the first error, so callers check once.
type settings struct {
	values map[string][]value
	err    error
}

func (s *settings) fail(v value, err error) {
	if s.err == nil && err != nil {
		s.err = fault.At(v.origin, err)
	}
}

func (s *settings) invalid(v value, key, remedy string) {
	s.fail(v, fault.New(fault.ConfigInvalid, fmt.Sprintf("%s cannot be %q", key, v.text), remedy))
}

func (s *settings) one(key string) (value, bool) {
	if len(s.values[key]) == 0 {
		return value{}, false
	}
	return s.values[key][0], true
}

func (s *settings) name(key, fallback string) string {
	v, ok := s.one(key)
	if !ok {
		return fallback
	}
	if n := utf8.RuneCountInString(v.text); n == 0 || n > 64 || len(v.text) > 255 || !utf8.ValidString(v.text) ||
		v.text != strings.TrimSpace(v.text) {
		s.invalid(v, key, "give it 1 to 64 characters, without spaces around them")
	}
	return v.text
}

// choice returns one of the allowed values; the first is the default.
func (s *settings) choice(key string, allowed ...string) string {
	v, ok := s.one(key)
	if !ok {
		return allowed[0]
	}
	return s.among(v, key, allowed)
}

func (s *settings) among(v value, key string, allowed []string) string {
	text := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(v.text)), "-", "_")
	if !slices.Contains(allowed, text) {
		s.invalid(v, key, "use one of "+strings.Join(allowed, ", "))
	}
	return text
}

func policies() []string {
	return []string{string(route.Follow), string(route.Keep), string(route.NullableAdd), string(route.Strict)}
}

func bounded[T cmp.Ordered](s *settings, key string, fallback, least, most T, parse func(string) (T, error), remedy string) T {
	v, ok := s.one(key)
	if !ok {
		return fallback
	}
	n, err := parse(strings.TrimSpace(v.text))
	if err != nil || n < least || n > most {
		s.invalid(v, key, remedy)
	}
	return n
}

func (s *settings) duration(key string, fallback, least, most time.Duration) time.Duration {
	parse := func(text string) (time.Duration, error) {
		return time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	}
	return bounded(s, key, fallback, least, most, parse, fmt.Sprintf("give a duration with its unit, from %s to %s", least, most))
}

func (s *settings) size(key string, fallback, least, most uint64) int {
	return int(bounded(s, key, fallback, least, most, humanize.ParseBytes,
		fmt.Sprintf("give a size from %s to %s", humanize.IBytes(least), humanize.IBytes(most))))
}

func (s *settings) number(key string, fallback, least, most int) int {
	return bounded(s, key, fallback, least, most, strconv.Atoi, fmt.Sprintf("give a whole number from %d to %d", least, most))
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

func (s *settings) rules(c Config) route.Rules {
	r := route.Rules{
		Tables: s.patterns("tables", c.Sources[0].Database), Exclude: s.patterns("exclude", c.Sources[0].Database),
		SourceDatabase: c.Sources[0].Database, TargetDatabase: c.Target.Database, StateDatabase: c.StateDatabase,
		DefaultPolicy: route.Policy(s.choice("schema_changes", policies()...)), AcceptOrphans: s.choice("orphans", "refuse", "accept") == "accept",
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

func (s *settings) patterns(key, database string) (patterns []route.Pattern) {
	for _, v := range s.values[key] {
		p, err := route.ParsePattern(v.text, database)
		s.fail(v, err)
		if v.policy != nil {
			p.Policy = route.Policy(s.among(*v.policy, "schema_changes", policies()))
		}
		patterns = append(patterns, p)
	}
	return patterns
}
