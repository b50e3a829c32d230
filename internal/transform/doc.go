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
// An archive is a table whose key ends with a column that a delete sets, so that the applier sees an update (archive.go).
//
// # Filters and masks
//
// Project binds a filter (package condition) and fits the masks (package mask) to the source's definition. A copy and a comparison
// have the source apply the filter, by [Projection.SourceCondition]. The binlog's changes go through [Projector.Filtered], which sees
// both row images: an update becomes an insert if only the new image passes, and a delete if only the old one does.
//
// Some text can be filtered or hashed only with the source's help. So each batch takes three steps: [Projector.Prepare] asks about all
// its rows at once, they are projected, and [Projector.CheckPrepared] must pass before any is written.
//
// Callers can rely on this:
//   - It changes no definition that it is given, and no value's bytes but by a mask.
//   - A column that is left out or masked stays so when the source renames it.
package transform
