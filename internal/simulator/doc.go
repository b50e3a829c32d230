// Package simulator runs the real core of replicatord against a model of the two servers, on a virtual clock.
//
// The model implements session.Servers, as package backend does for real servers. Everything above that interface is the
// daemon's own code: the lease and the retries, start-up, tablestate, schedule, replay, schemachange, copier, repair and verify.
//
// A [Scenario] is a setup and a list of events, all made from one seed. An event is a write or DDL on the source, a command
// of an operator, or a fault. Each takes place at a given call from an instance to a server, so that a fault can hit the very
// COMMIT or ALTER. After every call that changes the target the promises are checked (promises.go), and once the events have
// ended the pipeline must catch up. [Shrink] reduces a failing scenario to the events that matter, and its text can be kept as a test.
//
// # What is modelled
//
//   - The binlog runs ahead of what readers see, and a reader decodes ahead of replay.
//   - Batches begin before their turn, and an earlier one may wait for a lock of a later one.
//   - DDL commits by itself. Replies are lost, to COMMIT and to DDL too.
//   - Instances crash, freeze, and lose the lease without knowing it.
//   - The source fails over with or without loss, crashes with changes that its binlog lacks, and purges its binlog.
//   - Relays stop, fall behind and purge, and the source is out of reach while its application goes on.
//   - The target is restored from a backup, even under a running leader.
//   - Tables have a key or none, cascade to each other, and have withheld columns. Transactions may be XA.
//   - The target starts with wrong rows, or someone spoils one. These, and the changes in a lost binlog, are repaired in place.
//
// The model runs no query and evaluates no expression. Every column is an integer, and of DDL it reads only the kind and the
// names. So histories, merged tables and loads, whose rows are moved by SQL, are left to the tests on real servers, as are
// all values and all differences between servers. Package contract keeps the model and a real server in agreement.
//
// # Determinism
//
// A scenario runs in a testing/synctest bubble, whose clock moves only while every goroutine waits. Each call first sleeps for
// a time that is a hash of the seed and the call. So the goroutines touch the model one at a time, always in the same order.
package simulator
