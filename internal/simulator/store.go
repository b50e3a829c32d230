package simulator

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/internal/withheld"
	"github.com/replicatord/replicatord/pkg/schema"
)

// catalog answers questions about the target's tables.
type catalog struct {
	// conn returns the connection to ask on.
	conn   func() *connection
	server *targetServer
}

func (c catalog) Definition(ctx context.Context, name schema.Name) (*schema.Table, error) {
	return ask(ctx, c.conn(), opRead, name.Table, func() (*schema.Table, error) { return c.server.tables.definition(name), nil })
}

// definition returns nil if there is no such table.
func (d database) definition(name schema.Name) *schema.Table {
	if t, exists := d[name]; exists {
		return t.describe(name)
	}
	return nil
}

// show returns SHOW CREATE TABLE for each table, or "".
func (d database) show(names []schema.Name) []string {
	shown := make([]string, len(names))
	for i, name := range names {
		if t := d.definition(name); t != nil {
			shown[i] = t.Create
		}
	}
	return shown
}

func (d database) fingerprints(names []schema.Name) []string {
	fingerprints := d.show(names)
	for i, name := range names {
		t, exists := d[name]
		if exists && t.fingerprint == "" {
			t.fingerprint = target.FingerprintOf(fingerprints[i])
		}
		fingerprints[i] = target.Absent
		if exists {
			fingerprints[i] = t.fingerprint
		}
	}
	return fingerprints
}

func (c catalog) Fingerprints(ctx context.Context, names ...schema.Name) ([]string, error) {
	return ask(ctx, c.conn(), opRead, "fingerprints "+names[0].Table, func() ([]string, error) { return c.server.tables.fingerprints(names), nil })
}

func (c catalog) ShowTables(ctx context.Context, names []schema.Name) ([]string, map[string]string, error) {
	shown, err := ask(ctx, c.conn(), opRead, "show", func() ([]string, error) { return c.server.tables.show(names), nil })
	return shown, map[string]string{"utf8mb4": tableCollation}, err
}

func (c catalog) CheckUnused(ctx context.Context, name schema.Name, _ string) error {
	return c.conn().call(ctx, opRead, "unused", func() error {
		if len(c.server.tables[name].rows) > 0 {
			return fault.New(fault.TargetNotEmpty, fmt.Sprintf("%s on the target holds rows", name), "empty it")
		}
		return nil
	})
}

func (c catalog) TablesLike(context.Context, string, string) ([]string, error) { return nil, nil }

// The target has every database, no trigger and no other pipeline, and the account has every grant.

func (catalog) HasDatabase(context.Context, string) (bool, error)                  { return true, nil }
func (catalog) HasTriggers(context.Context, schema.Name) (bool, error)             { return false, nil }
func (catalog) CheckNoTriggers(context.Context, schema.Name) error                 { return nil }
func (catalog) CheckSeesTriggers(context.Context, string) error                    { return nil }
func (catalog) CheckGrants(context.Context, schema.Name, ...check.Privilege) error { return nil }
func (catalog) CheckSyntax(context.Context, string) error                          { return nil }
func (catalog) CheckCreatable(context.Context, *schema.Table, schema.Name) error   { return nil }
func (catalog) Claims(context.Context) (map[schema.Name]target.Claim, error)       { return nil, nil }

// store is a session's connection to the target.
type store struct {
	catalog
	*connection
}

func (*store) Info() server.Info                                          { return targetInfo }
func (*store) IsSameServer(context.Context, session.Source) (bool, error) { return false, nil }
func (*store) CheckStateFits(context.Context) error                       { return nil }
func (*store) Leftovers(context.Context) ([]*tablestate.Table, error)     { return nil, nil }

func (*store) Demands(context.Context) (translate.Demands, error) { return translate.Demands{}, nil }

func (*store) Collations(context.Context) (map[string]string, error) {
	return map[string]string{tableCollation: tableCollation}, nil
}

func (s *store) Load(ctx context.Context, withDefinitions bool) (*target.State, error) {
	return ask(ctx, s.connection, opRead, "state", func() (*target.State, error) { return s.server.load(withDefinitions) })
}

func (s *store) Work(ctx context.Context) (target.Work, error) {
	return ask(ctx, s.connection, opRead, "work", func() (target.Work, error) { return target.Work{Requests: s.server.requests}, nil })
}

func (s *store) Withheld(ctx context.Context) (ledger *withheld.Ledger, settings map[string]string, err error) {
	err = s.call(ctx, opRead, "ledger", func() error {
		settings = s.server.settings
		if s.server.ledger == nil {
			return nil
		}
		return json.Unmarshal(s.server.ledger, &ledger)
	})
	return ledger, settings, err
}
