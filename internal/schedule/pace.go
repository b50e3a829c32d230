package schedule

import (
	"slices"
	"time"
)

// Pace says how much other work competes with replay.
type Pace uint8

// The paces.
const (
	// Idle means that only a request can bring other work.
	Idle Pace = iota
	// Waiting means that other work may become due at any moment.
	Waiting
	// Busy means that bulk work is due. Replay then takes turns with it.
	Busy
)

// Patience is how long replay may wait for a batch at this pace.
func (p Pace) Patience() time.Duration {
	return [...]time.Duration{Idle: RequestPoll, Waiting: 20 * time.Millisecond, Busy: 2 * time.Millisecond}[p]
}

// PaceOf returns the pace for the next step of replay. Its arguments are those of Next.
func PaceOf(tables []Table, facts Facts, now time.Time) Pace {
	p := pass{tables: tables, Facts: facts, now: now}
	switch {
	case facts.OnRelayAlone:
		return Idle
	case facts.ChunkRound > RoundRuns:
		return Busy
	case facts.ChunkRound == RoundRuns && !facts.Verifying && !slices.ContainsFunc(tables, func(t Table) bool { return t.Repairing() }):
		return Waiting
	case !facts.Throttled && (facts.Verifying || p.viewIsOpen() || len(p.readable()) > 0):
		return Busy
	case slices.ContainsFunc(tables, func(t Table) bool { return !t.Stopped() }),
		facts.NewTablesMark != nil, facts.VerificationWaits, facts.AuditPending, facts.InDoubt, facts.Objects != ObjectsRest:
		return Waiting
	}
	return Idle
}
