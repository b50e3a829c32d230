package replay

import (
	"context"

	"github.com/replicatord/replicatord/internal/cascade"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Target is the leader's connection to the target. All that it writes goes into one open
// transaction, which can commit only while this instance holds the lease.
type Target interface {
	Apply(ctx context.Context, b *change.Batch, router apply.Router) error
	cascade.Target
	Commit(ctx context.Context, u target.Update, intent *target.Intent, check *target.SchemaCheck) error
	Rollback(ctx context.Context) error
	// ChunkWriter returns the nth of the connections on which a copy writes.
	ChunkWriter(n int) ChunkWriter
	// EarlyWriter returns the nth of those on which batches begin before their turn, of at most MostWriters.
	EarlyWriter(n int) EarlyWriter
	MostWriters() int
}

// EarlyWriter writes on a connection of its own, under the leader's lease, and cannot commit. *target.EarlyWriter documents the methods.
type EarlyWriter interface {
	Write(ctx context.Context, b *change.Batch, router apply.Router) error
	MayBlock(ctx context.Context) (bool, error)
	HandOver() bool
	Close()
}

// Catalog reads the definitions of the target's tables.
type Catalog interface {
	// Definition returns nil if there is no such table.
	Definition(ctx context.Context, table schema.Name) (*schema.Table, error)
	Fingerprints(ctx context.Context, tables ...schema.Name) ([]string, error)
	// ShowTables is as target.ShowTables.
	ShowTables(ctx context.Context, tables []schema.Name) (shown []string, defaultCollations map[string]string, err error)
	// CheckNoTriggers fails if a table has a trigger that the account can see.
	CheckNoTriggers(ctx context.Context, table schema.Name) error
}

// ChunkWriter writes chunks on a connection of its own, under the leader's lease.
type ChunkWriter interface {
	// Load commits a chunk together with its table's progress, which it asks for once the rows are written.
	Load(ctx context.Context, slot schema.Name, to *apply.Target, chunk *change.Chunk, writes target.Writes, progress func() target.ChunkProgress) error
	// Close disconnects. The writer can be used again.
	Close()
}
