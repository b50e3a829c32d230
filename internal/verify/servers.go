package verify

import (
	"context"
	"time"

	"github.com/replicatord/replicatord/internal/checksum"
	"github.com/replicatord/replicatord/internal/collation"
	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/internal/visibility"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Source is what this package asks the source on the session's own connection.
type Source interface {
	collation.Source
	Head(ctx context.Context) (position.Position, error)
	Definition(ctx context.Context, table schema.Name) (*schema.Table, error)
	Size(ctx context.Context, table schema.Name) (source.Size, error)
	// DDLCounters changes whenever the server has run DDL. DDLStamps has a value for each table that changes with the DDL that may concern it.
	DDLCounters(ctx context.Context) (string, error)
	DDLStamps(ctx context.Context, tables []schema.Name) (map[schema.Name]string, error)
	Now() time.Time
	Profile() source.Profile
}

// Target is the leader's connection to the target.
type Target interface {
	// ConnectForComparison opens the further connections, to both servers, that one verification needs.
	ConnectForComparison(ctx context.Context, from source.Profile) (Connections, error)
	RequestVerification(ctx context.Context, v *target.Verification) error
	// StoreTally and FinishVerification write in the open transaction.
	StoreTally(ctx context.Context, v *target.Verification) error
	FinishVerification(ctx context.Context, v *target.Verification, results []target.Result) error
	// OwnReplication looks for signs that the target is a replica, and reports whether it has applied all before a mark.
	OwnReplication(ctx context.Context, mark position.Position) (signs doubt.ReplicaSigns, reached bool, err error)
}

// Connections are those of one verification.
type Connections interface {
	// Rows pairs the source's rows that a binding takes with their copy.
	Rows(b *tableset.Binding, servers translate.Servers, source collation.Source) Rows
	Close()
}

// Rows is one table on both servers.
type Rows interface {
	// ByKey reports whether rows are named by their keys. Otherwise they are named by all their values, and counted.
	ByKey() bool
	// FindsSourceRows reports whether Read can be used.
	FindsSourceRows() bool
	// Describe returns a condition that finds a row, for people to read. It holds row content.
	Describe(id checksum.ID) string
	// Scan compares the whole table, with a scanner that has no connections of its own. It runs beside the other methods.
	Scan(ctx context.Context, scanner checksum.Scanner) error
	// OnSource tells how some rows are now, InView how they are under a read view, and OnTarget how they are in the open transaction.
	OnSource(ctx context.Context, ids []checksum.ID) (checksum.Marks, error)
	InView(ctx context.Context, view visibility.View, ids []checksum.ID) (checksum.Marks, error)
	OnTarget(ctx context.Context, ids []checksum.ID) (checksum.Marks, error)
	// TotalInView and TotalOnTarget sum up all rows in the same two ways. The result is never "".
	TotalInView(ctx context.Context, view visibility.View) (string, error)
	TotalOnTarget(ctx context.Context) (string, error)
	// Read reads some of the source's rows, as far as they fit a chunk.
	Read(ctx context.Context, ids []checksum.ID, rows *change.Chunk) error
	// Replace deletes or archives some of the target's rows in the open transaction, and then calls write. Neither waits long for a lock.
	Replace(ctx context.Context, ids []checksum.ID, now *change.Commit, write func() error) error
}
