package config

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/replicatord/replicatord/internal/filter"
)

// SettingsFingerprint returns the settings that all instances must share: a leader with other values could lose data, add data
// or apply it too early. It is stored on the target.
func (c Config) SettingsFingerprint() map[string]string {
	list := func(patterns []filter.Pattern) string {
		var bare, entries []string // only the order of the entries matters
		for _, p := range patterns {
			if text := patternFingerprint(p); p.Settings == nil && p.Policy == "" {
				bare = append(bare, text)
			} else {
				entries = append(entries, text)
			}
		}
		slices.Sort(bare)
		return strings.Join(append(bare, entries...), ",")
	}
	r, databases := c.Rules, ""
	if r.TargetDatabase != "" && r.TargetDatabase != r.SourceDatabase {
		databases = r.SourceDatabase + " to " + r.TargetDatabase
	}
	settings := map[string]string{
		"tables": list(r.Tables) + digest(&r.Default), "exclude": list(r.Exclude), "databases": databases, "schema_changes": string(r.DefaultPolicy),
		"delay": c.Delay.String(), "create_tables": strconv.FormatBool(c.CreateTables),
		"mode": string(r.Default.Mode), "recopy": map[bool]string{false: "auto", true: "ask"}[c.Ask],
	}
	c.Objects.AddTo(settings)
	return settings
}

func digest(m *filter.TableSettings) string {
	if text, _ := json.Marshal(m); m != nil && string(text) != "{}" { // marshalling plain data cannot fail
		return fmt.Sprintf(" (settings %.4x)", sha256.Sum256(text))
	}
	return ""
}

func patternFingerprint(p filter.Pattern) string {
	return strings.TrimSpace(p.Canonical() + " " + string(p.Policy) + digest(p.Settings))
}

// InForce returns the rules that a stored SettingsFingerprint shows to have been in use. These are its exclusions, and those
// entries under tables that have the same settings there as in this configuration.
func (c Config) InForce(fingerprint map[string]string) filter.Rules {
	r := c.Rules
	r.Exclude = nil
	for _, text := range listItem.FindAllString(fingerprint["exclude"], -1) {
		if p, err := filter.ParsePattern(text, ""); err == nil {
			r.Exclude = append(r.Exclude, p)
		}
	}
	r.Tables = slices.DeleteFunc(slices.Clone(r.Tables), func(p filter.Pattern) bool {
		return !strings.Contains(","+fingerprint["tables"], ","+patternFingerprint(p))
	})
	return r
}
