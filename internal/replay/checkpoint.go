package replay

import (
	"time"

	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/position"
)

// Checkpoint is how far replay is.
type Checkpoint struct {
	// Position follows the last whole transaction.
	Position position.Position
	// Time is when the source committed that transaction, and Lag is how long ago that was when it was replayed.
	Time time.Time
	Lag  time.Duration
	// Stuck is set while the next transaction is one that has blocked the pipeline.
	Stuck bool
	// FileKnown is set once the file and offset of Position are known to be of this server's binlog.
	FileKnown bool

	// stored is the position that the target has. Unstored counts the transactions between that and Position.
	stored   position.Position
	unstored int
	// changed is set when there is something new to store, even if that is only a lag.
	changed bool
	// completeAt is a moment up to which the target has all commits, going by the stored lag and the last transaction alone.
	completeAt time.Time
}

// Restore goes on from a stored state.
func (c *Checkpoint) Restore(state *target.State) {
	*c = Checkpoint{Position: state.Position, stored: state.Position, Time: state.Time, Lag: state.Lag + state.Age}
	c.completeAt = time.Now().Add(-c.Lag)
	c.Stuck = state.Error != nil && state.Error.Position == state.Position.String()
}

// Stored returns the position of the last commit. It is meaningless once a commit has failed.
func (c *Checkpoint) Stored() position.Position { return c.stored }

// HasPassed reports whether replay has passed a mark. It compares file and offset,
// not GTIDs: a SELECT can see a transaction before it is in gtid_executed.
func (c *Checkpoint) HasPassed(mark position.Position) bool {
	return c.FileKnown && c.Position.Passed(mark)
}

// advance moves past some whole transactions, which may be none. Age is how long ago the last of them committed.
func (c *Checkpoint) advance(end position.Position, transactions int, committed time.Time, age time.Duration) {
	c.changed = c.changed || end != c.Position || c.Lag > 0
	c.Position, c.FileKnown, c.Lag = end, true, 0
	if transactions > 0 {
		c.Time, c.Lag, c.Stuck = committed, age, false
		c.completeAt = time.Now().Add(-age)
	}
	c.unstored += transactions
}

// stamp puts the checkpoint into an update. It counts as stored from then on.
func (c *Checkpoint) stamp(u *target.Update) {
	u.Position = new(c.Position)
	u.Time, u.Lag, u.Stuck = c.Time, c.Lag, c.Stuck
	u.Transactions = int64(c.unstored)
	c.stored, c.unstored, c.changed = c.Position, 0, false
}
