package schedule

import "time"

const (
	// A rate is measured over at least this much writing, and over two batches for each writer.
	measuringTime = 3 * time.Second
	// One more writer must gain this much, and one fewer may lose this much. The gap keeps noise from moving the number.
	leastGain, mostLoss = 1.07, 0.97
	// The pause after a setback, in batches, and the rest after a trial that has changed nothing, in measurements, double up to this.
	longestPause = 64
)

// Writers chooses how many batches are written at once, by what that gains. It begins with two. Now and then it tries one more
// or one fewer, and keeps the new number if that is worth it. The zero value is ready for use.
type Writers struct {
	// settled is the number that has measured best, less two. Trial is what is added to it while another is tried.
	settled, trial int
	// triesFewer is the direction of the next trial.
	triesFewer bool
	// settledRate is the last rate of the settled number, in bytes a second.
	settledRate float64
	measured    struct {
		bytes, batches int
		time           time.Duration
	}
	rest, pause backOff
}

// backOff is a wait that doubles each time.
type backOff struct{ left, last int }

func (b *backOff) begin() {
	b.last = min(max(1, 2*b.last), longestPause)
	b.left = b.last
}

// Count returns how many writers to use for the next batches, of at most limit.
func (w *Writers) Count(limit int) int {
	if w.pause.left > 0 {
		return 1
	}
	return min(2+w.settled+w.trial, limit)
}

// NoteSetback is for a batch that has gained nothing from beginning before its turn. One writer takes the next few.
func (w *Writers) NoteSetback() {
	if w.pause.left == 0 {
		w.pause.begin()
	}
}

// NoteOverlap is for a batch that has begun beside an earlier one, and has committed.
func (w *Writers) NoteOverlap() { w.pause.last /= 2 }

// NoteBatch is for each large batch that has committed. Took is the time for which replay has waited for it.
func (w *Writers) NoteBatch(bytes int, took time.Duration, limit int) {
	if w.pause.left > 0 {
		w.pause.left--
		return
	}
	m := &w.measured
	m.bytes, m.batches, m.time = m.bytes+bytes, m.batches+1, m.time+took
	if m.time < measuringTime || m.batches < 2*w.Count(limit) {
		return
	}
	rate := float64(m.bytes) / m.time.Seconds()
	m.bytes, m.batches, m.time = 0, 0, 0
	if w.trial != 0 {
		w.endTrial(rate)
		return
	}
	w.settledRate = rate
	if w.rest.left > 0 {
		w.rest.left--
		return
	}
	count := w.Count(limit)
	w.triesFewer = count == limit || w.triesFewer && count > 1
	w.trial = 1
	if w.triesFewer {
		w.trial = max(-1, 1-count)
	}
}

func (w *Writers) endTrial(rate float64) {
	if w.trial > 0 && rate >= leastGain*w.settledRate || w.trial < 0 && rate >= mostLoss*w.settledRate {
		w.settled, w.rest = w.settled+w.trial, backOff{}
	} else {
		w.triesFewer = !w.triesFewer
		w.rest.begin()
	}
	w.trial = 0
}
