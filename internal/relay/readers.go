package relay

import (
	"time"

	"github.com/replicatord/replicatord/internal/relay/store"
)

// Risk says how close a reader is to losing its position, the least first.
type Risk uint8

// The risks.
const (
	Safe Risk = iota
	// Threatened means that three quarters of the time or of the space that its position has are used up.
	Threatened
	Purged
)

// Reader is one that the relay remembers.
type Reader struct {
	store.Standing
	// BytesLeft is how much more the relay can take before it must purge the reader's position, or pause for lack of disk.
	BytesLeft uint64
	Risk      Risk
}

// Readers lists them by name.
func (r *Relay) Readers(now time.Time) (readers []Reader) {
	room, _ := r.Store.Room() // A disk that cannot tell has no room that we could count on.
	for _, standing := range r.Store.Readers(now) {
		reader := Reader{Standing: standing, BytesLeft: room + standing.Before}
		switch {
		case standing.Purged:
			reader.Risk, reader.BytesLeft = Purged, 0
		case standing.TimeLeft < r.Store.Limits.Retention/4 || reader.BytesLeft < standing.Behind/3:
			reader.Risk = Threatened
		}
		readers = append(readers, reader)
	}
	return readers
}
