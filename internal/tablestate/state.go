package tablestate

// State is where a table is in its life.
type State uint8

// The states.
const (
	// Pending waits for its copy to be planned. Its changes are dropped.
	Pending State = iota
	// Planned has a table on the target to copy into, and no chunk yet. Its changes are still dropped.
	Planned
	// Copying gets both chunks and changes, and so matches no moment of the source.
	Copying
	// CatchingUp has all its chunks, and waits for replay to pass its mark.
	CatchingUp
	// Live equals the source's table as of the checkpoint.
	Live
	// AwaitingRefresh must be copied again, and waits for a person to run `refresh`.
	AwaitingRefresh
	// Quarantined was stopped by an error, so that the other tables can go on. It waits for `refresh` too.
	Quarantined
	// Detached is no longer chosen. Its rows stay on the target as they were.
	Detached
)

var stateNames = [...]string{"pending", "planned", "copying", "catching_up", "live", "awaiting_refresh", "quarantined", "detached"}

func (s State) String() string { return stateNames[s] }

// These sets of states are what the events are allowed in.
var (
	pending     = []State{Pending}
	live        = []State{Live}
	stopped     = []State{AwaitingRefresh, Quarantined}
	withoutCopy = []State{Pending, AwaitingRefresh, Quarantined}
	withCopy    = []State{Planned, Copying, CatchingUp, Live}
	chosen      = []State{Pending, Planned, Copying, CatchingUp, Live, AwaitingRefresh, Quarantined}
)

// Method is how a table's rows are read from the source.
type Method uint8

// The methods.
const (
	// ByChunks reads each range of keys at its own moment, and replays the main reader's changes over them.
	ByChunks Method = iota
	// ByReadView reads all rows under one read view at a known position. It is for tables in which a change
	// cannot be replayed over a newer row. Such a copy starts over after a crash.
	ByReadView
)

// Into is where a copy's rows are written. While a table has no copy, any value but InPlace
// means that a helper table from an earlier copy may still exist.
type Into uint8

// The places.
const (
	// InPlace is the target table itself.
	InPlace Into = iota
	// Shadow is a helper table that takes the target table's place by one RENAME.
	Shadow
	// Stage is a helper table whose rows are merged into the target table by one transaction.
	Stage
	// MergedStage is the target table itself, while its stage has yet to be dropped.
	MergedStage
)

// Helper reports whether rows go to a helper table.
func (i Into) Helper() bool { return i == Shadow || i == Stage }

// Ownership says what the pipeline may do to the target table.
type Ownership uint8

// The kinds of ownership.
const (
	// Unclaimed is a table that the pipeline must leave alone, if there is one.
	Unclaimed Ownership = iota
	// Disposable is a table that the pipeline has created and that has never been live. It may be dropped.
	Disposable
	// Owned is a table that the pipeline writes, and whose rows readers may rely on.
	Owned
)

// Contents says whose rows the target table holds.
type Contents uint8

// The kinds of contents.
const (
	// Exact is the source's rows and no others.
	Exact Contents = iota
	// Adopted is the rows that the table had when the pipeline started without a copy, and the changes since.
	Adopted
	// ChangesOnly is a table that began empty without a copy, and so lacks the source's older rows.
	ChangesOnly
	// HasForeignRows is a table that may also hold rows of others, which must not be destroyed.
	HasForeignRows
)
