package snapshot

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// The tables of the model.
const parents, children, keyless = 0, 1, 2

func id(table, n int) RowID { return RowID{table, Digest{byte(n + 1)}} }

// model is a tiny source. A child's content names its parent, whose deletion takes it along unlogged.
type model struct {
	contents map[RowID]Digest
	copies   map[RowID]int
}

func (m model) clone() model { return model{maps.Clone(m.contents), maps.Clone(m.copies)} }

func (m model) equal(other model) bool {
	return maps.Equal(m.contents, other.contents) && maps.Equal(m.copies, other.copies)
}

func (m model) apply(s Step) {
	if s.Copies != 0 {
		if m.copies[s.Row] += s.Copies; m.copies[s.Row] == 0 {
			delete(m.copies, s.Row)
		}
		return
	}
	if m.contents[s.Row] = s.After; s.After == (Digest{}) {
		delete(m.contents, s.Row)
	}
	if len(s.Reaches) > 0 {
		maps.DeleteFunc(m.contents, func(row RowID, content Digest) bool { return row.Table == children && content == s.Row.Digest })
	}
}

// transaction uses few values, so that rows often return to an earlier state.
func (m model) transaction(r *rand.Rand) (t Uncertain) {
	for range 1 + r.IntN(2) {
		s := Step{Row: id(r.IntN(3), r.IntN(3))}
		s.Before = m.contents[s.Row]
		switch after := (Digest{byte(1 + r.IntN(3))}); {
		case s.Row.Table == keyless && m.copies[s.Row] > 0 && r.IntN(2) == 0:
			s.Copies = -1
		case s.Row.Table == keyless:
			s.Copies = 1
		case after != s.Before:
			s.After = after
		case s.Row.Table == parents:
			s.Reaches = []int{children}
		}
		m.apply(s)
		t.Steps = append(t.Steps, s)
	}
	return t
}

// observe probes most of the rows that the transactions change.
func observe(r *rand.Rand, transactions []Uncertain, view, reference model) Evidence {
	seen := Evidence{map[RowID]Digest{}, map[RowID]int{}, map[RowID]int{}}
	for _, t := range transactions {
		for _, s := range t.Steps {
			switch {
			case r.IntN(10) == 0:
			case s.Copies == 0:
				seen.Contents[s.Row] = view.contents[s.Row]
			default:
				seen.Copies[s.Row], seen.ReferenceCopies[s.Row] = view.copies[s.Row], reference.copies[s.Row]
			}
		}
	}
	return seen
}

func TestAProvenCutHasTheRowsOfTheView(t *testing.T) {
	const histories = 30_000
	provenCount := 0
	for seed := range uint64(histories) {
		r := rand.New(rand.NewPCG(seed, 0))
		source := model{map[RowID]Digest{}, map[RowID]int{}}
		for range 10 {
			source.transaction(r)
		}
		candidates, states := 1+r.IntN(5), []model{source.clone()}
		transactions := make([]Uncertain, candidates+r.IntN(3))
		for i := range transactions {
			transactions[i] = source.transaction(r)
			states = append(states, source.clone())
		}
		held, ordered := r.IntN(candidates+1), seed%4 != 0
		view, inReference := states[held], max(held, len(transactions)-r.IntN(2))
		if !ordered && held+1 < candidates && independent(transactions[held], transactions[held+1]) {
			view = view.clone() // a transaction has overtaken the one before it
			for _, s := range transactions[held+1].Steps {
				view.apply(s)
			}
			inReference = len(transactions)
		}
		for i := range transactions {
			transactions[i].InReference = i < inReference-int(seed%2)
			if r.IntN(20) == 0 {
				transactions[i].Steps, transactions[i].Opaque = nil, true
			}
		}
		cut, proven := Locate(transactions, candidates, ordered, observe(r, transactions[:candidates], view, states[inReference]))
		if !proven {
			continue
		}
		if provenCount++; !states[cut].equal(view) {
			t.Fatalf("seed %d: cut %d counts as proven, but the view holds %d transactions and other rows", seed, cut, held)
		}
	}
	if provenCount < histories/2 {
		t.Errorf("only %d of %d views were located", provenCount, histories)
	}
}

// independent reports whether two transactions could hold their locks at the same time.
func independent(a, b Uncertain) bool {
	return !slices.ContainsFunc(a.Steps, func(x Step) bool {
		return slices.ContainsFunc(b.Steps, func(y Step) bool {
			return x.Row == y.Row || len(x.Reaches) > 0 && y.Row.Table == children || len(y.Reaches) > 0 && x.Row.Table == children
		})
	})
}

func TestLocate(t *testing.T) {
	row, copied, content := id(parents, 0), id(keyless, 0), Digest{7}
	one := func(s Step) Uncertain { return Uncertain{Steps: []Step{s}, InReference: true} }
	insert, remove := one(Step{Row: row, After: content}), one(Step{Row: row, Before: content})
	cascade, addCopy := one(Step{Row: row, Before: content, Reaches: []int{children}}), one(Step{Row: copied, Copies: 1})
	present, absent := Evidence{Contents: map[RowID]Digest{row: content}}, Evidence{Contents: map[RowID]Digest{row: {}}}
	for name, c := range map[string]struct {
		transactions []Uncertain
		seen         Evidence
		cut          int
		proven       bool
	}{
		"a cascade that the view holds":       {[]Uncertain{cascade}, absent, 1, true},
		"a cascade that the view lacks":       {[]Uncertain{cascade}, present, 0, true},
		"a row that came and went":            {[]Uncertain{insert, remove}, absent, 0, true},
		"a parent that came back after one":   {[]Uncertain{cascade, insert}, present, 0, false},
		"a row that the binlog never had":     {[]Uncertain{insert}, Evidence{Contents: map[RowID]Digest{row: {9}}}, 0, false},
		"equal rows without a reference view": {[]Uncertain{addCopy, addCopy}, Evidence{}, 0, false},
		"equal rows with one": {
			[]Uncertain{addCopy, addCopy, addCopy},
			Evidence{Copies: map[RowID]int{copied: 41}, ReferenceCopies: map[RowID]int{copied: 43}},
			1, true,
		},
	} {
		if cut, proven := Locate(c.transactions, len(c.transactions), true, c.seen); proven != c.proven || proven && cut != c.cut {
			t.Errorf("%s: got cut %d and proven %t, want %d and %t", name, cut, proven, c.cut, c.proven)
		}
	}
}
