package simulator

import (
	"math/rand/v2"
	"strconv"
)

// keys is how many different keys a scenario writes in each table. Few keys make changes meet.
const keys = 7

// generator makes a scenario's events.
type generator struct {
	*rand.Rand
	scenario *Scenario
	tables   []string
}

// Generate returns the scenario of a seed.
func Generate(seed uint64) *Scenario {
	g := generator{Rand: rand.New(rand.NewPCG(seed, 0)), tables: []string{"orders", "items", "extra"}} //nolint:gosec // it must be repeatable
	s := &Scenario{Seed: seed, Instances: 1 + g.IntN(2), Workers: 1 + g.IntN(3)}
	g.scenario = s
	for _, f := range features {
		if f == Relayed {
			continue
		}
		if f == Seeded && s.has(Withholding) { // A swap could leave a seeded table with a column of its own, which is not modelled.
			continue
		}
		if f == GTIDs && g.IntN(4) > 0 || g.IntN(3) == 0 {
			s.Features = append(s.Features, f)
			g.tables = append(g.tables, map[Feature][]string{Keyless: {"visits"}, Cascades: {"parents", "children"}, Withholding: {"users"}}[f]...)
		}
	}
	// A replica lacks what a crashed source did not log, so a scenario has crashes or failovers and not both.
	sourceFault := pickOne(g, "failover", "crash-source")
	// Each scenario stresses some things and leaves others out, since faults that come all the time hide each other.
	writes, statements, faults := 3+g.IntN(8), g.IntN(4), g.IntN(16)
	relayed := seed%3 == 0
	if relayed {
		s.Features = append(s.Features, Relayed)
	}
	for range 10 + g.IntN(80) {
		if relayed && g.IntN(6) == 0 {
			g.addRelayFault(sourceFault)
		}
		switch n := g.IntN(writes + statements + faults); {
		case n < writes:
			g.addWrite()
		case n < writes+statements:
			g.addStatement()
		default:
			g.addFault(sourceFault)
		}
	}
	return s
}

func pickOne[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) add(at operation, verb string, arguments ...string) {
	count := 1 + g.IntN(2)
	if at == opAny {
		count = pickOne(g, 0, 1, 2, 4, 8, 16) + g.IntN(2)
	}
	g.scenario.Events = append(g.scenario.Events, Event{Count: count, At: at, Verb: verb, Arguments: arguments})
}

func (g generator) table() string { return pickOne(g, g.tables...) }

func (g generator) row() []string {
	return []string{g.table(), strconv.Itoa(1 + g.IntN(keys)), pickOne(g, "update", "update", "delete", "delete", "move")}
}

// sourceMoment is a kind of call at which a change of the source is most likely to be missed.
func (g generator) sourceMoment() operation {
	return pickOne(g, opAny, opAny, opAny, opAny, opAny, opChunkRead, opChunkCommit, opView, opDefinition, opCommit)
}

func (g generator) addWrite() {
	switch g.IntN(12) {
	case 0:
		g.add(g.sourceMoment(), "xa-prepare", g.table())
	case 1:
		g.add(g.sourceMoment(), pickOne(g, "xa-commit", "xa-commit", "xa-rollback"))
	default:
		var rows []string
		for range 1 + g.IntN(3) {
			rows = append(rows, g.row()...)
		}
		g.add(g.sourceMoment(), pickOne(g, "write", "write", "write-slowly"), rows...)
	}
}

func (g generator) addStatement() {
	plain := pickOne(g, "orders", "items", "extra")
	choices := [][]string{
		{"add-column", g.table()}, {"drop-column", g.table()}, {"swap-columns", plain}, {"truncate", pickOne(g, plain, "visits", "children")},
		{"create"}, {"drop", "extra"}, {"swap-tables", "items", "extra"}, {"rename", "items", "extra"}, {"rename", "extra", "items"}, {"alter-online", plain},
		{"refresh", g.table()}, {"refresh-in-place", g.table()},
	}
	if g.scenario.has(Withholding) {
		choices = append(choices, []string{"rename-secret"}, []string{"alter-online", "users"},
			[]string{"swap-tables", "items", pickOne(g, "users", "vault", "archive_2020")}, []string{"back-up", pickOne(g, "users", "vault"), "extra"})
	}
	choice := pickOne(g, choices...)
	g.add(g.sourceMoment(), choice[0], choice[1:]...)
}

// addRelayFault adds one of those that decide where a pipeline with relays reads.
func (g generator) addRelayFault(sourceFault string) {
	relay, outage := strconv.Itoa(g.IntN(relayCount)), strconv.Itoa(pickOne(g, 300, 2500, 8000))
	choices := [][]string{
		{"stop-relay", relay, outage}, {"cut-relay", relay, outage}, {"cut-relay", relay, outage}, {"purge-relay", relay, strconv.Itoa(pickOne(g, 0, 8))},
		{"cut-source", outage}, {"hide-source", outage}, {"purge", strconv.Itoa(pickOne(g, 0, 2))}, {"purge", "0"},
		{"failover", "0"},
	}
	if sourceFault != "failover" {
		choices[len(choices)-1] = append([]string{"crash-source"}, g.row()...)
	}
	choice := pickOne(g, choices...)
	g.add(pickOne(g, opAny, opAny, opBatch, opCommit), choice[0], choice[1:]...)
}

func (g generator) addFault(sourceFault string) {
	at := pickOne(g, opAny, opAny, opAny, opCommit, opCommit, opCommit, opDDL, opDDL, opChunkCommit, opApply, opLead)
	switch n := g.IntN(40); {
	case n == 0 && sourceFault == "failover":
		g.add(at, "failover", strconv.Itoa(pickOne(g, 0, 0, 1, 3)))
	case n == 0:
		g.add(at, "crash-source", g.row()...)
	case n == 1:
		g.add(at, "purge", strconv.Itoa(pickOne(g, 0, 2, 8)))
	case n == 2:
		g.add(at, "restore", strconv.Itoa(1+g.IntN(12)), pickOne(g, "restarted", "running"))
	case n == 3:
		g.add(at, "restart-target")
	case n < 7:
		g.add(at, "freeze", strconv.Itoa(pickOne(g, 700, 2500, 4000)))
	case n < 9:
		g.add(at, "depose")
	case n == 9:
		g.add(at, "reload")
	case n == 10:
		g.add(at, pickOne(g, "pause", "refresh-all", "refresh-all-in-place"))
	case n < 15 && g.scenario.has(Drifting):
		g.add(at, "meddle", g.row()[:2]...)
	default:
		g.add(at, pickOne(g, "lose-reply", "lose-reply", "lose-request", "crash-after", "crash-before"))
	}
}
