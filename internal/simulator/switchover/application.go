package switchover

import (
	"slices"
	"time"
)

const (
	applicationPause = 300 * time.Millisecond
	// A transaction that stays open outlasts the proof of a user's fence.
	transactionTime = 700 * time.Millisecond
)

// transaction is one that has taken its AUTO_INCREMENT value.
type transaction struct {
	write int
	id    uint64
}

// write is one that has been acknowledged.
type write struct {
	transaction
	on *server
	// pastFence is set if the write need not arrive, provided that it is reported.
	pastFence bool
}

// tick is the application's and the events' own pace.
func (w *world) tick() {
	w.tryWrites()
	for _, s := range w.servers {
		if s.event && !s.down {
			w.require(s == w.primary, "no event acts on a receiver", "on %s", s.name)
			w.commit(s, w.begin(s), false)
		}
		if s.open() && len(s.writers) == 0 {
			t := w.begin(s)
			s.writers = append(s.writers, t)
			w.after(transactionTime, func() {
				if slices.Contains(s.writers, t) && !s.readOnly {
					w.commit(s, t, s != w.primary && w.everLost[s])
				}
				s.writers = slices.DeleteFunc(s.writers, func(each *transaction) bool { return each == t })
			})
		}
	}
	w.after(applicationPause, w.tick)
}

// tryWrites writes to each server that lets it. It also rolls a transaction back, which moves only the counter.
func (w *world) tryWrites() {
	for _, s := range w.servers {
		if s.open() {
			w.commit(s, w.begin(s), s.fenceLost)
			w.begin(s)
		}
	}
}

func (w *world) begin(s *server) *transaction {
	w.begun++
	t := &transaction{write: w.begun, id: s.counter}
	s.counter++
	if s == w.primary && s.admits() && !s.fenceLost {
		w.require(t.id > w.lastID, "no AUTO_INCREMENT value is used twice", "%s gives out %d after %d", s.name, t.id, w.lastID)
		w.lastID = t.id
	}
	return t
}

func (w *world) commit(s *server, t *transaction, pastFence bool) {
	e := entry{rows: []row{{write: t.write}}, id: t.id}
	if s.trigger {
		e.rows = append(e.rows, row{write: t.write, effect: true})
	}
	s.log(e)
	w.writes = append(w.writes, write{transaction: *t, on: s, pastFence: pastFence})
}

// writeAsRoot writes to the old primary of the switch that is under way, or else of the last.
func (w *world) writeAsRoot() {
	s := w.primary
	if s.record.Last != nil && s.record.Pending == nil || s.record.HasCommitted() {
		s = s.other
	}
	if !s.down {
		w.commit(s, w.begin(s), s != w.primary || s.proven)
	}
}
