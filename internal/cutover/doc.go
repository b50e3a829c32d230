// Package cutover makes a pipeline's target the primary. The `cutover` command plans a switch and requests it, and the leader carries it out.
//
//	begin ─▶ fence ─▶ drain ─▶ counters ─▶ triggers ─▶ prove ─▶ COMMIT POINT ─▶ open ─▶ hook ─▶ events ─▶ way back
//
// [Leader] takes the steps up to the commit point. A [Settler] takes those after it, or else undoes the others, and any instance
// or the command may be that. A [Guard] watches the fence afterwards. Package cutoverstate has the records, and
// package simulator/switchover runs all this under faults.
//
// # Why a frozen instance does no harm
//
// read_only, triggers and events are not transactional, so the lease's token cannot guard them. Each server has a named lock
// instead. Every step runs on the session that holds the lock, after that session has read the server's record. Whoever takes the lock
// kills the session that had it. A session never reconnects, so an instance that thaws can only start over from the records.
//
// Only the leader that has begun a switch commits it. So until it has sent that commit, it may open the old primary again without
// asking the new one, which may be what has failed. Anyone else must first change the new primary's record to undoing.
//
// The user's commands run outside any server. Each is run under the lock, but an instance can freeze between its look at the lock and
// the start of the command. So a command may run twice, or late. The instance looks at the lock again afterwards. If that is lost, it
// reads the records anew, and runs the command that they call for. A command ends with its instance.
//
// # Why no write is lost
//
// The drain begins once the fence is up and no writer is open. Before the commit point, the old primary's binlog is searched from
// where the drain has ended, and any write there undoes the switch. The Guard goes on searching from the same place.
//
// The drain ends with a commit under the lease's token. A leader that has taken over before that makes it fail, and one that takes over
// later finds the switch under way, and settles it before it replays anything.
package cutover
