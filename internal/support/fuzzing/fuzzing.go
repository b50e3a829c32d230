// Package fuzzing holds what every fuzz target demands of a decoder.
package fuzzing

import (
	"runtime/metrics"
	"testing"
	"time"
)

// Bounded returns a function that fails the test if more memory was allocated
// since than an input of this size accounts for. A decoder that hangs panics.
func Bounded(t *testing.T, size int) (check func()) {
	// The factor allows for deflate, which packs up to 1,032 bytes into one.
	const fixed, factor = 8 << 20, 8 << 10
	before := allocated()
	watchdog := time.AfterFunc(time.Minute, func() { panic("the decoder hangs") })
	return func() {
		watchdog.Stop()
		if used := allocated() - before; used > fixed+factor*uint64(size) {
			t.Errorf("%d bytes of input allocated %d", size, used)
		}
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
