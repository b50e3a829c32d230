package cutover

import (
	"context"
	"time"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fence"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Servers reaches the two servers of a pipeline, in its present direction, and the user's commands.
type Servers interface {
	// DialSource connects to the host of the source URL that has an address.
	DialSource(ctx context.Context, address string) (Session, error)
	DialTarget(ctx context.Context) (Session, error)
	// RunCommand runs a command for a server, which is the source or the target. It fails if the configuration has no such command.
	RunCommand(ctx context.Context, command Command, side Side, address string) error
}

// Side is a server's part in the pipeline that a switch ends.
type Side uint8

// The sides.
const (
	OldPrimary Side = iota
	NewPrimary
)

func (s Side) String() string { return [...]string{"the old primary", "the new primary"}[s] }

// Command is one of the user's, by its key in the configuration.
type Command string

// The commands.
const (
	FenceCommand   Command = "fence_command"
	UnfenceCommand Command = "unfence_command"
	Hook           Command = "hook"
)

// Session is one connection to either server. It never reconnects.
type Session interface {
	Records
	Fencer
	// Identity is that of server.Info.
	Identity() string
	// Now is the server's clock.
	Now() time.Time
	// Run runs statements, each of which waits for a metadata lock for no longer than lockWait.
	Run(ctx context.Context, statements []cutoverstate.Statement, lockWait time.Duration) error
	// Counters returns the next AUTO_INCREMENT value of each table in some databases that has one.
	Counters(ctx context.Context, databases []string) (map[schema.Name]uint64, error)
	Head(ctx context.Context) (position.Position, error)
	// Probe returns a position with its file's fingerprint.
	Probe(ctx context.Context, at position.Position) (position.Position, error)
	// Search is fence.Search, for the tables that the pipeline reads from this server or writes to it.
	Search(ctx context.Context, from position.Position, meanwhile func(context.Context) error) (cutoverstate.Breach, position.Position, error)
	Close()
}

// Records is a server's record and locks. *target.Store documents the methods.
type Records interface {
	Cutover(ctx context.Context) (cutoverstate.Record, error)
	AmendCutover(ctx context.Context, amend func(*cutoverstate.Record) error) error
	AmendEnding(ctx context.Context, amend func(*cutoverstate.Record) error) error
	Unstage(ctx context.Context, id string) error
	BecomeReplica(ctx context.Context, done cutoverstate.Switch, start position.Position) error
	LockSwitch(ctx context.Context) error
	TryLock(ctx context.Context, name target.NamedLock) (bool, error)
	ReleaseLock(ctx context.Context, name target.NamedLock) error
	LockHeld(ctx context.Context, name target.NamedLock) (bool, error)
	LimitIdleTime(ctx context.Context, idle time.Duration) error
}

// Fencer is a server's read_only and its writers. fence.Server documents the methods.
type Fencer interface {
	ReadOnly(ctx context.Context) (bool, error)
	Fence(ctx context.Context, persists bool) error
	FenceKillingWriters(ctx context.Context, persists bool) error
	Open(ctx context.Context, persists bool) error
	UndoFence(ctx context.Context, persists bool) error
	Writers(ctx context.Context) ([]fence.Writer, error)
	KillWriters(ctx context.Context, writers []fence.Writer) error
}
