package snapshot

import "slices"

// A read view is opened between two binlog positions, and each transaction near them may be in the view or not. Locate
// finds out which are, from the rows that the view shows.
//
// A cut is a number of those transactions: cut 2 says that the view holds the first two and no other. A logged change
// tells what its row was at some cuts. The before image holds back to the previous change of that row, and the after
// image holds up to the next one. A cascade that may reach the table counts as a change of all its rows. If the view
// shows something else, those cuts are ruled out. So the true cut is never ruled out.
//
// A table without a key has no row to look up, only a number of equal rows, and the binlog does not say what that
// number was. A second, later view supplies it. That is the reference view.

// Uncertain is a transaction that a view may hold or not.
type Uncertain struct {
	Steps []Step
	// Opaque is set if the transaction's changes are not known.
	Opaque bool
	// InReference is set if the reference view is sure to hold it.
	InReference bool
}

// RowID names a row by its key or, in a table without one, all rows with the same values.
type RowID struct {
	Table  int
	Digest Digest
}

// Step is one change of one row.
type Step struct {
	Row RowID
	// Before and After are the contents of a row with a key. The zero Digest says that there is no such row.
	Before, After Digest
	// Copies is 1 for a row without a key that is inserted, and -1 for one that is deleted.
	Copies int
	// Blind is set for an update whose before and after images have the same digest.
	Blind bool
	// Reaches lists the tables in which the change may have set off a cascade that is not logged.
	Reaches []int

	// lookup has the literals that find the row on the source, if it is to be probed.
	lookup []string
}

// Evidence is what the views show of the rows that were probed.
type Evidence struct {
	// Contents is for rows with a key.
	Contents map[RowID]Digest
	// Copies and ReferenceCopies count rows without one.
	Copies, ReferenceCopies map[RowID]int
}

// Locate returns how many of the transactions the view holds, and whether the evidence proves that. Only the first
// candidates of them can be in the view; the others lie between it and the reference view. Ordered says that
// transactions become visible in the order in which they are given.
func Locate(transactions []Uncertain, candidates int, ordered bool, seen Evidence) (cut int, proven bool) {
	l := locator{transactions: transactions, candidates: candidates, seen: seen, ruledOut: make([]bool, candidates+1), counted: map[RowID]bool{}}
	l.checkBeforeImages()
	l.checkAfterImages()
	l.checkCounts()
	first, last := slices.Index(l.ruledOut, false), candidates
	if first < 0 {
		return 0, false
	}
	for l.ruledOut[last] {
		last--
	}
	// Several cuts can be left, as when a row was inserted and deleted again. Any of them will do if every row that
	// changed between them was compared, since the tables are then the same at each. If commits can become visible out
	// of order, the view need not be at any cut. Then the rows of all candidates must have been compared.
	between := transactions[first:last]
	if !ordered && candidates > 1 {
		between = transactions[:candidates]
	}
	return first, !slices.ContainsFunc(between, l.hidesChanges)
}

type locator struct {
	transactions []Uncertain
	candidates   int
	seen         Evidence
	ruledOut     []bool
	// counted holds the rows without a key whose count was checked at every cut.
	counted map[RowID]bool
}

func (l *locator) ruleOut(first, last int) {
	for cut := first; cut <= last; cut++ {
		l.ruledOut[cut] = true
	}
}

func (l *locator) contradicts(s Step, image Digest) bool {
	content, probed := l.seen.Contents[s.Row]
	return probed && content != image
}

// checkBeforeImages goes forward. Its maps hold the first cut that includes the latest change of a row or table.
func (l *locator) checkBeforeImages() {
	rows, tables, everything := map[RowID]int{}, map[int]int{}, 0
	for n, t := range l.transactions[:l.candidates] {
		if t.Opaque {
			everything = n + 1
		}
		for _, s := range t.Steps {
			if l.contradicts(s, s.Before) {
				l.ruleOut(max(rows[s.Row], tables[s.Row.Table], everything), n)
			}
			rows[s.Row] = n + 1
			for _, table := range s.Reaches {
				tables[table] = n + 1
			}
		}
	}
}

// checkAfterImages goes backward. Its maps hold how many of the last cuts include the next change of a row or table.
func (l *locator) checkAfterImages() {
	rows, tables, everything := map[RowID]int{}, map[int]int{}, 0
	for n, t := range slices.Backward(l.transactions[:l.candidates]) {
		if t.Opaque {
			everything = l.candidates - n
		}
		for _, s := range slices.Backward(t.Steps) {
			if l.contradicts(s, s.After) {
				l.ruleOut(n+1, l.candidates-max(rows[s.Row], tables[s.Row.Table], everything))
			}
			rows[s.Row] = l.candidates - n
			for _, table := range s.Reaches {
				tables[table] = l.candidates - n
			}
		}
	}
}

// checkCounts works back from the reference view's count of each row to its count at each cut.
func (l *locator) checkCounts() {
	added, unsure := map[RowID]map[int]int{}, map[RowID]bool{}
	tables, everything := map[int]int{}, 0
	for n, t := range l.transactions {
		if t.Opaque {
			everything = n + 1
		}
		for _, s := range t.Steps {
			for _, table := range s.Reaches {
				tables[table] = n + 1
			}
			if _, probed := l.seen.ReferenceCopies[s.Row]; !probed {
				continue
			}
			if added[s.Row] == nil {
				added[s.Row] = map[int]int{}
			}
			added[s.Row][min(n, l.candidates)] += s.Copies
			unsure[s.Row] = unsure[s.Row] || !t.InReference
		}
	}
	for row, count := range l.seen.ReferenceCopies {
		if unsure[row] {
			continue
		}
		earliest := max(tables[row.Table], everything)
		for cut := l.candidates; cut >= earliest; cut-- {
			if count -= added[row][cut]; count != l.seen.Copies[row] {
				l.ruledOut[cut] = true
			}
		}
		l.counted[row] = earliest == 0
	}
}

// hidesChanges reports whether a transaction may have changed something that was not compared.
func (l *locator) hidesChanges(t Uncertain) bool {
	return t.Opaque || slices.ContainsFunc(t.Steps, func(s Step) bool {
		_, probed := l.seen.Contents[s.Row]
		return s.Blind || len(s.Reaches) > 0 || !probed && !l.counted[s.Row]
	})
}

// Countable reports whether counting rows in the reference view can tell anything about the candidates. Only then is
// that scan worth its cost.
func Countable(transactions []Uncertain, candidates int) bool {
	unsure := map[RowID]bool{}
	for _, t := range transactions {
		for _, s := range t.Steps {
			unsure[s.Row] = unsure[s.Row] || !t.InReference
		}
	}
	return slices.ContainsFunc(transactions[:candidates], func(t Uncertain) bool {
		return slices.ContainsFunc(t.Steps, func(s Step) bool { return s.Copies != 0 && !unsure[s.Row] })
	})
}
