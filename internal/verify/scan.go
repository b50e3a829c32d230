package verify

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/checksum"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
)

const (
	// candidatesAtOnce suits a condition that names each key.
	candidatesAtOnce = 200
	// A table whose scan has failed this often is reported as not compared.
	maxScanFailures = 10

	tooBusy = "some rows changed too fast for a verdict; verify again when they are less busy, or give the table a primary key"
)

// beginScan starts on the queue's first table, or reports why that cannot be compared.
func (v *Verifier) beginScan(ctx context.Context, run *verification) (err error) {
	t := run.queue[0]
	skip := func(why string) error {
		run.finishTable(target.Result{Table: t.Source.String(), Uncompared: why})
		return nil
	}
	switch tracked := v.Tables.Tracks(t); {
	case run.ofDoubt != nil && !t.InDoubt(), !tracked && run.Tables == nil: // It is gone on both servers, or no longer ours.
		run.queue = run.queue[1:]
		return nil
	case !tracked:
		return skip("it was dropped or replaced meanwhile")
	case !t.Comparable():
		return skip("it is appended to, or loaded by a query; --mirrors leaves such tables out")
	case t.Stopped():
		return skip("it is " + t.Condition())
	case !t.Live(): // Its copy will end.
		return nil
	case run.Repair && !v.Tables.SnapshotOnly && !v.Transaction.Checkpoint.HasPassed(v.Reader.Opened()):
		return nil // Drift that has blocked replay may have left no difference, and replay gets past it only while the repair waits.
	}
	if t.InDoubt() { // Its cause may be a commit that the source does not show yet, and the table would then seem equal.
		if seen, err := v.Rechecker.Prover.Replayed(ctx); seen == source.NotYet || err != nil {
			return err
		}
	}
	if err := v.Transaction.Binder.Rebind(ctx, t); err != nil {
		return err
	}
	if run.connections == nil {
		if run.connections, err = v.Target.ConnectForComparison(ctx, v.Source.Profile()); err != nil {
			return err
		}
	}
	size, err := v.Source.Size(ctx, t.Source)
	if err != nil {
		return err
	}
	scan := &tableScan{
		table: t, definition: t.Definition, doubt: t.Plan.Doubt, rows: run.connections.Rows(t.Binding, v.Tables.Servers, v.Source),
		result: target.Result{Table: t.Source.String()}, found: make(chan []checksum.ID),
		repairs: run.Repair || run.Background && v.Drift.repairsInBackground(t),
	}
	if needsTotal(v.Tables, t, run.ofDoubt) {
		seen, err := v.Rechecker.Prover.Replayed(ctx)
		if err != nil {
			return err
		}
		scan.beganVisible, scan.writes = seen == source.Visible, t.Writes
	}
	ctx, scan.cancel = context.WithCancel(ctx)
	run.scan = scan
	scanner := v.scanner(ctx, scan, int(size.Bytes/max(1, size.Rows)), run.Background)
	go func() {
		defer close(scan.found)
		scan.err = scan.rows.Scan(ctx, scanner)
	}()
	return nil
}

// scanner returns one for a table whose rows have about this size. In the background it works only a quarter of the time.
func (v *Verifier) scanner(ctx context.Context, scan *tableScan, rowBytes int, background bool) checksum.Scanner {
	scanner := checksum.Throttled(ctx, v.Throttle, rowBytes)
	throttled := scanner.Compared
	scanner.Compared = func(r checksum.Range) error {
		scan.compared.Add(int64(r.Rows))
		if err := throttled(r); err != nil || !background {
			return err
		}
		return clock.Sleep(ctx, 3*r.Took)
	}
	scanner.Differs = func(ids []checksum.ID, _ checksum.Marks) error {
		select {
		case scan.found <- ids:
			return nil
		case <-ctx.Done():
			return server.Explain(ctx.Err())
		}
	}
	return scanner
}

// collect takes the candidates that the scan has found, or its end.
func (v *Verifier) collect(ctx context.Context, run *verification) error {
	scan := run.scan
	select {
	case scan.candidates = <-scan.found:
		if scan.candidates != nil {
			return nil
		}
		if scan.err != nil {
			return scan.err
		}
	default:
		return nil
	}
	if settled, err := v.settle(ctx, scan); !settled || err != nil {
		return err
	}
	if over, err := v.confirmScan(ctx, run); !over || err != nil {
		return err
	}
	if scan.result.Differences > scan.result.Repaired && v.mayHandOver(run) {
		return v.handOver(ctx, run)
	}
	scan.cancel()
	r, t := scan.result, scan.table
	r.Rows = scan.compared.Load()
	run.finishTable(r)
	v.noteScanEnded(run, scan)
	if r.Differences > 0 {
		v.Log.Warn("a table differs from the source's", t.LogField(), zap.Int64("differences", r.Differences), zap.Int64("repaired", r.Repaired))
	}
	if r.Differences > r.Repaired || r.Uncompared != "" || run.ofDoubt != nil {
		return nil
	}
	noteRowsMatched(v.Tables, t)
	if d := t.Plan.Doubt; d == scan.doubt && (d.CoversRows() || d.Confirmed()) {
		v.Tables.Doubts.Clear(t)
	}
	return nil
}

// settle reports whether replay has passed the changes that were in flight during a scan. A wrong row counts as right if such
// a change overwrites or deletes it. So a table whose differences replay excuses must stay excused until then.
func (v *Verifier) settle(ctx context.Context, scan *tableScan) (bool, error) {
	plan := scan.table.Plan
	if plan.Doubt == nil && !plan.Dirty && plan.Contents == tablestate.Exact || v.Tables.SnapshotOnly || v.Reader.Ended() {
		return true, nil
	}
	if scan.mark == nil {
		head, err := v.Source.Head(ctx)
		if err != nil {
			return false, err
		}
		scan.mark = &head
	}
	return v.Transaction.Checkpoint.HasPassed(*scan.mark), nil
}

// noteScanEnded counts a scan's repair, and the drift that it has found.
func (v *Verifier) noteScanEnded(run *verification, scan *tableScan) {
	t := scan.table
	_, handedOver := run.handedOver[t]
	if scan.result.Repaired > 0 && !handedOver {
		v.Rechecker.count(t, tablestate.Repairs{Count: 1})
	}
	switch {
	case run.Background && (scan.result.Differences > 0 || handedOver) && t.Plan.Doubt == nil:
		v.Drift.noteFound(t, scan.repairs)
	case run.Repair && run.ofDoubt == nil && t.Plan.Drift.Count > 0:
		t.Do(tablestate.DriftAcknowledged)
		v.Tables.SaveSoon(t)
	}
}

// confirmScan reports whether a scan that has read its whole table is over. It fails if the scan has missed a difference.
func (v *Verifier) confirmScan(ctx context.Context, run *verification) (over bool, err error) {
	scan := run.scan
	if r := scan.result; r.Differences > r.Repaired || r.Uncompared != "" || !needsTotal(v.Tables, scan.table, run.ofDoubt) {
		return true, nil
	}
	if v.tooFarBehind() {
		return false, nil
	}
	switch found, err := v.Rechecker.confirm(ctx, scan); {
	case err != nil:
		return false, err
	case found == refuted:
		return false, fault.New(fault.NotCompared, "its checksum differs from the source's, but concurrent writes kept the rows that differ from being found", "")
	case found == notDecided && scan.rounds < maxRounds:
		return false, nil
	case found == notDecided:
		scan.result.Uncompared = tooBusy
	}
	return true, nil
}

// noteRowsMatched stops excusing a table's differences, once every row has matched the source's.
func noteRowsMatched(tables *tableset.Set, t *tableset.Table) {
	before := t.Plan
	t.Do(tablestate.RowsMatched)
	if t.Plan.Dirty != before.Dirty || t.Plan.Contents != before.Contents {
		t.Binding = nil
		tables.SaveSoon(t)
	}
}

// recheckBatch takes the first candidates through one round, and repairs the wrong ones if that was asked for.
func (v *Verifier) recheckBatch(ctx context.Context, run *verification) error {
	scan := run.scan
	t, byKey, count := scan.table, scan.rows.ByKey(), candidatesAtOnce
	if !byKey { // A round costs table scans, however many candidates there are.
		count *= 25
	}
	ids := scan.candidates[:min(count, len(scan.candidates))]
	found, err := v.Rechecker.recheck(ctx, scan, ids, nil)
	if found == nil || err != nil {
		return err
	}
	keepsOtherRows := t.HasForeignRows() || t.Plan.Mapping.Mode.Upserts()
	wrong := slices.DeleteFunc(found.wrong, func(id checksum.ID) bool {
		return keepsOtherRows && found.source[id] == "" || run.ofDoubt.excuses(found.kind(id, byKey))
	})
	for _, id := range wrong {
		run.addDifference(id, found.kind(id, byKey))
	}
	scan.rounds++
	if len(found.undecided) > 0 && scan.rounds == maxRounds {
		scan.result.Uncompared = tooBusy
		found.undecided = nil
	}
	if len(found.undecided) < len(ids) {
		scan.rounds = 0
	}
	scan.candidates = slices.Concat(found.undecided, scan.candidates[len(ids):])
	if !scan.repairs {
		return nil
	}
	return v.Rechecker.repair(ctx, scan, v.rewritable(run, wrong, found))
}

// restartTable starts a table's scan over after an error, because any error may come from DDL that replay has yet to reach. If
// the leader's own connection has failed, the rollback fails too, and that ends the session.
func (v *Verifier) restartTable(ctx context.Context, run *verification, failure error) error {
	f := fault.From(failure)
	if f.Code == fault.Paused || f.Code == fault.LeaseLost || ctx.Err() != nil {
		return failure
	}
	// A row that the target refuses because of another wrong row would be refused again.
	if scan := run.scan; f.Code == fault.TargetDrift && scan != nil && scan.result.Differences > 0 && v.mayHandOver(run) {
		if err := v.Transaction.Rollback(ctx); err != nil {
			return err
		}
		return v.handOver(ctx, run)
	}
	result := target.Result{Table: run.queue[0].Source.String()}
	if run.scan != nil {
		result = run.scan.result
	}
	run.stop()
	run.failures++
	if run.failures > maxScanFailures {
		result.Uncompared = f.Message
		run.finishTable(result)
	}
	run.notBefore = time.Now().Add(time.Duration(run.failures) * 100 * time.Millisecond)
	return v.Transaction.Rollback(ctx)
}
