package session

import (
	"context"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/copier"
	"github.com/replicatord/replicatord/internal/copyplan"
	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/discovery"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/objects"
	"github.com/replicatord/replicatord/internal/repair"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/schemachange"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/startpoint"
	"github.com/replicatord/replicatord/internal/stream"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/internal/until"
	"github.com/replicatord/replicatord/internal/verify"
	"github.com/replicatord/replicatord/internal/visibility"
	"github.com/replicatord/replicatord/internal/withhold"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Servers connects to the source and the target. Package backend has the real ones, and package simulator a model of them.
type Servers interface {
	// Join opens the connection on which this instance holds the lease, or waits for it.
	Join(ctx context.Context) (Member, error)
	OpenTarget(ctx context.Context) (Store, error)
	// OpenSource connects to a host that can continue a position, or with nil to any.
	OpenSource(ctx context.Context, from *position.Position) (Source, error)
	// OpenSnapshotSource connects for a load, which reads no binlog.
	OpenSnapshotSource(ctx context.Context) (Source, error)
}

// Source is a session's connection to the source. It combines the interfaces that the parts declare with the methods that the
// session itself calls.
type Source interface {
	stream.Server
	replay.Source
	replay.SequenceSource
	schemachange.Source
	discovery.Source
	copyplan.Source
	copier.Source
	copier.PrepareSource
	copier.ViewSource
	copier.CounterSource
	visibility.Source
	withhold.Source
	verify.Source
	repair.Source
	startpoint.Source
	until.Source
	objects.KeeperSource

	Profile() source.Profile
	// CheckBinlog fails unless the source logs every change as whole rows.
	CheckBinlog(ctx context.Context) error
	// Filtered reports whether the source has a binlog filter.
	Filtered(ctx context.Context) (bool, error)
	// Continues is a cheap CheckHistory, which reads no binlog.
	Continues(ctx context.Context, p position.Position) error
	// Keeps reports whether nothing that follows a position has been purged.
	Keeps(ctx context.Context, p position.Position) (bool, error)
	// UnloggedGTIDs returns those that the source has executed since a position without logging them.
	UnloggedGTIDs(ctx context.Context, p position.Position) (string, error)
	Restarts(ctx context.Context, since position.Position) ([]check.Restart, error)
	// Headroom returns the bytes of binlog before a position, or nil if that is not known.
	Headroom(ctx context.Context, p position.Position) (*uint64, error)
	// ReadClock measures the source's clock again.
	ReadClock(ctx context.Context) error
	// Advice returns what `check` advises of the servers, and Caveats what it does of one table. Store may be nil.
	Advice(ctx context.Context, rules *filter.Rules, store Store) error
	Caveats(ctx context.Context, tr translate.Translator, t *schema.Table) error
	// WatchAddresses returns once a URL leads to another server than the session's, or ctx ends. CheckAddresses has it take one look.
	WatchAddresses(ctx context.Context, member Member) error
	CheckAddresses(ctx context.Context) error
	Close()
}

// Relayed is the Source of a pipeline that has relays. Package relayed has it.
type Relayed interface {
	stream.Mover
	// TellRelays has the relays told of a stored position. It does not wait for them.
	TellRelays(stored position.Position)
	// Reading is zero for a session that has the source, until its main reader has been opened.
	Reading() target.Reading
	// BridgesPurge reports whether a relay stands in for a source that answers, and has purged what replay needs.
	BridgesPurge() bool
	// Unwrap returns the connection to the source, or to the relay that stands in for it.
	Unwrap() Source
}

// Store is a session's connection to the target. It can read the state without the lease.
type Store interface {
	replay.Catalog
	schemachange.Catalog
	copyplan.Target
	copier.FinishTarget
	withhold.Store
	withhold.EraserTarget
	objects.Store

	Info() server.Info
	// Load returns the pipeline's state at one moment, or nil if it has none.
	Load(ctx context.Context, withDefinitions bool) (*target.State, error)
	// Work returns what other commands have requested.
	Work(ctx context.Context) (target.Work, error)
	// Cutover returns the target's record of one, also if the pipeline has no state.
	Cutover(ctx context.Context) (cutoverstate.Record, error)
	// Collations maps each collation to the target's spelling of it.
	Collations(ctx context.Context) (map[string]string, error)
	// Demands returns what the target's settings ask of its tables.
	Demands(ctx context.Context) (translate.Demands, error)
	IsSameServer(ctx context.Context, src Source) (bool, error)
	// CheckStateFits fails unless the state can be kept on the target.
	CheckStateFits(ctx context.Context) error
	Close()
}

// Member is an instance's place in a pipeline: the connection that holds the lease, or waits for it. *target.Member documents the methods.
type Member interface {
	// Context ends, with the cause, when the connection fails.
	Context() context.Context
	SharesServerWith(store Store) error
	Acquire(seconds int) (bool, error)
	// Lead fences off every earlier leader, and makes a store this one's writer. A leader without settings may write during a pause.
	Lead(ctx context.Context, store Store, settings map[string]string) (Writer, error)
	Announce(headroom *uint64, reading target.Reading) error
	Measured(headroom *uint64)
	Report(f *fault.Error, keep bool) (target.Signal, error)
	Signal() (target.Signal, error)
	Close()
}

// Writer is a Store whose instance leads. Only package replay is given the part of it that commits.
type Writer interface {
	replay.Target
	replay.XAStore
	replay.SequenceTarget
	copier.CounterTarget
	verify.Target
	repair.Target
	objects.Writer

	// TookOver reports whether another instance has led before.
	TookOver() bool
	// CheckNotReplaced fails with fault.LeaseLost if a backup has been restored since this leader's last commit.
	CheckNotReplaced(ctx context.Context) error
	// Maintain keeps the connection alive. It returns when that fails, or ctx ends.
	Maintain(ctx context.Context) error
}
