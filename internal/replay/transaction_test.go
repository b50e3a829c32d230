package replay

import (
	"context"
	"errors"
	"testing"

	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/monitoring/metrics"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/target"
)

// committingTarget answers each commit with err.
type committingTarget struct {
	Target
	err error
}

func (c *committingTarget) Commit(context.Context, target.Update, *target.Intent, *target.SchemaCheck) error {
	return c.err
}

// Progress resets the pause between retries. If DDL that keeps failing counted as progress, it would be retried at full speed.
func TestSchemaChangeIsProgressOnlyOnceItCommits(t *testing.T) {
	server := &committingTarget{}
	tx := &Transaction{Target: server, Tables: &tableset.Set{Rules: &filter.Rules{}}, Checkpoint: &Checkpoint{}, Meter: metrics.New("test", "test")}
	intent := &target.Intent{}
	point, err := tx.Stamp(t.Context(), &intent.Done, nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := point.StoreIntent(t.Context(), intent); err != nil || tx.Progressed() {
		t.Fatalf("after the intent was stored: error %v, progress %t", err, tx.Progressed())
	}
	server.err = errors.New("the connection was lost")
	if err := point.Commit(t.Context(), intent.Done); err == nil || tx.Progressed() {
		t.Fatalf("after a failed commit: error %v, progress %t", err, tx.Progressed())
	}
	server.err = nil
	if err := point.Commit(t.Context(), intent.Done); err != nil || !tx.Progressed() {
		t.Fatalf("after the commit: error %v, progress %t", err, tx.Progressed())
	}
}
