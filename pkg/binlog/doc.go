// Package binlog reads the ROW binlog of a MySQL or MariaDB source as batches of exact rows.
//
// [Head] returns a position to start from. [Open] checks the source at a URL and returns a [Reader]. The daemon makes
// the same checks on a session of its own, and then calls [Connect].
//
// # Invariants
//
//  1. Batches hold every transaction after the start exactly once, in order.
//  2. The whole transactions before an error are delivered before that error.
//  3. The decoder fills one batch while the caller holds another, whatever the size of a transaction. A caller that writes
//     several at once gets more by [Reader.Peek]; all together then take the memory of at most three full ones.
//  4. After a batch with a Statement, nothing is decoded until the caller asks for the next batch. So the caller may
//     change what Config.Table answers in between.
//
// A Reader never reconnects. After an error, open another from the End of the last batch that was applied, and nothing
// is delivered twice.
//
// # Batches
//
// A batch holds every whole transaction that is ready, up to Config.BatchBytes. That is one transaction when the
// caller is idle, and thousands when it is behind. No timer is involved. The next batch is decoded while the caller
// writes the last one.
//
// A transaction above the budget is delivered in several batches, of which all but the last are Open. The caller
// writes them in one target transaction. They include the source's savepoints, because rows that the source undid can
// precede a ROLLBACK TO in the binlog. If it has many savepoints, a second connection reads it ahead, and those that no
// ROLLBACK TO names are left out.
//
// # Definitions
//
// Events are decoded with the definition that Config.Table returns. That must be the definition as of that point of
// the binlog, never the source's present one. Each logged layout is checked against it.
//
// MariaDB 11.8 leaves generated columns out of most row images. The value of a stored one is needed if the target
// holds it as a plain column, or compares it. The Reader then asks the source, once the commit is visible. If a row
// still has the image's key and inputs, it gives the exact value. For any other image the source evaluates the
// expression, in a block that reads no table.
//
// # Resuming
//
// Without GTIDs, the Reader starts one event early and compares that event and the file's creation time with the
// position's fingerprint. The protocol has only 32 bits for such an offset, so past 4 GB the file is read from its
// start. With GTIDs, [Continues] checks the file if the position came from this server. MySQL is then told the offset,
// which spares it a search. Package position gives the reasons for these checks.
//
// [Resume] carries a position over a change of MySQL's gtid_mode, and over a domain that MariaDB has deleted.
//
// # Why go-mysql's reader is not used
//
// go-mysql encodes GTID sets, and provides the password hashes and the protocol's constants. Its client, its BinlogSyncer
// and its row decoder are not used, because they lose data, secrets or the bound on memory:
//
//   - Its login sends the password in the clear to a server that asks for it, and panics on a short reply.
//   - When it reconnects by GTID, it delivers rows again. When it closes, it kills whichever session has its old
//     connection id.
//   - It keeps only the first difference of a partial JSON update, and its JSON text drops the types of inner values.
//   - With minimal metadata it reads unsigned values as signed, and it misreads the old temporal formats.
//   - It inflates a compressed transaction whole.
package binlog
