// Package schedule decides what a leader does between two batches of replay. It does no I/O.
//
// [Next] is a pure function of the tables' states, some facts about the session, and the time. It returns the
// actions that are due, in the order of their kinds. The caller performs the first, and asks again, because an
// action changes the state. In one pass it performs each kind at most once, and then goes back to replay.
//
// Each action is short, or does a bounded part of its work and is scheduled again. Work that runs beside replay is a pair
// of actions and a fact, as the build of indexes is: one action starts it, a fact says whether it still runs, and
// another action collects its result. An action whose DDL would wait for a metadata lock does nothing, and stays due.
//
// [Writers] is the one decision here that has a memory: how many batches replay writes at once.
//
// Invariants:
//  1. A copy is planned only once replay has reached the table's mark, and only for whole cascade groups.
//  2. No chunk is read before replay has passed the end of the binlog as it was when the stream was opened.
//  3. The tables of one read view go live together.
package schedule
