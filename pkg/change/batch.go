package change

import (
	"time"
	"unsafe"

	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Change is one row's insert (no Before), update, or delete (no After).
type Change struct {
	Table *schema.Table
	// With binlog.Config.Details, which binlog.Open sets, both images have every column. Otherwise Before may hold
	// only the indexed columns, and NULL in the others.
	Before, After Row
	// Cascades is set when the source followed foreign keys from this change
	// and did not log what that did to the children.
	Cascades bool
	// MayBeGone is set on a delete whose row a cascade of the same statement may have
	// deleted already. A statement on both a parent and its child logs such rows.
	MayBeGone bool
	// Commit is set only with binlog.Config.Details, which binlog.Open sets.
	Commit *Commit
}

// Commit describes a source transaction.
type Commit struct {
	Time time.Time
	// ID is its GTID, or else the file and offset at which it begins.
	ID string
}

// Savepoint is a SAVEPOINT or a ROLLBACK TO that a writer must repeat, because
// changes that the source undid may be in the binlog.
type Savepoint struct {
	// Before is the index in Batch.Changes of the change that follows the savepoint.
	Before   int
	Name     string
	Rollback bool
}

// Statement is a logged statement, with the session that ran it.
type Statement struct {
	// SQL is in the client's character set. It may hold passwords or row content.
	SQL      string
	Database string
	// At is its place in the binlog, for messages.
	At   string
	Time time.Time
	// Failed is set when the statement ended in an error on the source.
	Failed  bool
	Session Session
	// Writes is set for a statement that changes rows, which were not logged.
	Writes bool
	// Databases are those of all tables that it has opened, or nil where the event does not tell.
	Databases []string
	// Commit is as for a Change.
	Commit *Commit
}

// Session holds the settings that a statement's event carries. Collations are given by the source's ids, and 0 says
// that the event has none.
type Session struct {
	SQLMode                                               uint64
	ClientCollation, ConnectionCollation, ServerCollation uint16
	// DefaultCollations are those that the session had chosen as the defaults of their character sets.
	DefaultCollations []uint16
	TimeZone          string
	ForeignKeyChecks  bool
	// ExplicitDefaults is explicit_defaults_for_timestamp, where it was logged.
	ExplicitDefaults, HasExplicitDefaults bool
	// EncryptsByDefault is MySQL's default_table_encryption, where it was logged.
	EncryptsByDefault bool
	// Provisional marks the start, or the rollback, of MariaDB's two-phase ALTER.
	Provisional bool
	// UsedTemporaryTable is set when a name in the statement may stand for a temporary table.
	UsedTemporaryTable bool
}

// Batch is a run of source transactions in binlog order.
//
// Invariants, which package binlog asserts for each batch that it delivers:
//  1. Unless Open is set, it ends with a whole transaction, and End follows that.
//  2. After an Open batch, the next one goes on with the same transaction.
//     Their changes must commit together.
//  3. A Statement, or an XA transaction, shares its batch with no other transaction.
type Batch struct {
	Arena      Arena
	Changes    []Change
	Savepoints []Savepoint
	Statement  *Statement
	// Transactions counts those that end in this batch, with or without changes.
	Transactions int
	// XA names the XA transaction that the changes belong to. Prepared is set in its last batch if its XA COMMIT or XA
	// ROLLBACK comes later, as a Statement.
	XA       string
	Prepared bool
	Open     bool
	End      position.Position
	// Time is when the source committed the last transaction. It is zero when
	// there is none.
	Time time.Time
}

// Size is the bytes that the batch holds, plus an estimate of the memory that sorting and writing it take.
func (b *Batch) Size() int {
	const changeSize, savepointSize = int(unsafe.Sizeof(Change{})) + 96, 128
	return b.Arena.Size() + len(b.Changes)*changeSize + len(b.Savepoints)*savepointSize
}

// A list of changes with room for more than this is freed once it is mostly empty.
const keptChanges = 4096

// Reset empties the batch for reuse.
func (b *Batch) Reset() {
	b.Arena.Reset()
	if clear(b.Changes); len(b.Changes) < cap(b.Changes)/4 && cap(b.Changes) > keptChanges {
		b.Changes = nil
	}
	*b = Batch{Arena: b.Arena, Changes: b.Changes[:0]}
}

// Chunk is the rows of one key range, in key order.
type Chunk struct {
	Arena Arena
	Table *schema.Table
	Rows  []Row
	// End holds the key cells of the last row.
	End Row
	// Final is set when the table had no row after these.
	Final bool
}

// Size is the bytes that the chunk holds.
func (c *Chunk) Size() int { return c.Arena.Size() + len(c.Rows)*int(unsafe.Sizeof(Row{})) }

// Reset empties the chunk for reuse.
func (c *Chunk) Reset() {
	c.Arena.Reset()
	clear(c.Rows)
	*c = Chunk{Arena: c.Arena, Rows: c.Rows[:0]}
}
