// Package target keeps a pipeline's state on the target, and is the only way that a leader writes there.
//
// # The fence
//
// A new leader stores a fresh random token. Every writing transaction reads that row under a share lock, so a deposed leader
// commits nothing. `pause` is a flag in the same row. Writers hold named locks by which the next leader finds and kills them,
// which saves time and nothing else. The timeouts of all connections follow lease_timeout, so the server drops a frozen instance.
// The lease itself is held on a connection that writes no rows, since a failed LOAD DATA would cost it.
//
// Each commit also counts up a serial in the pipeline's row. That shows a backup which was restored under a running leader.
//
// DDL commits by itself and so escapes the token's row. It runs only under one of two further named locks, for statements and
// for index builds, which a new leader must both get first (locks.go). And it runs on sessions that take one statement at a time,
// so that a comment in the source's text cannot hide a second.
//
// # One batch
//
// Statements are queued and sent together. A batch takes two round trips, and one more for each LOAD DATA and each megabyte of
// statements. The first has the fence, the rows, their tables' definitions and the question whether a trigger has fired (triggers.go).
// The second has the position and COMMIT. The server itself stops at a fence or a serial that is wrong. It cannot compare
// definitions, or tell a harmless warning from another, so COMMIT is never sent before the answers to the first have been read.
//
// A [Loader] and a [Patcher] commit rows beside the leader, without the position. An [EarlyWriter] never commits.
//
// Invariants:
//  1. Every transaction that commits rows has first read the lease's token under a share lock.
//  2. DDL runs only under a lock for DDL, and after a check of the token.
package target
