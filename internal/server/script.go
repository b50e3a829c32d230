package server

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"math"

	"github.com/replicatord/replicatord/internal/fault"
)

// Script sends many statements in one round trip, or as few as fit them, on a session from ConnectScripted.
//
// Callers can rely on this:
//   - The server runs them in order, and stops at the first that it refuses.
//   - It does not stop for a reader's error. So a COMMIT never shares a script
//     with an answer that could forbid it.
//   - Run succeeds only if every reader was called, in order.
type Script struct {
	conn    *sql.Conn
	explain func(error) error
	// limit is the size at which it is sent in parts.
	limit int
	text  []byte
	steps []step
}

// step is the statements up to one that has a result, or a check between them.
type step struct {
	end   int // in text
	read  func(Result, error) error
	check func() error
}

// NewScript returns an empty script for statements that hold rows. The caller keeps it within max_allowed_packet.
func NewScript(conn *sql.Conn) *Script {
	return &Script{conn: conn, explain: ExplainData, limit: math.MaxInt}
}

// Script returns an empty script for statements that hold no rows.
func (c *Conn) Script() *Script {
	return &Script{conn: c.Conn, explain: Explain, limit: c.MaxPacket / 2}
}

// Size is the bytes that wait.
func (s *Script) Size() int { return len(s.text) }

// Exec adds statements without a result.
func (s *Script) Exec(statements ...string) {
	for _, statement := range statements {
		s.text = append(append(s.text, statement...), ';')
	}
}

// ExecBytes is Exec for one statement.
func (s *Script) ExecBytes(statement []byte) { s.text = append(append(s.text, statement...), ';') }

// Ask adds a statement with a result.
func (s *Script) Ask(query string, read func(Result) error) {
	s.Try(query, func(r Result, err error) error {
		if err != nil {
			return err
		}
		return read(r)
	})
}

// Try is Ask for a reader that also gets the failure of its query, or of a
// statement since the query before. If it returns nil then, the rest is sent again.
func (s *Script) Try(query string, read func(Result, error) error) {
	s.Exec(query)
	s.steps = append(s.steps, step{end: len(s.text), read: read})
}

// Then adds a check that follows the readers so far.
func (s *Script) Then(check func() error) { s.steps = append(s.steps, step{check: check}) }

// Reset drops what waits.
func (s *Script) Reset() {
	const keptText = 4 << 20
	if s.text, s.steps = s.text[:0], nil; cap(s.text) > keptText {
		s.text = nil
	}
}

var errNoResult = errors.New("the server left out a statement's result")

// Run sends what waits. It returns the first error, unless a later one is a passing
// fault, which may have ended the transaction. Readers must not add to the script.
func (s *Script) Run(ctx context.Context) (first error) {
	defer s.Reset()
	a := answers{ctx: ctx, conn: s.conn}
	defer a.close()
	sent := 0
	for i, step := range s.steps {
		if step.check != nil {
			first = cmp.Or(first, step.check())
			continue
		}
		if step.end > sent {
			if first != nil {
				return first
			}
			end := s.partEnd(sent, s.steps[i:])
			a.send(s.text[sent:end])
			sent = end
		}
		result, err := a.next()
		if err = s.explain(err); first == nil {
			first = step.read(result, err)
		} else if err != nil {
			return graver(first, err)
		}
		if err != nil {
			sent = step.end // the server has stopped
			a.send(nil)
		}
	}
	if sent < len(s.text) && first == nil {
		a.send(s.text[sent:])
	}
	if _, err := a.next(); !errors.Is(err, errNoResult) { // the statements after the last result
		return graver(first, s.explain(err))
	}
	return first
}

func graver(first, later error) error {
	if first == nil || later != nil && fault.From(later).Code.Transient() {
		return later
	}
	return first
}

// partEnd returns where the part ends that holds at least the first of these steps.
func (s *Script) partEnd(start int, steps []step) int {
	if len(s.text)-start <= s.limit {
		return len(s.text)
	}
	end := steps[0].end
	for _, next := range steps[1:] {
		if next.end-start > s.limit {
			break
		}
		end = max(end, next.end) // a check has none
	}
	return end
}

// answers are the result sets of one packet.
type answers struct {
	ctx    context.Context
	conn   *sql.Conn
	unsent []byte
	rows   *sql.Rows
}

func (a *answers) send(text []byte) {
	a.close()
	a.unsent = text
}

func (a *answers) next() (r Result, err error) {
	switch {
	case a.rows != nil:
		if !a.rows.NextResultSet() {
			return r, cmp.Or(a.rows.Err(), errNoResult)
		}
	case len(a.unsent) == 0:
		return r, errNoResult
	default:
		if a.rows, err = a.conn.QueryContext(a.ctx, string(a.unsent[:len(a.unsent)-1])); err != nil { //nolint:rowserrcheck // collect does
			return r, err
		}
	}
	if r, err = collect(a.rows); err == nil && len(r.names) == 0 {
		err = errNoResult
	}
	return r, err
}

func (a *answers) close() {
	if a.rows != nil {
		_ = a.rows.Close()
		a.rows = nil
	}
}
