package schedule

import (
	"testing"
	"time"
)

// mostUsed writes batches at the speed that each number of writers has, and returns the number that took most of them.
func mostUsed(w *Writers, limit int, speed func(writers int) float64) (most int) {
	used := map[int]int{}
	for range 20_000 {
		count := w.Count(limit)
		if used[count]++; used[count] > used[most] {
			most = count
		}
		w.NoteBatch(1<<20, time.Duration(float64(time.Second)/speed(count)), limit)
	}
	return most
}

func TestWritersFollowTheGain(t *testing.T) {
	cores := func(n int) func(int) float64 {
		return func(writers int) float64 { return float64(min(writers, n)) * (1 - 0.02*float64(writers)) }
	}
	var w Writers
	for _, c := range []struct{ cores, limit, want int }{{1, 8, 1}, {5, 8, 5}, {16, 8, 8}, {2, 8, 2}} {
		if got := mostUsed(&w, c.limit, cores(c.cores)); got != c.want {
			t.Errorf("once the target has %d cores, %d writers take most batches; want %d", c.cores, got, c.want)
		}
	}
	if got := mostUsed(&Writers{}, 1, cores(8)); got != 1 {
		t.Errorf("%d writers under a limit of 1", got)
	}
}

func TestSetbacksLeaveOneWriterForLongerAndLonger(t *testing.T) {
	var w Writers
	pause := func() (batches int) {
		for w.NoteSetback(); w.Count(8) == 1; batches++ {
			w.NoteBatch(1<<20, time.Millisecond, 8)
		}
		return batches
	}
	for _, want := range []int{1, 2, 4, 8, 16, 32, 64, 64} {
		if got := pause(); got != want {
			t.Fatalf("a pause of %d batches; want %d", got, want)
		}
	}
	for range 7 {
		w.NoteOverlap()
	}
	if got := pause(); got != 1 {
		t.Errorf("after batches have overlapped again, a pause of %d batches", got)
	}
}
