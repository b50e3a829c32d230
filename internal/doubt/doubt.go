// Package doubt decides what becomes of a table that may differ from the source's. It does no I/O.
//
// Callers can rely on this:
//   - A doubt is stored in the commit that moves the position past its cause, so the table is never seen live in between.
//   - Only a comparison with the source, a repair in place or a new copy ends a doubt.
//     A routine one also ends where no comparison is possible.
//   - No decision deletes a row that the pipeline did not write.
package doubt

// Reason is the kind of event that put a table in doubt. The values are shown by status and the metrics.
type Reason string

// The reasons.
const (
	// SchemaChange is DDL that was replayed. Its result may depend on a setting or an engine that the target does not share.
	SchemaChange Reason = "schema_change"
	// ConvertedValues is an ALTER TABLE whose values the target has converted by other rules than the source's.
	ConvertedValues Reason = "converted_values"
	// TemporaryTable is DDL that was not replayed, because it seems to have met a temporary table of the same name.
	TemporaryTable Reason = "temporary_table"
	// UnloggedChange is a change that the source shows and its binlog lacks.
	UnloggedChange Reason = "unlogged_change"
	// MergeWrite is a write through a MERGE table, which is logged under that table's name.
	MergeWrite Reason = "merge_write"
	// GeneratedValue is a change whose stored generated columns the source did not log, and which depend on the writer's time zone.
	GeneratedValue Reason = "generated_value"
	// StatementWrite is a write that was logged as a statement, and so without its rows.
	StatementWrite Reason = "statement_write"
	// XACommit is the commit of an XA transaction whose rows are not known.
	XACommit Reason = "xa_commit"
	// UnknownCascade is a cascade that the source has not logged, and whose rows cannot be told from what the target has.
	UnknownCascade Reason = "unknown_cascade"
	// SourceChanged is a move to a source that differs from the last one in transactions which replay has not read.
	SourceChanged Reason = "source_changed"
	// SourceCrash is a crash of the source, after which its tables and its binlog may disagree.
	SourceCrash Reason = "source_crash"
	// SourceRestart is a restart of the source, which empties its MEMORY tables.
	SourceRestart Reason = "source_restart"
	// StartLatest is a start at the end of the binlog over rows that were on the target already.
	StartLatest Reason = "start_latest"
	// StateLost is a start with the records of the tables, and without their position.
	StateLost Reason = "state_lost"
	// NativeReplication is the target's own replication, which may write the same tables.
	NativeReplication Reason = "native_replication"
	// Drift is a row that the target had otherwise than the source, where the user has asked for its repair.
	Drift Reason = "drift"
	// SkippedChange is a transaction that `skip` has passed over.
	SkippedChange Reason = "skipped_change"
)

// Reasons lists them all.
func Reasons() []Reason {
	return []Reason{SchemaChange, ConvertedValues, TemporaryTable, UnloggedChange, MergeWrite, GeneratedValue, StatementWrite, XACommit, UnknownCascade, SourceChanged, SourceCrash, SourceRestart, StartLatest, StateLost, NativeReplication, Drift, SkippedChange}
}

// needsPerson reports whether a difference shows a mistake in the setup, which a repair would only hide.
func (r Reason) needsPerson() bool {
	return r == StartLatest || r == SourceChanged || r == StateLost || r == NativeReplication
}

// Scope is how much of a table must be compared.
type Scope string

// The scopes.
const (
	Definition Scope = "definition"
	// Values is the rows that the source has. The cause cannot have left any other, so those are not ours to delete.
	Values Scope = "values"
	// Rows includes the definition.
	Rows Scope = "rows"
)

// Doubt is stored with a table's record, and shown by status. It is never changed in place,
// so that a comparison can tell by the pointer whether a new cause has come up since it began.
type Doubt struct {
	Reason Reason `json:"reason"`
	Scope  Scope  `json:"scope"`
	// Precaution is set for a cause that has most likely done no harm. It is worth a comparison, and not a new copy.
	Precaution bool `json:"precaution,omitempty"`
	// MayNotExist is set if the statement that made or named the table may have done no such thing on the source.
	MayNotExist bool `json:"may_not_exist,omitempty"`
	// Why describes the cause, in a sentence about the table.
	Why string `json:"why"`
	// Difference is what a comparison has found and only a person may put right. It is "" until then.
	Difference string `json:"difference,omitempty"`
}

// Routine reports whether nothing is known to have gone wrong. A target that is held in the past
// cannot be compared with the source, and such a doubt does not make it fail.
func (d *Doubt) Routine() bool { return (d.Reason == SchemaChange || d.Precaution) && !d.Confirmed() }

// Confirmed reports whether the table was found to differ, and waits for a person.
func (d *Doubt) Confirmed() bool { return d != nil && d.Difference != "" }

// CoversRows reports whether the table's rows may be wrong. Replay must then expect any row to be missing or present.
func (d *Doubt) CoversRows() bool { return d != nil && d.Scope != Definition }

// Add combines a table's doubt, which may be nil, with a new cause. The graver of the two gives the reason, and the wider the scope.
func Add(old *Doubt, added Doubt) *Doubt {
	if old == nil {
		return &added
	}
	sum := added
	if old.gravity() >= added.gravity() {
		sum = *old
	}
	for _, scope := range []Scope{Values, Rows} {
		if old.Scope == scope || added.Scope == scope {
			sum.Scope = scope
		}
	}
	sum.MayNotExist = old.MayNotExist || added.MayNotExist
	return &sum
}

// gravity ranks doubts for Add.
func (d *Doubt) gravity() int {
	switch {
	case d.Confirmed():
		return 5
	case d.Reason.needsPerson():
		return 4
	case d.Reason == SkippedChange: // It decides what follows if the repair fails.
		return 3
	case !d.Routine():
		return 2
	case d.CoversRows() && !d.Precaution:
		return 1
	case d.CoversRows():
		return 0
	}
	return -1
}

// Remedy tells a person how to go on from a confirmed doubt.
func (d *Doubt) Remedy() string {
	const repair = "run `replicatord verify --repair` to give the rows the source's values"
	switch d.Reason {
	case NativeReplication:
		return "stop the target's own replication into these tables, then " + repair
	case Drift:
		return "stop whatever else writes to this table, then " + repair
	default:
		return repair + ", or `replicatord refresh --all` to copy the tables"
	}
}
