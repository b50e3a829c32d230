package cutoverstate

import (
	"fmt"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Watch is what has been seen of the old primary's fence. It is kept by the server that holds the pipeline's present state.
type Watch struct {
	// Position is how far the old primary's binlog has been searched for writes that got past the fence.
	Position position.Position `json:"position,omitzero"`
	Breach   Breach            `json:"breach,omitzero"`
	// Restores counts the times that the fence was found down, and was put up again.
	Restores   int       `json:"restores,omitempty"`
	RestoredAt time.Time `json:"restored_at,omitzero"`
}

// NoteRestored notes that the fence was found down.
func (w *Watch) NoteRestored(at time.Time) { w.Restores, w.RestoredAt = w.Restores+1, at }

// Breach sums up the writes that have got past a fence. The zero Breach is none.
type Breach struct {
	// Tables go by the fenced server's names.
	Tables []schema.Name `json:"tables,omitempty"`
	// First is the file and offset of the first such transaction.
	First string `json:"first,omitempty"`
	// Unsearched is set if a part of the binlog has not been searched, so that any table may have been written.
	Unsearched bool `json:"unsearched,omitempty"`
}

// IsZero reports whether there is no breach.
func (b Breach) IsZero() bool { return len(b.Tables) == 0 && !b.Unsearched }

// With adds a later breach.
func (b Breach) With(later Breach) Breach {
	if b.First == "" {
		b.First = later.First
	}
	tables := slices.SortedFunc(slices.Values(slices.Concat(b.Tables, later.Tables)), schema.Name.Compare)
	b.Tables, b.Unsearched = slices.Compact(tables), b.Unsearched || later.Unsearched
	return b
}

// Without returns what is left once some tables are refreshed.
func (b Breach) Without(refreshed []schema.Name) Breach {
	b.Tables = slices.DeleteFunc(slices.Clone(b.Tables), func(name schema.Name) bool { return slices.Contains(refreshed, name) })
	if b.IsZero() {
		return Breach{}
	}
	return b
}

func (b Breach) String() string {
	const listed = 10
	if len(b.Tables) == 0 {
		return "the fenced server may have taken writes: a part of its binlog is gone, or it has lost its read_only in the middle of a first switch"
	}
	tables := server.List(b.Tables[:min(listed, len(b.Tables))], schema.Name.String)
	if len(b.Tables) > listed {
		tables += fmt.Sprintf(" and %d more", len(b.Tables)-listed)
	}
	return fmt.Sprintf("writes to %s have got past the fence, the first at %s of the fenced server's binlog", tables, b.First)
}

// Err returns the error that blocks the way back, or nil.
func (b Breach) Err() error {
	if b.IsZero() {
		return nil
	}
	return fault.New(fault.FenceBreached, b.String(), "stop what writes there, and repeat on the primary the writes that you need, which mysqlbinlog shows; "+
		"then `replicatord refresh --all --in-place` gives the fenced server the primary's rows again")
}
