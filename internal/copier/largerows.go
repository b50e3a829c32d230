package copier

import (
	"errors"
	"runtime"
	"sync"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/snapshot"
)

// largeRowBytes is the size above which rows are copied one at a time. A worker cannot know a row's size before it reads it, and
// a chunk holds at least one. So without that, every worker could hold one of the largest rows at once.
func (c *Copier) largeRowBytes() int {
	return max(1<<20, 4*c.Config.ChunkBytes, c.Config.BatchBytes/c.Config.CopyWorkers)
}

// readRange reads a chunk. If that meets a large row, it takes the lock on large rows and reads the range again.
func (c *Copier) readRange(w *worker, read *tableRead, span snapshot.Range) error {
	if !read.lastWasLarge {
		limited := span
		limited.RowBytes = c.largeRowBytes()
		if err := w.reader.Read(limited, &w.chunk); !errors.Is(err, server.ErrLargeRow) {
			return err
		}
	}
	w.lockLargeRows(&c.largeRows)
	err := w.reader.Read(span, &w.chunk)
	read.lastWasLarge = w.chunk.Size() > c.largeRowBytes()
	return err
}

// lockLargeRows waits until no other worker may hold a large row.
func (w *worker) lockLargeRows(lock *sync.Mutex) {
	if w.largeRows == nil {
		lock.Lock()
		w.largeRows = lock
	}
}

// unlockLargeRows frees a large row, and lets the next worker read one.
func (w *worker) unlockLargeRows() {
	if w.largeRows == nil {
		return
	}
	w.chunk.Reset()
	w.projected.Reset()
	runtime.GC() // Otherwise the next row is allocated before this one is collected.
	w.largeRows.Unlock()
	w.largeRows = nil
}
