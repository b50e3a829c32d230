package objects

import (
	"context"
	"slices"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objectstate"
)

// Inspect reads both servers, and compares the objects of the chosen kinds. The ledger may be nil.
func Inspect(ctx context.Context, scope *Scope, source, target Opener, ledger *objectstate.Ledger) (*Plan, error) {
	from, err := scope.ReadSource(ctx, source, scope.Kinds)
	if err != nil {
		return nil, err
	}
	entries := withPrepared(ledger, ledger)
	to, err := scope.ReadTarget(ctx, target, scope.Kinds, from, entries)
	if err != nil {
		return nil, err
	}
	plan := Compare(scope, from, to, entries)
	if ledger != nil {
		plan.prepared = ledger.Prepared
	}
	// Only a step shows whether the server takes it, so the leader knows of refusals that a comparison does not.
	refused := map[objectstate.ID]*fault.Error{}
	for _, e := range entries {
		if e.Error != nil && e.Error.Code == fault.ObjectRefused {
			refused[e.ID] = e.Error
		}
	}
	for _, it := range plan.items {
		if it.step != nil && refused[it.ID] != nil && !ledger.Stale {
			it.State, it.Error, it.Why = objectstate.Refused, refused[it.ID], ""
		}
	}
	return plan, nil
}

// withPrepared returns a ledger's entries, in which the objects that a stored one lists as prepared are ours. Either may be nil.
func withPrepared(ledger, stored *objectstate.Ledger) (entries []objectstate.Entry) {
	if ledger != nil {
		entries = slices.Clone(ledger.Entries)
	}
	if stored == nil {
		return entries
	}
	return append(entries, stored.Prepared...) // A later entry for an object replaces an earlier one.
}
