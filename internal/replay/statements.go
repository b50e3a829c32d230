package replay

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/reach"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// statementWrites is what the writes that were logged as statements leave to do at the end of their transaction, since no
// record can be stored before that.
type statementWrites struct {
	tables  []*tableset.Table
	created []schema.Name
	// advised holds the grants that this session has asked for.
	advised []string
}

// passWrite passes over a write that was logged as a statement, and puts the tables in doubt that it may have changed.
func (r *Replayer) passWrite(ctx context.Context, d translate.DDL, b *change.Batch) error {
	verdict, err := r.Reader.Statements.Written(ctx, d, b.End)
	if err != nil {
		return err
	}
	why := fmt.Sprintf("the %s at %s was logged as a statement", d.Verb, d.Logged.At)
	if verdict.Why != "" {
		why += ", and may have changed it: " + verdict.Why
	}
	if err := r.adviseGrant(d, verdict); err != nil {
		return err
	}
	w := &r.statementWrites
	for _, t := range verdict.Tables {
		r.Tables.Doubts.Raise(t, tableset.RowsInDoubt(doubt.StatementWrite, why))
		if (b.XA != "" || r.needsRecopy(t)) && !slices.Contains(w.tables, t) {
			w.tables = append(w.tables, t)
		}
	}
	if d.Verb != "CREATE" {
		return nil
	}
	r.Reader.Statements.Forget()
	if created := d.Access().Created; created != nil {
		w.created = append(w.created, d.Table(*created))
	}
	return nil
}

// needsRecopy reports whether a doubt is not enough for a table that has missed a change. A copy under a read
// view expects every row as the binlog has it, and a history that has no copy must mark the gap.
func (r *Replayer) needsRecopy(t *tableset.Table) bool {
	return r.Tables.View.Has(t) || t.Definition == nil && t.CapturesDuringCopy()
}

// adviseGrant tells of a grant that would spare tables their doubt. It fails instead if they cannot
// be compared, since a heartbeat would have such tables copied again without end. For the same reason, such tables wait for the
// source if only that could spare them.
func (r *Replayer) adviseGrant(d translate.DDL, v reach.Verdict) error {
	w := &r.statementWrites
	incomparable := r.Reader.Delay > 0 || slices.ContainsFunc(v.Tables, (*tableset.Table).IsHistory)
	switch remedy := fmt.Sprintf("run %s TO the source account", v.Grant); {
	case v.Unanswered != nil && incomparable:
		return v.Unanswered
	case v.Grant == "":
	case incomparable:
		return fault.New(fault.BinlogFormat, fmt.Sprintf("the %s at %s was logged as a statement, and may have changed any table: %s", d.Verb, d.Logged.At, v.Why),
			remedy+"; or set binlog_format=ROW for that writer, and run `replicatord refresh --all --in-place`")
	case !slices.Contains(w.advised, v.Grant):
		w.advised = append(w.advised, v.Grant)
		r.Log.Warn("a write that was logged as a statement puts tables in doubt for want of a grant", zap.String("why", v.Why), zap.String("remedy", remedy))
	}
	return nil
}

// finishWrites is for the batch that ends a transaction.
func (r *Replayer) finishWrites(ctx context.Context, c *tableset.SchemaChange, b *change.Batch) error {
	w := &r.statementWrites
	tables, created := w.tables, w.created
	w.tables, w.created = nil, nil
	for _, t := range tables {
		switch {
		case !r.Tables.Tracks(t):
		case b.Prepared: // A comparison cannot see its changes before its XA COMMIT.
			t.Plan.MissedXA = append(slices.Clip(t.Plan.MissedXA), b.XA)
			r.Tables.SaveSoon(t)
		case r.needsRecopy(t):
			c.RecopyAfterGap(t, "a write was logged as a statement during its copy")
		}
	}
	for _, name := range created {
		if err := r.Schema.FollowCreateSelect(ctx, c, name, b.End); err != nil {
			return err
		}
	}
	return nil
}
