package withhold

import (
	"context"
	"slices"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// FollowCreateSelect shows the ledger a CREATE TABLE … SELECT that was logged as a statement, and that ends at a position.
func (r *Rules) FollowCreateSelect(ctx context.Context, name schema.Name, end position.Position) error {
	if r.Tables.Ledger.Empty() {
		return nil
	}
	r.Tables.Ledger.CreateUnlisted(*r.Tables.Rules, name)
	return r.ListColumns(ctx, end)
}

// ListColumns tells the ledger the columns of the excluded tables that it does not know, as they were at a position. The source shows
// only the present ones, so a table stays unlisted if a later statement names it, or while the source cannot be asked.
func (r *Rules) ListColumns(ctx context.Context, at position.Position) error {
	ledger := r.Tables.Ledger
	if ledger.Empty() || r.Tables.OnRelayAlone() {
		return nil
	}
	names := ledger.Unlisted()
	if len(names) == 0 {
		return nil
	}
	for _, name := range names {
		// DDL is in the binlog before the catalog shows its result. Reading a definition waits for that; the account may be refused it.
		if _, err := r.Source.Definition(ctx, name); fault.IsTransient(err) {
			return err
		}
	}
	columns, err := r.sourceColumns(ctx, names)
	if err != nil {
		return err
	}
	head, err := r.Source.Head(ctx)
	if err != nil {
		return err
	}
	complete, err := r.statementsBetween(ctx, at, head, func(d translate.DDL) {
		if !d.Logged.Writes || d.Access().Created != nil {
			names = slices.DeleteFunc(names, d.Changes)
		}
	})
	if !complete {
		return err
	}
	for _, name := range names {
		ledger.Create(*r.Tables.Rules, name, columns[name], func() []schema.Name { return nil })
	}
	r.Tables.ShowLedger(tableset.Records(r.Tables.List()))
	return nil
}
