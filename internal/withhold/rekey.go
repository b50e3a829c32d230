package withhold

import (
	"cmp"
	"context"
	"fmt"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/withheld"
)

// Rekeyed returns the records whose tables the configuration's mask key would rewrite. It fails if that is the pipeline's key, or
// if an archive would no longer know its rows. State is nil if the pipeline has none.
func (r *Rules) Rekeyed(ctx context.Context, state *target.State) (rewritten []*tablestate.Table, _ error) {
	ledger, records, err := r.Stored(ctx, state)
	if err != nil {
		return nil, err
	}
	if !ledger.HasOtherKey(r.configuration(), records) {
		return nil, fault.New(fault.ConfigInvalid, "the target has no values that are masked with another key than this configuration's",
			"put the new key into mask_key or mask_key_file first")
	}
	for i := 0; state != nil && i < len(state.Tables); i++ {
		t := state.Tables[i]
		if t.State() == tablestate.Detached || !t.Plan.Mapping.NeedsKey() {
			continue
		}
		if definition := cmp.Or(t.RowDefinition(), t.Plan.Previous); definition != nil && t.Plan.Mapping.Archives() {
			p, err := transform.Project(definition, t.Plan.Mapping, r.Tables.Environment())
			if err == nil && p.IdentifiesRowsBy(func(column string) bool { return p.MaskOf(column).Keyed() }) {
				return nil, fault.About(t.Source, fault.New(fault.MappingRefused, fmt.Sprintf("the archive %s knows its rows by hashed values, and would take them all for deleted", t.Target),
					"run the pipeline without that entry, change the key, and then send the entry to a new table with `to`"))
			}
		}
		rewritten = append(rewritten, t)
	}
	return rewritten, nil
}

// AllowKey returns the stored ledger with the consent that this configuration's key may take the old one's place.
func (r *Rules) AllowKey(ctx context.Context, state *target.State) (*withheld.Ledger, error) {
	ledger, _, err := r.Stored(ctx, state)
	ledger.AllowKey(r.configuration())
	return ledger, err
}
