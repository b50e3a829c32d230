package withheld

import (
	"slices"

	"github.com/replicatord/replicatord/internal/fault"
)

// HasOtherKey reports whether a configuration has a key for the masks, and the target's values are masked with another.
func (l *Ledger) HasOtherKey(c Configuration, records []Record) bool {
	return c.KeyCheck != "" && l.KeyCheck != "" && c.KeyCheck != l.KeyCheck &&
		(needKey(l.Rules) || slices.ContainsFunc(records, func(record Record) bool { return record.Mapping.NeedsKey() }))
}

func needKey(rules []Rule) bool {
	return slices.ContainsFunc(rules, func(rule Rule) bool { return rule.Withheld.NeedsKey() })
}

// CheckKey fails for another key that no person has allowed. Under it, new rows would no longer join with old ones.
func (l *Ledger) CheckKey(c Configuration, records []Record) error {
	if !l.HasOtherKey(c, records) || c.KeyCheck == l.NextKeyCheck {
		return nil
	}
	return fault.New(fault.MaskKeyDiffers, "the target's values are masked with another key than this configuration has",
		"give this instance the pipeline's key; or, to change the key and have those values rewritten, run `replicatord rekey` with this configuration")
}

// AllowKey lets the next leader with a configuration's key take it up.
func (l *Ledger) AllowKey(c Configuration) { l.NextKeyCheck = c.KeyCheck }

// adoptKey makes a configuration's key the ledger's, and reports whether values that are on the target must be rewritten.
func (l *Ledger) adoptKey(c Configuration, rules []Rule, records []Record) (rekeyed bool) {
	rekeyed = l.HasOtherKey(c, records)
	if c.KeyCheck != "" && c.KeyCheck != l.KeyCheck && (rekeyed || len(rules) > 0) {
		l.KeyCheck, l.NextKeyCheck, l.changed = c.KeyCheck, "", true
	}
	return rekeyed
}
