package target

import (
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Instance is a running replicatord.
type Instance struct {
	Name string `json:"name"`
	// Error is what keeps it from leading.
	Error *fault.Error `json:"error"`
	// Headroom is the binlog before the position, in bytes, where it has measured that.
	Headroom *uint64 `json:"-"`
	// OnRelayAlone is set if it has a relay, and not the source.
	OnRelayAlone bool `json:"-"`
}

// Reading tells where the leader of a pipeline with relays reads the binlog. Its JSON names are a compatibility promise.
type Reading struct {
	From    Supplier `json:"from"`
	Address string   `json:"address"`
	// WithoutSource says why the leader has only the relay. It is "" while the leader has the source too.
	WithoutSource string `json:"without_source"`
}

// Supplier is a kind of place that has the binlog.
type Supplier string

// The suppliers.
const (
	FromSource Supplier = "source"
	FromRelay  Supplier = "relay"
)

// instanceCondition is what the instances table has in its column `error`. That holds the fields of an error, or else the key
// "reading" for a sound instance with relays, or NULL. The two share a column because the upgrade from state format 1 alters no table.
type instanceCondition struct {
	*fault.Error
	Reading Reading `json:"reading,omitzero"`
}

func conditionOf(err *fault.Error, reading Reading) *instanceCondition {
	switch {
	case err != nil:
		return &instanceCondition{Error: err}
	case reading != Reading{}:
		return &instanceCondition{Reading: reading}
	}
	return nil
}

// State is all that the target holds about a pipeline.
type State struct {
	Position position.Position
	// Time is when the source committed the last transaction before Position.
	Time time.Time
	// Lag is how far the target was behind when it was last measured, Age ago.
	Lag, Age time.Duration
	// Now is the target's clock as the state was read.
	Now time.Time
	// Transactions and Rows count what has been replayed.
	Transactions, Rows int64
	// Settings holds the fingerprint of the last leader's settings.
	Settings map[string]string
	// Leader names the instance that holds the lease, if any does.
	Leader string
	// Reading is nil unless a leader with relays replays.
	Reading  *Reading
	Standbys []Instance
	Headroom *uint64
	Paused   bool
	// Error is what stopped the last leader, until one makes progress.
	Error  *fault.Error
	Intent *Intent
	Tables []*tablestate.Table
	// Collations holds each source database's default, at the position.
	Collations map[string]string
	Listing    Listing
	// Objects is nil if no leader has had any chosen. It may be left from an earlier configuration: see Settings.
	Objects *objectstate.Ledger
	Work
}

// Reached reports whether every table is settled and holds all before goal. It
// fails if that will not happen without a person.
func (s *State) Reached(goal position.Position, only []schema.Name) (bool, error) {
	if s.Intent != nil || len(s.Requests) > 0 || !s.Position.Covers(goal) {
		return false, nil
	}
	awaited := false
	for _, t := range s.Tables {
		if t.AwaitsComparison(only, s.Delay() > 0) {
			if awaited = true; t.Plan.Doubt.Confirmed() {
				return false, t.ConfirmedDifference()
			}
		}
	}
	if awaited {
		return false, nil
	}
	ready, err := tablestate.Ready(s.Tables, only)
	return ready && (only != nil || s.AwaitedObjects(goal) == ""), err
}

// Delay returns the last leader's delay setting.
func (s *State) Delay() time.Duration {
	delay, _ := time.ParseDuration(s.Settings["delay"])
	return delay
}
