package config

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/replicatord/replicatord/internal/condition"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/transform"
)

var (
	columnLists = []string{"columns", "exclude_columns", "key"}
	// inherited are the keys that an entry takes from the pipeline unless it has its own.
	inherited = []string{"mode", "metadata", "collapse", "target_triggers"}
	// entryKeys holds the keys of a pattern's long form, for each list that has one.
	entryKeys = map[string][]string{
		"tables": slices.Concat([]string{"from", "to", "schema_changes"}, columnLists, []string{"rename", "merge", "orphans"}, inherited,
			[]string{"where", "mask", "deletes", "query", "cursor", "lookback", "window", "optional"}),
		"exclude": {"from", "optional"},
	}
	policies = []string{string(filter.Follow), string(filter.Keep), string(filter.NullableAdd), string(filter.Strict)}
	modes    = []string{
		string(transform.CDCMerge), string(transform.CDCAppend), string(transform.FullReplace), string(transform.FullAppend), string(transform.FullUpsert),
		string(transform.IncrementalUpsert), string(transform.IncrementalAppend),
	}
)

// kinds holds the first value that asks for `run`, and the first that asks for `load`.
type kinds struct {
	follows, loads *value
	// unjudged is the first where that only a load can have, and whyUnjudged says why.
	unjudged    *value
	whyUnjudged error
}

func (s *settings) rules(c Config, k *kinds) filter.Rules {
	r := filter.Rules{
		Tables: s.patterns("tables", c.Sources[0].Database, k), Exclude: s.patterns("exclude", c.Sources[0].Database, k),
		SourceDatabase: c.Sources[0].Database, TargetDatabase: c.Target.Database, StateDatabase: c.StateDatabase,
		DefaultPolicy: filter.Policy(s.choice("schema_changes", policies...)), AcceptOrphans: s.choice("orphans", "refuse", "accept") == "accept",
	}
	s.distinct(r.Tables)
	if len(r.Tables) == 0 || slices.ContainsFunc(r.Tables, func(p filter.Pattern) bool { return p.Settings == nil }) {
		r.Default = s.mapping(k)
	}
	if len(r.Tables) == 0 {
		r.Tables = []filter.Pattern{filter.Everything(r.SourceDatabase)}
	}
	if url, _ := s.one("target.url"); r.TargetDatabase != "" && r.SourceDatabase == "" {
		s.fail(url, fault.New(fault.ConfigInvalid, "the target URL names a database, and the source URL names none to put there",
			"add the database to the source URL, or take it out of the target URL"))
	}
	return r.Indexed()
}

func (s *settings) patterns(key, database string, k *kinds) (patterns []filter.Pattern) {
	for _, v := range s.values[key] {
		p, err := filter.ParsePattern(v.text, database)
		s.fail(v, err)
		s.entry(&p, v.own, k)
		patterns = append(patterns, p)
	}
	return patterns
}

// entry gives a pattern the settings of its long form.
func (s *settings) entry(p *filter.Pattern, own values, k *kinds) {
	e := &settings{values: maps.Clone(own)}
	defer func() { s.err = cmp.Or(s.err, e.err) }()
	if e.has("schema_changes") {
		p.Policy = filter.Policy(e.choice("schema_changes", policies...))
		delete(e.values, "schema_changes")
	}
	p.Optional = e.flag("optional", false)
	delete(e.values, "optional")
	if len(e.values) <= 1 {
		return
	}
	for _, key := range inherited {
		if !e.has(key) {
			e.values[key] = s.values[key]
		}
	}
	p.Settings = new(e.mapping(k))
	p.Settings.AcceptOrphans = e.choice("orphans", "refuse", "accept") == "accept"
	if p.Settings.Query != "" && !p.Literal() {
		e.contradict("query", "a query stands in for one table, and from has a star", "name it, as in `from: shop.daily_totals`")
	}
}

func (s *settings) mapping(k *kinds) (m filter.TableSettings) {
	m.Mapping = transform.Mapping{
		Columns: s.columns("columns"), ExcludeColumns: s.columns("exclude_columns"), Key: s.columns("key"), Rename: s.renames(),
		Cursor: strings.ToLower(s.text("cursor")), Metadata: s.flag("metadata", false), Merge: s.flag("merge", false),
		Where: s.text("where"), Query: strings.TrimRight(s.text("query"), "; \t\r\n"),
	}
	m.Masks, m.Deletes = s.masks(), transform.Deletes(strings.TrimPrefix(s.choice("deletes", "apply", string(transform.IgnoreDeletes), string(transform.MarkDeletes)), "apply"))
	m.Lookback, m.Window = s.amount("lookback"), s.amount("window")
	m.Ordered, m.Triggers = !s.flag("collapse", true), s.choice("target_triggers", "refuse", "allow") == "allow"
	if to, given := s.one("to"); given {
		var err error
		m.ToDatabase, m.ToTable, err = filter.ParseTo(to.text)
		s.fail(to, err)
	}
	mode := transform.Mode(s.choice("mode", modes...))
	m.Replaces = mode == transform.FullReplace
	if mode != transform.CDCMerge && mode != transform.FullReplace {
		m.Mode = mode
	}
	for _, key := range []string{"mode", "query", "deletes"} {
		switch v, given := s.one(key); {
		case !given, key == "deletes" && !m.Archives():
		case key == "query" || key == "mode" && mode.Loads():
			k.loads = cmp.Or(k.loads, &v)
		default:
			k.follows = cmp.Or(k.follows, &v)
		}
	}
	if where, given := s.one("where"); given && k.unjudged == nil {
		if _, err := condition.Parse(m.Where); err != nil {
			k.unjudged, k.whyUnjudged = &where, fault.New(fault.ConfigInvalid, "where cannot be judged "+err.Error(), transform.LoadOnlyWhereRemedy)
		}
	}
	s.consistent(m)
	return m
}

func (s *settings) consistent(m filter.TableSettings) {
	if m.Columns != nil && m.ExcludeColumns != nil {
		s.contradict("exclude_columns", "an entry has both columns and exclude_columns", "keep one")
	}
	for key, names := range map[string][]string{"key": m.Key, "rename": slices.Sorted(maps.Keys(m.Rename)), "cursor": s.columns("cursor"), "mask": slices.Sorted(maps.Keys(m.Masks))} {
		for _, name := range names {
			if !m.Includes(name) {
				s.contradict(key, fmt.Sprintf("%s names the column %s, which is left out", key, name), "keep that column")
			}
		}
	}
	for key, text := range map[string]string{"where": m.Where, "query": m.Query} {
		if s.has(key) && text == "" {
			s.contradict(key, key+" is empty", "write it, or set its variable; to take all rows, remove the key")
		}
	}
	for _, key := range []string{"cursor", "lookback", "window"} {
		if s.has(key) && !m.Mode.Incremental() {
			s.contradict(key, key+" needs an incremental mode", "set mode to incremental_upsert or incremental_append, or remove it")
		}
	}
	if m.Mode.Incremental() && m.Cursor == "" {
		s.contradict("mode", string(m.Mode)+" needs a cursor", "give the entry `cursor:` and a column that grows with each change")
	}
	if m.Archives() && m.Mode != "" {
		s.contradict("deletes", "deletes is for a mirror that follows the binlog, and the mode is "+string(m.Mode), "remove one of the two")
	}
	if s.has("collapse") && !m.Ordered && (m.Triggers || m.Mode == transform.CDCAppend) {
		s.contradict("collapse", "a history, and a table whose triggers are allowed, is never collapsed", "remove collapse")
	}
}

func (s *settings) columns(key string) (names []string) {
	seen := map[string]bool{"": true}
	for _, v := range s.values[key] {
		name := strings.ToLower(strings.TrimSpace(v.text))
		if seen[name] {
			s.invalid(v, key, "list each column once, as [a, b]")
		}
		names = append(names, name)
		seen[name] = true
	}
	return names
}

func (s *settings) renames() (renames map[string]string) {
	taken := map[string]bool{"": true}
	for pair := range slices.Chunk(s.values["rename"], 2) {
		if renames == nil {
			renames = map[string]string{}
		}
		from, to := strings.ToLower(strings.TrimSpace(pair[0].text)), strings.TrimSpace(pair[1].text)
		if taken[strings.ToLower(to)] || utf8.RuneCountInString(to) > 64 || renames[from] != "" {
			s.invalid(pair[1], "a new name", "give each column one name of its own, of 1 to 64 characters")
		}
		renames[from], taken[strings.ToLower(to)] = to, true
	}
	return renames
}

var plainNumber = regexp.MustCompile(`^\d{1,30}(\.\d{1,30})?$`)

// amount reads a duration or a number. The type of the cursor decides later which of the two is valid.
func (s *settings) amount(key string) string {
	text := strings.ToLower(strings.ReplaceAll(s.text(key), " ", ""))
	if d, err := time.ParseDuration(text); text != "" && !plainNumber.MatchString(text) && (err != nil || d < 0) {
		v, _ := s.one(key)
		s.invalid(v, key, "give a duration such as 24h, or a number for a cursor that is one")
	}
	return text
}

// distinct fails for two entries that name one table and send it to one place.
func (s *settings) distinct(patterns []filter.Pattern) {
	seen := map[string]bool{}
	for i, p := range patterns {
		if m := p.Settings; m != nil && p.Literal() {
			way := fmt.Sprintf("%s\x00%s\x00%s", p.Canonical(), m.ToDatabase, m.ToTable)
			if seen[way] {
				s.fail(s.values["tables"][i], fault.New(fault.ConfigInvalid, "an earlier entry sends "+p.String()+" to the same table", "join the two, or give one a `to`"))
			}
			seen[way] = true
		}
	}
}

// fitsVerb fails if a pipeline's settings ask for both `run` and `load`, or for the one that is not being run.
//
// A where that `run` cannot judge makes the pipeline a load. But `check` refuses it as `run` would, unless other settings ask for a load.
func (s *settings) fitsVerb(k *kinds, verb string) {
	switch {
	case k.unjudged == nil || k.loads != nil:
	case k.follows != nil || verb == "run" || verb == "check":
		s.fail(*k.unjudged, k.whyUnjudged)
	default:
		k.loads = k.unjudged
	}
	switch {
	case k.loads != nil && k.follows != nil:
		s.fail(*k.loads, fault.New(fault.ConfigInvalid, "this is for `load`, and "+k.follows.origin+" follows the binlog", "put the two into different pipelines"))
	case k.loads != nil && verb == "run":
		s.fail(*k.loads, fault.New(fault.ConfigInvalid, "this is for a bounded load", "use `replicatord load`"))
	case k.follows != nil && verb == "load":
		s.fail(*k.follows, fault.New(fault.ConfigInvalid, "this setting follows the binlog", "use `replicatord run`"))
	case k.loads != nil || verb == "load":
		for _, key := range []string{"start", "delay", "verify_every", "objects"} {
			if s.has(key) && !strings.EqualFold(s.text(key), "initial") {
				s.contradict(key, key+" is for `run`, and this pipeline loads", "remove it")
			}
		}
	}
}
