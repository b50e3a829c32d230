package tableset

import (
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// ChunkRound copies chunks of some tables from other goroutines, beside replay. Its methods do nothing for any other table.
type ChunkRound interface {
	// BeforeWrite must come before replay writes a table. Changes holds those of the table among others, if they are all that is
	// written to it and none will be undone. With nil, the table leaves the round.
	BeforeWrite(slot schema.Name, changes []change.Change)
	// EndWrites must follow the end of replay's transaction.
	EndWrites(committed bool)
	// Serve does the work that chunks wait for. Call it often between two source transactions.
	Serve()
	// Withdraw takes a table out of the round. It returns once no more of its chunks are written, and its record holds their
	// progress. It must come before anything else becomes of the table or its record.
	Withdraw(slot schema.Name)
}

// Chunks returns the round that runs, or one without tables.
func (s *Set) Chunks() ChunkRound {
	if s.Round == nil {
		return noRound{}
	}
	return s.Round
}

type noRound struct{}

func (noRound) BeforeWrite(schema.Name, []change.Change) {}
func (noRound) EndWrites(bool)                           {}
func (noRound) Serve()                                   {}
func (noRound) Withdraw(schema.Name)                     {}
