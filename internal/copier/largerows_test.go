package copier

import (
	"bytes"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/snapshot"
)

// oneRow reads a table that has one row.
type oneRow struct{ row change.Row }

func (r oneRow) Close() {}

func (r oneRow) Read(span snapshot.Range, chunk *change.Chunk) error {
	chunk.Reset()
	if span.RowBytes > 0 && len(r.row) > span.RowBytes {
		return server.ErrLargeRow
	}
	chunk.Rows = append(chunk.Rows, chunk.Arena.Keep(append(chunk.Arena.Tail(), r.row...)))
	return nil
}

func TestOneWorkerAtATimeHoldsALargeRow(t *testing.T) {
	c := &Copier{Config: &config.Config{ChunkBytes: 1 << 10, BatchBytes: 1 << 10, CopyWorkers: 4}}
	large := oneRow{bytes.Repeat([]byte("x"), 2*c.largeRowBytes())}
	var holders atomic.Int32
	var running sync.WaitGroup
	for range c.Config.CopyWorkers {
		running.Go(func() {
			w := &worker{reader: large}
			err := c.readRange(w, &tableRead{}, snapshot.Range{})
			together := holders.Add(1)
			small := &worker{reader: oneRow{change.Row("x")}}
			if err := c.readRange(small, &tableRead{}, snapshot.Range{}); err != nil || small.largeRows != nil {
				t.Errorf("a small row has waited for the lock, or failed with %v", err)
			}
			runtime.Gosched()
			if err != nil || len(w.chunk.Rows) != 1 || together > 1 || w.largeRows == nil {
				t.Errorf("read %d rows and %v, while %d workers held one", len(w.chunk.Rows), err, together)
			}
			holders.Add(-1)
			if w.unlockLargeRows(); len(w.chunk.Rows) > 0 {
				t.Error("the worker keeps its row")
			}
		})
	}
	running.Wait()
}
