// Package relayed lets a pipeline read its binlog from relays. It wraps a session's servers, and decides where to read.
//
// A relay keeps a server's files with their names and offsets, so a position means the same on both. While the source answers, a
// session has the real source for all but the binlog (withsource.go). Its main reader prefers a relay that keeps up, and moves
// between two transactions (route.go). If the source does not answer, or has purged what only another server's files in a relay
// hold, the session is on that relay alone (alone.go). It then replays, and all other work waits.
//
// Callers can rely on this:
//   - Beside the source, a relay's files are read only if they are the source's own: of the same server, begun at the same time, and
//     no longer than the source's. Wherever a reader moves, the position's fingerprint is checked there first.
//   - On a relay alone, replay never goes back to a server that it has left (succession.go).
//   - The end of a relay's files never passes for the source's. On a relay alone, Head fails.
//   - No batch is delivered from a file that may follow a restart of the source which the session has not been told of. A relay's
//     stream, unlike the source's, outlasts such a restart.
//   - Each relay is watched on a connection of its own (relay.go), and the session dials only one that has just answered.
package relayed
