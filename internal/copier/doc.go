// Package copier copies tables' rows, builds their indexes and makes them live. Package schedule says when each step is due.
//
//   - The [Preparer] has package copyplan plan a copy, and creates its tables.
//   - The [Copier] reads and writes chunks, in rounds of about a second that run beside replay. So the binlog
//     is consumed throughout, and live tables stay fresh.
//   - The [ViewCopier] opens a read view for tables that cannot be copied by chunks, and later catches them up.
//   - The [IndexBuilder] builds the indexes that were left for after the rows, online, beside replay.
//   - The [Finisher] makes tables live, with the swap of a shadow or the merge of a stage.
//
// A chunk is one SELECT … WHERE key > last ORDER BY key LIMIT n, with n adapted to chunk_bytes. A table's chunks are read
// in turn, which works for any key and any spread of it. They are written in parallel, which is where the time goes. Each
// commits with its progress.
//
// Until a table is live, replay does not drop changes that cancel out, such as an insert and a delete of one row, since a
// chunk may have been read between the two.
//
// # Beside replay
//
// A round begins with the proof that the source shows all that was replayed. A chunk may still miss any change that is replayed
// during the round, so it leaves out the rows with the keys of those changes (gate.go). For such changes replay waits only while
// a chunk of the same table is being written, and never for a read.
//
// Some writes do not show their keys, or may be undone: a part of a large transaction, stored XA rows and explicit cascades. Before
// those, and before any change of its record, a table leaves the round, and replay waits for the chunks that have begun, reads included (beside.go). The
// workers see nothing but a chunkJob, and have the leader's loop do whatever needs the session's parts.
//
// Invariants:
//  1. A chunk is read only when all that was replayed or skipped before its round is visible on the source.
//  2. The stored cursor covers only an unbroken run of committed chunks.
//  3. The reader that catches a read view up never passes the main reader.
//  4. No chunk is written once its table has left the round.
package copier
