// Package startup takes a session that holds the lease to the point where replay can begin.
//
// No state in memory outlives an error, so recovery is the same code as start-up: [Resume] finishes interrupted DDL,
// loads the records, and brings them in line with the configuration and with what the last attempt has asked for.
// [Begin] is a pipeline's first start, and [Serve] starts tables over for `refresh`.
package startup
