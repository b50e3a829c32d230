package config

import (
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/objectstate"
)

func (s *settings) objects() (c objectstate.Choice) {
	listed := map[objectstate.Kind]bool{}
	for _, v := range s.values["objects"] {
		kind := objectstate.Kind(strings.ToLower(strings.TrimSpace(v.text)))
		if listed[kind] = true; !slices.Contains(objectstate.Kinds(), kind) {
			s.invalid(v, "objects", "list some of views, routines, triggers, events and accounts")
		}
	}
	for _, kind := range objectstate.Kinds() {
		if listed[kind] {
			c.Kinds = append(c.Kinds, kind)
		}
	}
	for _, v := range s.values["exclude_accounts"] {
		pattern := strings.TrimSpace(v.text)
		if pattern == "" || strings.HasSuffix(pattern, "@") || strings.ContainsAny(pattern, "'`\"") {
			s.invalid(v, "exclude_accounts", "write user or user@host, without quotes around its parts; a star stands for any text")
		}
		c.ExcludedAccounts = append(c.ExcludedAccounts, pattern)
	}
	return c
}
