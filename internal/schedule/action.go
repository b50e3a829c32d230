package schedule

// Kind is a kind of action. Actions are performed in this order.
type Kind uint8

// The kinds of action.
const (
	// PollRequests serves what other commands have requested.
	PollRequests Kind = iota
	// AdmitNewTables gives records to the chosen tables that had none when the session began.
	AdmitNewTables
	// MarkPending notes the end of the binlog for tables that wait to be planned.
	MarkPending
	// PlanCopies makes the target ready for tables' rows.
	PlanCopies
	// ServeRound does what the workers of a copy wait for, and collects their progress once their round is over.
	ServeRound
	// ReleaseWorkers closes the connections of a copy, since no table has rows left to read.
	ReleaseWorkers
	// OpenReadView makes one try to begin the copy of one of the tables under a read view.
	OpenReadView
	// CopyChunks begins a round of chunks, which runs beside replay.
	CopyChunks
	// RepairRows begins a repair in place, or lets the one that runs beside replay write for one round.
	RepairRows
	// MarkReadView notes the end of the binlog for the tables of a read view that has been read to its end.
	MarkReadView
	// CatchUpReadView replays the changes since the read view, and makes its tables live if that reaches the checkpoint.
	CatchUpReadView
	// AddForeignKeys adds those whose parents have become live.
	AddForeignKeys
	// CollectIndexBuild takes the result of a build that has ended, and BuildIndexes starts the next.
	CollectIndexBuild
	BuildIndexes
	// MarkCopied notes the end of the binlog for tables whose last chunk has committed.
	MarkCopied
	// ReplaceTables makes tables live, one at a time, by swapping in their shadows or merging their stages.
	ReplaceTables
	// GoLive makes tables live that were copied in place.
	GoLive
	// FinishMerges drops stages that have been merged, and begins the next window of a load.
	FinishMerges
	// CheckTargetReplica looks at the target's own replication.
	CheckTargetReplica
	// Audit looks for what DDL has done without an event in the binlog.
	Audit
	// ResolveDoubts takes the tables in doubt a step further, and Verify the comparison of rows.
	ResolveDoubts
	Verify
	// KeepObjects takes the views, routines, triggers, events and accounts a step closer to the source's.
	KeepObjects
	// SaveRecords commits the records that no other commit has stored.
	SaveRecords
)

var kindNames = [...]string{
	"poll-requests", "admit-new-tables", "mark-pending", "plan-copies", "serve-round", "release-workers", "open-read-view", "copy-chunks", "repair-rows",
	"mark-read-view", "catch-up-read-view", "add-foreign-keys", "collect-index-build", "build-indexes", "mark-copied",
	"replace-tables", "go-live", "finish-merges", "check-target-replica", "audit", "resolve-doubts", "verify", "keep-objects", "save-records",
}

func (k Kind) String() string { return kindNames[k] }

// needsSource is true for every kind that is not known to do without.
func (k Kind) needsSource() bool {
	return k != AddForeignKeys && k != CollectIndexBuild && k != BuildIndexes && k != CheckTargetReplica && k != SaveRecords
}

// Action is one piece of work.
type Action struct {
	Kind Kind
	// Tables holds the indexes of the tables that it is about, in the list that Next was given.
	Tables []int
}
