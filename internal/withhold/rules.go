package withhold

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/stream"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/withheld"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Source is what Rules asks the source.
type Source interface {
	Catalog(ctx context.Context, reach func(database string) bool) (source.Catalog, error)
	// ColumnNames needs no SELECT on a table, which the account may well lack for an excluded one.
	ColumnNames(ctx context.Context, tables []schema.Name) (map[schema.Name][]string, error)
	// HasObject reports whether a routine, a trigger or an event has a name.
	HasObject(ctx context.Context, name schema.Name) (bool, error)
	Describe(ctx context.Context, name schema.Name, query string) (*schema.Table, error)
	Definition(ctx context.Context, table schema.Name) (*schema.Table, error)
	Head(ctx context.Context) (position.Position, error)
	// CheckHistory fails unless the source has the history that led to a position.
	CheckHistory(ctx context.Context, p position.Position) (offsetChecked bool, err error)
}

// Store reads what the target holds of the ledger.
type Store interface {
	// Withheld returns the stored ledger, or nil, and the fingerprint of the last leader's settings.
	Withheld(ctx context.Context) (*withheld.Ledger, map[string]string, error)
	// Leftovers returns the records that a pipeline without a state has from before a reset.
	Leftovers(ctx context.Context) ([]*tablestate.Table, error)
}

// Rules checks what a configuration withholds against the stored ledger, when an instance starts.
type Rules struct {
	Source Source
	// Store is nil where there is no target to ask.
	Store  Store
	Config *config.Config
	Tables *tableset.Set
	Binlog *stream.Binlog
}

func (r *Rules) configuration() withheld.Configuration {
	return withheld.Configuration{Rules: *r.Tables.Rules, Fingerprint: r.Selection(), KeyCheck: r.Config.MaskKey.CheckValue()}
}

// Selection returns a digest of the settings that choose and map tables.
func (r *Rules) Selection() string {
	settings := r.Config.SettingsFingerprint()
	sum := sha256.Sum256([]byte(settings["tables"] + "\n" + settings["exclude"] + "\n" + settings["databases"]))
	return fmt.Sprintf("%x", sum[:16])
}

// Stored reads the ledger, and the records that are not detached. State is nil if the pipeline has none.
func (r *Rules) Stored(ctx context.Context, state *target.State) (*withheld.Ledger, []withheld.Record, error) {
	if r.Store == nil {
		return &withheld.Ledger{}, nil, nil
	}
	ledger, settings, err := r.Store.Withheld(ctx)
	var tables []*tablestate.Table
	if state != nil {
		tables = state.Tables
	} else if err == nil {
		tables, err = r.Store.Leftovers(ctx)
	}
	var records []withheld.Record
	for _, t := range tables {
		if t.State() != tablestate.Detached {
			records = append(records, tableset.LedgerRecord(t))
		}
	}
	if ledger == nil && (state != nil || len(tables) > 0) { // State format 1 has no ledger.
		ledger = withheld.Upgraded(r.Config.InForce(settings))
	}
	return cmp.Or(ledger, &withheld.Ledger{}), records, err
}

// Check returns the ledger as it would be under this configuration. It fails for a rule
// that has never matched, and if the configuration withholds less than the pipeline does.
func (r *Rules) Check(ctx context.Context, state *target.State) (*withheld.Ledger, error) {
	if r.Tables.OnRelayAlone() {
		return r.unchanged(ctx, state)
	}
	ledger, records, err := r.Stored(ctx, state)
	if err != nil {
		return nil, err
	}
	names := r.sourceNames(ctx)
	if err := ledger.CheckUpgrade(*r.Tables.Rules, names, records); err != nil {
		return nil, err
	}
	_, err = ledger.Adopt(r.configuration(), names, records)
	if err = cmp.Or(names.err, err); err != nil {
		return nil, err
	}
	return ledger, nil
}

// unchanged returns the stored ledger for a session on a relay alone. Only the source can tell what other rules would choose and
// withhold, so it fails unless the stored listing was made under the same.
func (r *Rules) unchanged(ctx context.Context, state *target.State) (*withheld.Ledger, error) {
	ledger, records, err := r.Stored(ctx, state)
	if err = cmp.Or(err, ledger.CheckKey(r.configuration(), records)); err != nil {
		return nil, err
	}
	if state == nil || state.Listing.Selection != r.Selection() || !ledger.InStepWith(*r.Tables.Rules) || ledger.HasOtherKey(r.configuration(), records) {
		return nil, errRulesChanged()
	}
	return ledger, nil
}

func errRulesChanged() error {
	f := *fault.From(source.Needed("taking up changed settings under tables or exclude"))
	f.Remedy = "it goes on by itself once the source answers; to go on before that, put the earlier settings back and reload"
	return &f
}

// Disclosures returns what the pipeline withholds beyond the configuration, of the tables that match. It fails for a pattern that finds nothing.
func (r *Rules) Disclosures(ctx context.Context, state *target.State, patterns []filter.Pattern) ([]withheld.Disclosure, error) {
	ledger, records, err := r.Stored(ctx, state)
	if err != nil {
		return nil, err
	}
	rules, names := r.Tables.Rules, r.sourceNames(ctx)
	disclosures := slices.DeleteFunc(ledger.Disclosures(*rules, names, records), func(d withheld.Disclosure) bool {
		return !slices.ContainsFunc(patterns, func(p filter.Pattern) bool { return p.Matches(d.Table, r.Tables.Rules.SourceFoldsNames) })
	})
	for _, p := range patterns {
		if !slices.ContainsFunc(disclosures, func(d withheld.Disclosure) bool { return p.Matches(d.Table, r.Tables.Rules.SourceFoldsNames) }) {
			return nil, cmp.Or[error](names.err, fault.New(fault.TableNotFound, fmt.Sprintf("nothing of %s is withheld beyond this configuration", p),
				"check the name, and first take it out of the configuration's exclude, exclude_columns, mask or where"))
		}
	}
	return disclosures, names.err
}

// Consent returns the stored ledger with the consent that this configuration may disclose these things.
func (r *Rules) Consent(ctx context.Context, state *target.State, disclosures []withheld.Disclosure) (*withheld.Ledger, error) {
	ledger, _, err := r.Stored(ctx, state)
	ledger.Allow(r.configuration(), disclosures)
	return ledger, err
}
