// Package replay turns the source's batches into commits on the target, each of which checks that this instance still leads.
//
// A [Replayer] takes each batch from the [Reader], has a [RowWriter] write its rows into the open [Transaction],
// and commits that together with the [Checkpoint]. A statement goes to a [SchemaFollower] instead. The Transaction is
// the only way to commit on the target: other packages call it, or ask it for a [CommitPoint] or a [ChunkWriter].
//
// Invariants:
//  1. Rows commit in one transaction with the position that they lead to.
//  2. Nothing commits while the open transaction holds a part of a source transaction.
//  3. A round of a copy or a repair begins only while the open transaction is empty. So every change that it has missed is
//     replayed after that moment: a copy's round is told of it, and a repair's has ended by then.
//  4. The stored position lags behind replay only by transactions that wrote nothing.
//  5. Batches that are written at once commit in source order.
//
// # Parallel writers
//
// In a backlog, [Parallel] looks at the batches after the present one. Each begins on a connection of its own, with those of its rows
// that depend on no earlier open batch (apply.Footprint), and then waits. In its turn the Transaction takes that connection over, and
// from there the batch goes the usual way, through the guards to its own checkpoint. So there is still one place that commits, and
// no checkpoint in memory is ahead of the target. Early rows are only ever a head start: after any trouble they are rolled back,
// and the whole batch is written in its turn.
//
// Only live tables with a key go early, and only if no cascade, trigger or history makes the order of their changes matter.
// Batches begin and end within one [Replayer.Step], so no other work meets their open transactions. schedule.Writers chooses their number.
//
// # The checkpoint
//
// The position is saved before the first row. It also advances, at most twice a second, over transactions that
// touch no chosen table, so that it never ages out of the binlog. An idle leader commits now and then too, since
// pings succeed on a server that has turned read-only.
//
// Events are decoded with the definition that is stored with the position, never with the source's present one.
//
// # Writes without rows
//
// A write that was logged as a statement is passed over. Package reach finds the tables that it may have changed, and those
// are put in doubt (statements.go).
//
// # XA transactions
//
// The rows of an XA transaction are logged when it is prepared, and its outcome may come any time later.
// They wait in the state database meanwhile, committed with the position that passes them. One without chosen rows is stored only if
// it is still prepared at the next commit.
//
// # Permanent errors
//
// A batch that fails for good may hold thousands of transactions. It is replayed in eighths, each committed,
// until one source transaction is left. The error then names the position just before that one, which is what `skip` needs.
//
// # Loops
//
// Each commit holds a savepoint whose name lists hashes of the tables that it writes, and of every table that its changes
// have been in. A savepoint needs no privilege, and it passes binlog filters and native replicas, which a row in the state
// database would not. A pipeline stops when a change arrives that has been in its own target table.
package replay
