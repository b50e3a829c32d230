// Package transform decides which rows and columns a destination holds. It does no I/O.
//
//   - A [Mapping] holds the settings of one destination: its mode, the columns to leave out or rename, and so on.
//     A [ResolvedMapping] adds what has happened since, such as columns that the source has renamed.
//   - [Project] applies that to the source's definition. The [Projection] is the definition of the destination.
//   - A [Projector] turns each source row or change into one of the projection.
//
// So the applier sees only ordinary tables, and knows nothing of mappings. A history is a table that gets only inserts,
// and a shard is a table whose unique keys start with constant columns.
//
// A destination that holds more than one source table's present rows is first copied into a staging table, which is an
// ordinary mirror. When that has caught up, the statements of [Projection.Merge] move its rows in one transaction. So a
// history needs no consistent snapshot, and its copied rows land exactly between two changes.
//
// # Where a row filter would go
//
// A row filter belongs here, and so does a mask. Its setting is a field of Mapping, which is stored, so that a change of it
// has the table copied again. Project compiles it against the source's definition, and the Projector applies it. Rows
// reach the target in two places, and both call the Projector: replay.RowWriter.Deliver for the binlog's changes, and
// project in package copier for the rows of a copy.
//
// [Projector.Change] sees both row images, as a filter must: an update becomes an insert if only the new image passes, and
// a delete if only the old one does. Both callers would have to skip a row for which nothing is left. They also bypass the
// Projector for a plain mirror, so a filtered table must not count as one. [Projector.Redact] removes withheld values from
// the rows of a prepared XA transaction before they are stored, and would have to respect the filter too.
//
// Three things outside this package must agree with the filter. Package config reads its setting. Package checksum needs it as
// a SQL condition on the source, or `verify` would report the rows that it leaves out as missing. And where the target's own
// foreign keys repeat a cascade, they need the parent's rows, so package filter must not count on a filtered parent.
//
// Mapping.Where is not such a filter: it is for loads, and the source evaluates it.
//
// Callers can rely on this:
//   - It changes no definition that it is given, and no value's bytes.
//   - A column that is left out stays out when the source renames it.
package transform
