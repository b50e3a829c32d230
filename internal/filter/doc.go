// Package filter decides which source tables are replicated, and where each of them goes. It does no I/O.
//
// [Rules] holds the configuration's table patterns and exclusions. It answers these questions about a table:
//
//   - Is it chosen, and which target tables does it go to? See [Rules.Destinations].
//   - Which schema changes may it take? See [Rules.Policy].
//   - Which of its columns and rows must reach no destination? See [Rules.Withholding].
//   - Can the target's foreign keys repeat the cascades that change it? See [Rules.CanRepeatCascade] and [Rules.ForeignKeyGraph].
//
// A source table can have several destinations, such as a mirror and a history. Each has its own record, copy and state,
// but the table's rows are decoded only once, so they share one source definition. Package transform says which rows and
// columns each of them holds.
//
// At most one destination is primary: the first that holds only this table's present rows. It alone has foreign keys,
// and the foreign keys of other tables refer to it. That matters because a source usually does not log the child rows
// that a cascade changes. The target's own foreign keys repeat the cascade where they can, and package cascade does
// it for every other destination.
//
// Callers can rely on this:
//   - An exclusion wins over every entry that chooses the table.
//   - No pattern matches the state database, and a star never matches a system database.
package filter
