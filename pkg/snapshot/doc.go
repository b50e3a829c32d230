// Package snapshot reads source tables in chunks of consecutive keys.
//
// [Definition] and [Read] copy one table from the source at a URL, which has the same form as for package binlog. Read
// is a loop over a [Reader], which the daemon drives itself. A [View] reads whole tables as of one moment, for tables
// whose changes cannot be replayed over newer rows. [Locate] proves the binlog position of a view.
//
// # Invariants
//
//  1. A Reader's chunk is one short statement. No result stays open after it, so the source keeps no lock.
//  2. A View's chunks of InnoDB tables are all of one moment. They come from one session, on which each table is read
//     to its end before the next statement.
//  3. Only the server puts keys in order. A chunk ends at the key of the last row that the server sent, and the next
//     one asks for the keys after that.
//
// A Reader's chunk is as new as the moment at which it was read. So chunks agree with each other only once the binlog
// has been replayed over them, from a binlog.Head that was taken before the first.
//
// Every session is set up so that strings stay in their column's character set, and so that the source ends a
// statement or a view by itself once this process stops responding.
//
// # JSON
//
// A SELECT shows a JSON document only as text, which loses the types of its inner values. So a second pass asks
// JSON_TYPE for each number, and for each string that looks like a date or a binary value. Package change describes
// how a cell keeps those types.
package snapshot
