// Package switchover runs the real code of a cutover against a model of two symmetric servers, on a virtual clock.
//
// The real code is all of package cutover but for its Replay, and the records of package cutoverstate. One or two daemons run it,
// and so does the command, which an operator repeats until each step of a [Setup] is made: there, back, there again, and the end.
// A [Scenario] adds faults, each at a given call to a server.
//
// # What is modelled
//
//   - A server has read_only, which it may persist, a line for it in my.cnf, the user's fence, a record that is replaced only if it
//     is still as it was read, named locks, a binlog, rows, an AUTO_INCREMENT counter, a trigger and an event.
//   - A session ends by KILL, by a restart, by an idle limit, and with its process. Across a cut network it outlives its client.
//   - The application tries both servers before each new kind of call, and keeps some transactions open. The event writes through
//     read_only, and so does root.
//   - A user's command takes time. It goes on while its process is frozen, and ends with that process.
//   - Replication has a lease, a token and a position. It is a small stand-in for package pipeline, as the plan is for package admin.
//
// # What is not
//
// There is no SQL, so the statements of packages target, fence and backend are left to the tests on real servers. So are the
// plan's blockers, DDL, XA, sequences, metadata and row locks, relays, and a command that leads because no daemon runs. A server
// loses nothing in a restart, and purges no binlog. The target is closed to the application from the start, also after a restart.
// A run ends at a breach, which nothing repairs.
//
// # The promises
//
// They are in promises.go. Two servers may be open at once only after a restart of one that cannot persist its fence, or after an
// unfence command that a frozen process has started late. Each write that gets in then must be reported, and the fence put back.
//
// # Determinism
//
// A scenario runs in a testing/synctest bubble. Each call first sleeps for a time that is a hash of the seed, the caller and the
// clock, so the goroutines touch the model in the same order each time.
package switchover
