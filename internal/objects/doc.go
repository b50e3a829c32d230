// Package objects keeps the target's views, routines, triggers, events and accounts in step with the source's.
//
// It reconciles, and replays nothing. The [Keeper] reads the source's present objects, notes the end of the binlog, and waits until
// replay has passed that mark. It then reads the target's, has [Compare] work out the steps, runs them, and compares again until none
// is left. So no object is newer than the rows, and a missed statement costs nothing. `check`, `plan`, `verify` and `cutover` call
// the same Compare, and run nothing.
//
// Callers can rely on this:
//   - An object on the target is changed or dropped only if the ledger says that it is ours, and that is stored before it is created.
//   - No trigger is created on a replicated table, and no event is enabled. Only the statements of a [Switch] do that.
//   - A definition that names an excluded table or column is never sent to the target.
//   - A kind of object that an account cannot see whole is left alone, since what is hidden would pass for dropped.
//   - No hash of a password, and no digest of one, is in an error, a log or the ledger.
//   - An object that the target cannot take is noted in the ledger, and is never an error of the session.
package objects
