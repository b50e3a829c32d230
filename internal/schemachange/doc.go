// Package schemachange turns the source's DDL into steps on the target, and runs those steps so that a crash cannot lose or repeat one.
//
// # From a statement to steps
//
// DDL is a barrier: the reader waits until it has been followed. The tokenizer finds only a statement's kind and
// tables. The target server interprets it, under the settings that its event carries. It does so first on an empty
// scratch table (the [Interpreter]), which gives the next definition for the schema_changes policy to judge, and only then
// on the table. A mapped table gets statements that are written from the two definitions instead. Where a statement cannot be
// replayed exactly, the table is copied again. A copy by chunks goes on through an ALTER TABLE that
// leaves its rows and keys as they are (copying.go). Any other DDL on a table that is not live restarts its copy.
//
// A replayed statement may mean something else on the target, so its tables are put in doubt until their
// definitions have been compared with the source's.
//
// The [Follower] runs none of the statement's DDL on a real table. It fills in a [tableset.SchemaChange], so if the policy
// refuses the statement, the table stays as it was. It may finish a table's deferred indexes first, and may write a history's
// marker row or delete a shard's rows in the open transaction.
//
// # When a crash interrupts an ALTER
//
// DDL commits by itself, so it cannot share a transaction with the checkpoint. The [Executor] therefore first stores
// an intent: the steps, the records and the position that they lead to, and a fingerprint of the table that the next
// step changes. It then runs the step. After the last one it commits the records and the position, and clears the intent.
//
// The next leader finds the intent before it loads anything else, and calls [Executor.CarryOut]. It has had to wait for the
// lock under which DDL runs, so the old leader's statement has ended one way or the other. Then, for the step that was next:
//
//   - If the table's fingerprint has changed, the step ran, and is skipped.
//   - If it has not, the step runs now.
//   - If it has not, but the step need not show in the definition, as when two columns trade names, no one can tell. The step
//     is skipped, and the statement is treated as one that the target has refused.
//
// A step without a watched table is harmless to repeat. A RENAME TABLE takes a marker table along, since the tables may look
// the same after they have traded places. If the target refuses a statement of the source's, the checkpoint still moves past
// it, and its tables are copied again, or wait for `refresh` if the configuration says so.
//
// If one of the pipeline's own steps keeps failing, the intent stays, and blocks the pipeline. A `refresh` then gives up the
// steps that remain (abandon.go).
//
// # Metadata locks
//
// The source's DDL waits for the target's readers as on a native replica, since the rows after it need it. The pipeline's own
// DDL has no such place in the binlog, so it runs only once the [Gate] has seen its tables free.
//
// Invariants:
//  1. No step runs before an intent that includes it has been committed.
//  2. The checkpoint moves past a statement in the same commit that stores the records after it.
package schemachange
