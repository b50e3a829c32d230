// Package withhold keeps excluded tables and columns, masked values and filtered rows off the target, whatever the source renames
// or recreates.
//
// The configuration withholds by name, so a ledger (package withheld) follows the data. Each CREATE, ALTER and RENAME
// updates it, even for tables that are not chosen, and it commits with the position. A record that has no copy yet inherits
// the columns that the ledger withholds under its name. Where no statement shows a table's origin, its column names are
// compared with the withheld ones, and a match holds the table back before its copy is planned. While the columns of
// an excluded table are not known, every new table is held back.
//
// `refresh --all` and `reset` leave a gap in the ledger, which is closed from the binlog before any copy is planned.
// Each instance checks its rules against the ledger before it leads. Only a consent, which `disclose` stores for one
// configuration, lets the pipeline withhold less. Likewise only `rekey` lets it mask with another key.
//
// A copy reads by name, ahead of replay. So in a pipeline that withholds anything, a second reader follows the binlog to its
// end after each chunk is read. If DDL on the way names the table, the chunk is dropped. A copy by chunks then waits for
// replay to reach that DDL, and any other starts over. A repair in place does the same for the rows that it writes, and a
// verification gets the proof from its recheck. A load has no binlog, and reads the definition again.
package withhold
