// Package route decides which tables are copied, where they go, and in what shape.
//
// Invariants:
//  1. It is pure: it writes SQL, and reaches no server.
//  2. It changes no definition that it is given, and no value's bytes.
//  3. Where the target may not end with the source's rows, it says why, and the table is copied again.
//  4. A table that holds more than one source table's present rows loses no value to a schema change.
//
// Its files, by the question that they answer:
//
//	which tables, and where to     rules.go, pattern.go, outlet.go, orphans.go, links.go
//	which columns and rows         lens.go, projection.go, indexes.go, rows.go, merge.go
//	what table the target gets     shape.go, translate.go, constraints.go, carry.go
//	whether one there will do      compare.go, twin.go, types.go
//	how a statement is replayed    statement.go, policy.go, doubt.go, settings.go, rewrite.go, keep.go
//	what is done in its place      reshape.go, extend.go
package translate
