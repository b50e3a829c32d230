package copier

import (
	"context"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/schedule"
	"github.com/replicatord/replicatord/internal/schemachange"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/schema"
)

// IndexBuilder builds one table's indexes at a time, beside replay.
type IndexBuilder struct {
	Target      schemachange.DDLTarget
	Transaction *replay.Transaction
	// Go runs a function in a goroutine that the session waits for at its end.
	Go  func(func())
	Log *zap.Logger

	// table is nil while there is no build whose result has yet to be collected.
	table *tableset.Table
	done  chan struct{}
	err   error // set before done is closed
}

// Table returns the table of the last build whose result has not been collected, or nil.
func (b *IndexBuilder) Table() *tableset.Table { return b.table }

// State tells how far that build is.
func (b *IndexBuilder) State() schedule.IndexBuild {
	if b.table == nil {
		return schedule.NoBuild
	}
	select {
	case <-b.done:
		return schedule.Built
	default:
		return schedule.Building
	}
}

// Start begins to build a table's indexes.
func (b *IndexBuilder) Start(ctx context.Context, t *tableset.Table) {
	b.table, b.done = t, make(chan struct{})
	name, indexes := t.Written(), t.Plan.Unbuilt
	b.Go(func() {
		defer close(b.done)
		b.err = b.build(ctx, name, indexes)
	})
}

// Collect stores the result of a build that has ended.
func (b *IndexBuilder) Collect(ctx context.Context) error {
	t, err := b.table, b.err
	b.table = nil
	if !b.Transaction.Tables.Tracks(t) { // The source has dropped it meanwhile, and its record must not be stored again.
		return nil
	}
	if server.Number(err) == server.ErrOnlineLogTooBig { // Replay has overflowed the online DDL log, so build again while replay waits.
		err = b.build(ctx, t.Written(), t.Plan.Unbuilt)
	}
	if err != nil {
		return fault.About(t.Source, err)
	}
	t.Do(tablestate.IndexesBuilt)
	b.Log.Info("built indexes", t.LogField())
	return b.Transaction.Commit(ctx, target.Update{Tables: []*tablestate.Table{&t.Table}})
}

// Wait lets a build end and drops its result, for a table that is about to change. Building again finds the indexes there.
func (b *IndexBuilder) Wait(ctx context.Context) error {
	if b.table == nil {
		return nil
	}
	select {
	case <-b.done:
		b.table = nil
		return nil
	case <-ctx.Done():
		return server.Explain(ctx.Err())
	}
}

// BuildNow builds a live table's remaining indexes before DDL that may rely on them. It adds the record to the change and does
// not commit, because a commit now would store a part of the statement's effect without its position.
func (b *IndexBuilder) BuildNow(ctx context.Context, c *tableset.SchemaChange, t *tableset.Table) error {
	if len(t.Plan.Unbuilt) == 0 {
		return nil
	}
	if err := b.Wait(ctx); err != nil {
		return err
	}
	if err := b.build(ctx, t.Target, t.Plan.Unbuilt); err != nil {
		return err
	}
	t.Do(tablestate.IndexesBuilt)
	c.Save(t)
	return nil
}

// build adds the indexes that the table lacks, so it can be repeated.
func (b *IndexBuilder) build(ctx context.Context, name schema.Name, indexes []tablestate.Index) error {
	return b.Target.Define(ctx, func(s schemachange.DDLSession) error {
		built, err := s.Definition(ctx, name)
		if err != nil {
			return err
		}
		var clauses []string
		for _, index := range indexes {
			if built == nil || !slices.ContainsFunc(built.Indexes, func(i schema.Index) bool { return i.Name == index.Name }) {
				clauses = append(clauses, "ADD "+index.SQL)
			}
		}
		if len(clauses) == 0 {
			return nil
		}
		return s.Run(ctx, "ALTER TABLE "+name.SQL()+" "+strings.Join(clauses, ", "))
	})
}
