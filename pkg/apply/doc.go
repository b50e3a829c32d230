// Package apply writes chunks and batches to a target, byte for byte.
//
// [NewWriter] takes over a session. [Writer.Mirror] names the target table for a source definition, and [Writer.Load]
// and [Writer.Apply] write to those mirrors. The daemon describes each table with a [Target] of its own, and calls
// [Writer.LoadInto] and [Writer.ApplyTo], on which Load and Apply are built.
//
// The caller holds a transaction open, stores its position in it, and commits. After any error it must roll back or
// close the session. There must always be a transaction, because under autocommit a failed LOAD DATA keeps a part of
// its rows.
//
// # Invariants
//
//  1. A Writer never commits. It sends rows only in INSERT, REPLACE, UPDATE, DELETE and LOAD DATA statements.
//  2. The affected rows of every such statement are read, and the warnings of each that stores values are checked.
//  3. Statements are queued and share round trips, but none is still queued when a method returns.
//  4. No error holds row content. A server's message may quote a value, so its errors are never returned as they are.
//  5. Each key has one net effect in a run, and a run is written in key order.
//
// # Runs
//
// Within a batch only the last image of each key counts. Each table gets one run of deletes and then one run of
// upserts, both sorted by key. Keys are compared by their bytes. Deleting first keeps that right for keys that are
// equal only by collation. Only a change that triggers a cascade, that must keep the target's own columns, or that
// belongs to an ordered table gets a statement of its own.
//
// Upserts are sent with LOAD DATA LOCAL … REPLACE from memory. Small runs use a multi-row REPLACE instead, and so do
// all runs if local_infile is off. In a live table with a second unique index or with cascading children, REPLACE
// would delete and insert in every index. There a row that keeps its unique values is written with INSERT … ON
// DUPLICATE KEY UPDATE.
//
// A row that is inserted and deleted within one batch is never written, so it would not raise the target's
// AUTO_INCREMENT counter. A run that would lose its highest new value in this way is written in two parts.
//
// A table without a key gets the same two runs. Its rows are matched by a hash, in a few scans for the whole run.
//
// A batch is cut into segments at the source's savepoints, which the Writer repeats on the target.
//
// # Round trips
//
// Statements are queued and sent together. The rows of a batch take one round trip, and one more for each LOAD DATA
// and for each megabyte of statements. COMMIT must be sent afterwards, because a server does not stop for a count that
// the Writer finds wrong. A single change waits for its answer only where that decides the next statement: in a table
// that is Idempotent or has expressions.
//
// Several Writers may write consecutive batches at once. A [Footprint] tells which changes need not wait for their turn.
//
// Once the target's table cache is full, opening a table costs more than writing its rows. So a batch of many tables
// starts with those that were used last. It also reads each table's definition right after the write, whose metadata
// lock keeps that definition true until the commit. See [Writer.Seen].
//
// One writer waits for one page at a time. So [Ahead] lists the rows of a large batch, and while
// Innodb_buffer_pool_reads grows, the daemon reads them by key on a second session, without locks. Nothing waits for
// that session, and its errors are dropped.
//
// # Checks
//
// The session is in UTC and has foreign key checks off. It is not strict, because a source can hold values that strict
// mode refuses. A warning is then how the server says that it changed a value. So any warning about a value fails the
// batch, except the one that is expected for each ENUM error value. go-sql-driver discards warning counts, so each
// statement is followed by others that ask for them, or by SHOW WARNINGS alone where package server sees the counts pass.
//
// Generated columns, functional indexes and CHECK constraints may warn without changing a written value. In a table that has
// any, rows that caused warnings are read back by their keys and compared. Where that would take a scan or another round trip,
// a warning also passes if its text shows that it is about no written column.
//
// For an Exact target, which a live table is, the row counts must also agree with the source. A delete that finds no
// row, or an insert that replaces one, is the error target_drift.
//
// The target computes generated columns itself. A stored one whose value may depend on the session that wrote it is
// read back and compared.
//
// A FLOAT(M,D) or DOUBLE(M,D) column rounds every literal. Yet it can hold any value after ALTER TABLE … MODIFY, and
// on MySQL after INSERT … SELECT. The Writer repeats the server's rounding to find such values, and writes their rows
// one by one, from a derived table.
//
// # Cascades
//
// A change that triggered an unlogged cascade on the source is written with foreign key checks on, so that the
// target's foreign keys repeat the cascade. Everything else is written with checks off, where REPLACE triggers
// nothing. The cascade must meet the rows as they were on the source, so the runs of its group of tables are written
// first.
//
// In source order, each cascade would therefore cut its group's runs short. So if a segment has many cascading
// deletes, they are postponed until its other rows are written. Meanwhile the target still holds the rows that those
// cascades deleted on the source. No later change concerns these stale rows, so they keep the images that they had
// then. A postponed cascade deletes exactly these rows, unless a later row has a unique value of one of them. Such a
// conflict is always noticed:
//
//   - A later row that refers to such a value has a later parent with that value, since checks were on. So it is
//     enough to notice the parent.
//   - If the stale row and the later one differ in key, or only the later one is in the run, both would be on the
//     target at once. Rows are written with plain INSERT while a cascade is pending, so the server refuses the second.
//   - If both are in the run under one key, collapsing sees an insert of a key that already has a row.
//
// The attempt runs under a savepoint. After any failure that is not transient, the segment is rolled back to it and
// written in source order.
//
// Cascading updates are never postponed. Nor is anything in a group that has a cascade from a key that is not unique,
// a SET NULL column that is in a second foreign key, or a table that is not an exact mirror with a key.
//
// A statement on both a parent and its child can log the delete of a row that the cascade has already deleted. The
// binlog reader marks the deletes that may be such with MayBeGone. Any other missing row is target_drift.
package apply
