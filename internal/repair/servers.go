package repair

import (
	"context"
	"time"

	"github.com/replicatord/replicatord/internal/checksum"
	"github.com/replicatord/replicatord/internal/collation"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/visibility"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Source is what a Repairer asks the source on the session's own connection.
type Source interface {
	collation.Source
	Size(ctx context.Context, table schema.Name) (source.Size, error)
	Now() time.Time
	Profile() source.Profile
}

// Target is the leader's connection to the target.
type Target interface {
	// RepairWorker returns the nth worker. It connects when it is first used, and stops working when ctx ends.
	RepairWorker(ctx context.Context, n int, from source.Profile) Worker
}

// Table is a table on both servers. With a View, the source is read under that.
type Table struct {
	*checksum.Table
	View visibility.View
}

// Worker has connections of its own to both servers. It is for one goroutine at a time.
type Worker interface {
	// Scan compares a table, with a scanner that has no sessions yet. The scanner's functions may use the worker.
	Scan(t Table, scanner checksum.Scanner) error
	// Look tells how some rows are on one server.
	Look(t Table, on checksum.Side, ids []checksum.ID) (checksum.Marks, error)
	// Read reads the source's rows that have these IDs, up to about so many bytes. The chunk is Final unless more may follow.
	// Under a view, call it again for those. Without one, ask for fewer.
	Read(t Table, ids []checksum.ID, bytes int, chunk *change.Chunk) error
	// Write commits a patch under the leader's lease.
	Write(t Table, patch Patch) error
	Close()
}

// Patch is one transaction of a repair.
type Patch struct {
	// Surplus rows are deleted first. Then To writes Rows, which may be nil.
	Surplus []checksum.ID
	To      *apply.Target
	Rows    *change.Batch
	Writes  target.Writes
}
