// Package tableset holds the records of all of a pipeline's tables in memory, as they are at the checkpoint. It does no I/O.
//
// A source table has one record for each of its destinations, and each record has its own copy and state. One
// of them is the primary destination, which foreign keys join to other tables; the others are secondary. The
// table's rows are decoded once, so all of its records share one definition.
//
// Records change in memory while a [SchemaChange] is put together, before that is committed. This is safe because
// any error ends the session, and the next one loads the records again.
//
// # Cascade groups
//
// Where the source does not log what a cascade did to the child rows, the target's own foreign keys repeat it.
// That gives the source's result only if parent and child are as of one position. So the tables that such a
// cascade joins form a group, whose members are copied under one read view and go live in one commit. Every
// other destination gets such a cascade from package cascade, which goes by the [CascadeGraph].
//
// Invariants:
//  1. All records of one source table that have a definition have the same one. replay.Reader.Publish asserts this.
//  2. After [SchemaChange.Regroup], the members of a group are all live, or none is.
package tableset
