// Package condition judges rows by a `where` setting, with the result that the source's own SELECT would have. It does no I/O.
//
// [Parse] reads the part of SQL that one row decides, and refuses the rest with its place. [Condition.Bind] checks the types against
// a table. It refuses each comparison in which the servers would convert a value by rules of their own, such as text with a number.
// The [Filter] that it returns judges the binlog's rows, and gives the SQL by which the source judges a copy's. Both come from one
// tree, so they cannot read the setting in two ways.
//
// Numbers, dates and binary strings are judged here. So is printable ASCII in the common collations. All other text is a question
// for the source (package collation).
//
// The parser is our own, because a general one accepts far more than can be judged, and keeps no places.
package condition
