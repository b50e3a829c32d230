// Package copier copies tables' rows, builds their indexes and makes them live. Package schedule says when each step is due.
//
//   - The [Preparer] has package copyplan plan a copy, and creates its tables.
//   - The [Copier] reads and writes chunks, in rounds of about a second that alternate with replay. So the binlog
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
// Invariants:
//  1. A chunk is read only when all that was replayed or skipped is visible on the source.
//  2. The stored cursor covers only an unbroken run of committed chunks.
//  3. The reader that catches a read view up never passes the main reader.
package copier
