// Package visibility proves which transactions of the binlog a SELECT on the source sees.
//
// The binlog runs ahead of visibility: a commit that waits for the disk or for a semi-synchronous replica is already
// logged. The file position and MariaDB's gtid_binlog_pos therefore prove nothing, since both move before the row shows.
//
// # All that was replayed is visible
//
// A chunk is safe when it overwrites no change that it has missed. Package copier sees to those that are replayed during a round of
// chunks, so that holds if all that was replayed or skipped before is visible. [Prover.Replayed] proves it, depending on the source:
//
//   - MySQL with GTIDs: gtid_executed holds our set.
//   - MariaDB: Binlog_snapshot_position has reached our offset.
//   - MySQL without GTIDs: a transaction owns a GTID or counts in Ongoing_anonymous_transaction_count from before it is
//     logged until after it shows. Either none does, or twice as many have been logged after our position. Commits are in
//     order, so if one before our position were still committing, all of those would be too.
//   - The same with binlog_order_commits=OFF: none is committing. Failing that, each chunk first passes over its rows with
//     LOCK IN SHARE MODE, letting each lock go at once. Read views and rechecks wait.
//   - MariaDB and MySQL before 8.0.30, in addition: XA RECOVER no longer lists a transaction whose XA COMMIT was replayed.
//     These servers report that commit before its rows show.
//
// # The position of a read view
//
// MySQL does not tell a view's position, and MariaDB's may include XA commits that the view lacks. A table lock would queue
// and deadlock the source's writers, and a busy table has no quiet moment. So [Prover.Locate] proves it from the view itself:
//
//  1. One packet asks for the end of the binlog and for what is committing, opens the view, and asks for the end again. The
//     two marks are then close together however slow the link is. If they are equal and nothing is committing, that is the position.
//  2. Otherwise the binlog is read from a position that is known to be visible up to the second mark. The transactions on these
//     tables that pass none of the proofs above are uncertain. Commits are in order, so the view holds the first n of them, for some n.
//  3. Their rows are looked up in the view. A before image says what a row was back to its last change, and an after image up to
//     its next one. A cascade counts as a change of every row that it may reach. Each image that the view contradicts rules out those n.
//  4. Without a key there is only a count of equal rows, and the binlog does not say what that was before. A second view, opened a
//     little later, gives it for each value that is not committing just then.
//  5. If one n is left, that is the position. Several will do if every change between them was compared and none cascades, since the
//     rows are then the same at each. Where commits may be out of order, that must hold for all the uncertain transactions.
//     In any other case a new view is opened. Nothing is guessed.
//
// Steps 3 to 5 are the pure function snapshot.Locate. The one workload that it cannot place is an unbroken stream of
// commits of the very same row into a table without a key: no reader can tell how many of those it sees. Such a copy begins
// when none is in flight.
package visibility
