package schedule

import (
	"time"

	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/pkg/position"
)

const (
	// Round is how long one proof of visibility serves for chunks, and how long work that needs replay to rest may hold it up.
	Round = time.Second
	// RequestPoll is how often the leader looks for what other commands have requested.
	RequestPoll = 250 * time.Millisecond
	// ReplicaPoll is how often the leader looks at the target's own replication.
	ReplicaPoll = time.Second
	// xaPatience is how long a new copy waits for the prepared XA transactions whose commit would restart it.
	xaPatience = 2 * Round
)

// Table is a table that needs more than replay.
type Table struct {
	*tablestate.Table
	// Group is the number of its cascade group and GroupSize the count of that group's members. Both are 0 outside a group.
	Group, GroupSize int
	// InView is set if it is being copied under the open read view.
	InView bool
	// Parents are the chosen tables that its foreign keys refer to. They are needed only while it lacks some of those keys.
	Parents []*tablestate.Table
}

// IndexBuild is the state of the one build of indexes that may run beside replay.
type IndexBuild uint8

// The states of a build.
const (
	NoBuild IndexBuild = iota
	Building
	// Built has ended, and its result has yet to be collected.
	Built
)

// ChunkRound is the state of the round of chunks that may run beside replay.
type ChunkRound uint8

// The states of a round.
const (
	NoRound ChunkRound = iota
	RoundRuns
	// RoundEnds has only its last chunks left to write.
	RoundEnds
	// RoundWaits needs the leader's loop.
	RoundWaits
)

// Objects is the state of the work on views, routines, triggers, events and accounts.
type Objects uint8

// The states of that work.
const (
	// ObjectsRest needs nothing, or only that replay goes on.
	ObjectsRest Objects = iota
	// ObjectsSoon is about to be due.
	ObjectsSoon
	ObjectsDue
)

// Facts is what Next needs to know beyond the tables.
type Facts struct {
	// Position is where replay is. FileKnown is set once its file and offset are known to be this server's.
	Position  position.Position
	FileKnown bool
	// StreamOpened is the end of the binlog when the main reader was opened.
	StreamOpened position.Position
	// NewTablesMark is the position at which new tables are admitted. It is nil once they have been.
	NewTablesMark *position.Position

	// OnRelayAlone is set while the source cannot be asked.
	OnRelayAlone bool
	// Throttled is set while bulk reads must rest.
	Throttled bool
	// HasWorkers is set while a copy's workers hold connections.
	HasWorkers bool
	ChunkRound ChunkRound
	IndexBuild IndexBuild
	Objects    Objects

	// PlannedAt is when a copy was last planned, and NextViewTry when another read view may be looked for.
	PlannedAt, NextViewTry time.Time
	// PolledAt is when requests were last read.
	PolledAt time.Time
	// ReplicaCheckedAt is when the target's own replication was last looked at. It is nil where that is not watched.
	ReplicaCheckedAt *time.Time

	// SourceFiltered is set if the source has a binlog filter, and AuditPending while an audit is due or under way.
	SourceFiltered, AuditPending bool
	// InDoubt is set while some table has a doubt.
	InDoubt bool
	// Verifying is set while rows are being compared, and VerificationWaits while a verification has yet to end.
	Verifying, VerificationWaits bool
	// Unsaved is set while a record waits for a commit.
	Unsaved bool
}

// hasPassed compares file and offset, not GTIDs: a SELECT can see a transaction before it is in gtid_executed.
func (f *Facts) hasPassed(mark *position.Position) bool {
	return mark != nil && f.FileKnown && f.Position.Passed(*mark)
}
