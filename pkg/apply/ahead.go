package apply

import (
	"slices"
	"sync"

	"github.com/replicatord/replicatord/pkg/change"
)

const (
	// A batch with fewer changes is written before a second session could help.
	fewestAhead = 1000
	keysAhead   = 250
)

// Ahead tells which rows a Writer is about to change. A second session can read them, so that their pages come from
// disk while the Writer works. Any goroutine may use it.
type Ahead struct {
	// Begun gets a value when a large batch begins.
	Begun <-chan struct{}
	begun chan<- struct{}

	mu   sync.Mutex
	open bool
	runs []upcoming
	composer
}

type upcoming struct {
	target *Target
	rows   []change.Row
}

// Ahead returns the rows that the Writer is about to change.
func (w *Writer) Ahead() *Ahead { return w.ahead }

func newAhead(maxPacket int) *Ahead {
	begun := make(chan struct{}, 1)
	return &Ahead{Begun: begun, begun: begun, composer: composer{maxPacket: maxPacket}}
}

// Writing reports whether a large batch is being written.
func (a *Ahead) Writing() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.open
}

// Next returns a query that reads the next rows, or "" if there are none now. The query holds their keys, which are
// row content.
func (a *Ahead) Next() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.runs) == 0 {
		return ""
	}
	r := &a.runs[0]
	rows := r.rows[:min(len(r.rows), keysAhead)]
	a.sql = append(a.sql[:0], "SELECT COUNT(*) FROM "+r.target.name.SQL()+" WHERE "...)
	if r.rows = r.rows[len(rows)-len(a.appendKeys(r.target, rows)):]; len(r.rows) == 0 {
		a.runs = a.runs[1:]
	}
	return string(a.sql)
}

func (a *Ahead) begin() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open = true
	select {
	case a.begun <- struct{}{}:
	default:
	}
}

func (a *Ahead) announce(t *Target, n *netEffect) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.open && len(n.deletes)+len(n.updates)+len(n.upserts) > 0 {
		a.runs = append(a.runs, upcoming{t, slices.Concat(n.deletes, n.updates, n.upserts)})
	}
}

// end drops the rows, because their batch is about to be reused.
func (a *Ahead) end() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open, a.runs, a.cells = false, nil, nil
}
