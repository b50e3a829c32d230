// Package cascade repeats the cascades that the source does not log, for the destinations whose own foreign keys do not. Those are
// histories, shards, archives and second mirrors, tables whose parent is not mirrored with its key, and all that foreign keys join to
// a filtered table.
//
// The binlog has the parent's change, with the key that it deletes or alters. Each destination of the child holds its present rows.
// So a [Repeater] has the target find them by that key, and delete or update them: one statement for each destination, just before
// the parent's change is written. It works from the source's change and not from a destination's. So it does not matter whether
// the parent row is on the target, and a row that only leaves a filter sets nothing off.
//
// A cascade goes on to the child's children by the keys of the child's rows. Those are read from a key source: a destination of the
// child that is exact at that moment. A filtered one will do only while the target has no orphans below it (orphans.go).
//
// The key of a row that is withheld is not named to a destination that lacks it (withheld.go).
//
// Where there is no key source, or a filter cannot be judged by the key alone, the cascade cannot be known. Its destinations are then
// put in doubt, and so compared and repaired.
package cascade
