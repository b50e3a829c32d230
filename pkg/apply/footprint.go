package apply

import (
	"hash/maphash"
	"slices"

	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// MayWriteEarly reports whether a change of the table depends on no earlier changes but those that Split finds.
func (t *Target) MayWriteEarly() bool {
	return t.exactByKey() && t.Group == 0 && len(t.Children) == 0
}

// Footprint is what a batch changes in each target table.
type Footprint map[schema.Name]*tableFootprint

type tableFootprint struct {
	// keys holds hashes. Two keys with one hash only make a change wait that need not.
	keys map[uint64]struct{}
	// freesValues is set if a change leaves a unique value free for another row.
	freesValues bool
}

var keySeed = maphash.MakeSeed()

// Split divides the changes of a batch, whose targets must all be ones that MayWriteEarly. Those in early have the same effect
// whether they are written before, among or after the changes of some earlier batches and those in later. Both keep their order.
//
// A change waits if an earlier batch has its key, or if it changes its key, and so does every change of such a key. That is
// enough where rows meet only in a key whose bytes tell whether it is equal. Under a collation or in a second unique index, a row
// may also take a value that another has given up. So there, once any value is given up, only updates that keep theirs go early.
func Split(changes []change.Change, targets map[*schema.Table]*Target, earlier []Footprint) (early, later []change.Change, own Footprint) {
	own = Footprint{}
	tables := map[*schema.Table]*splitTable{}
	for definition, t := range targets {
		own[t.name] = &tableFootprint{keys: map[uint64]struct{}{}}
		tables[definition] = newSplitTable(t, own[t.name], earlier)
	}
	effects := make([]keyEffect, len(changes))
	var reader effectReader
	for i := range changes {
		table := tables[changes[i].Table]
		effects[i] = reader.read(table, &changes[i])
		table.note(effects[i])
	}
	for i := range changes {
		tables[changes[i].Table].holdBackIfDependent(effects[i])
	}
	early = make([]change.Change, 0, len(changes))
	for i := range changes {
		if _, waits := tables[changes[i].Table].waiting[effects[i].before]; waits {
			later = append(later, changes[i])
		} else {
			early = append(early, changes[i])
		}
	}
	return early, later, own
}

// splitTable is Split's work on one table.
type splitTable struct {
	*Target
	own     *tableFootprint
	earlier []*tableFootprint
	// meetsByValue is set if two rows can be in each other's way although the bytes of their keys differ.
	meetsByValue bool
	// hidesValues is set if row images need not show a change of a unique value.
	hidesValues bool
	waiting     map[uint64]struct{}
}

func newSplitTable(t *Target, own *tableFootprint, earlier []Footprint) *splitTable {
	s := &splitTable{Target: t, own: own, waiting: map[uint64]struct{}{}}
	for _, footprint := range earlier {
		if footprint[t.name] != nil {
			s.earlier = append(s.earlier, footprint[t.name])
		}
	}
	computed := func(p schema.Part) bool {
		return p.Column < 0 || t.source.Columns[p.Column].Generation != schema.Written
	}
	s.hidesValues = slices.ContainsFunc(t.source.Indexes, func(i schema.Index) bool { return i.Unique && slices.ContainsFunc(i.Parts, computed) })
	s.meetsByValue = s.hidesValues || len(t.unique) > 0 || slices.ContainsFunc(t.source.Key.Parts, func(p schema.Part) bool {
		kind := t.source.Columns[p.Column].Kind
		return p.Prefix > 0 || kind == schema.Text || kind == schema.Float || kind == schema.Double
	})
	return s
}

// keyEffect is what a change does to its table's unique values.
type keyEffect struct {
	// before and after are the hashes of its key. An insert or a delete has its one key in both.
	before, after uint64
	takes, frees  bool
}

func (s *splitTable) note(e keyEffect) {
	s.own.keys[e.before] = struct{}{}
	if e.after != e.before {
		s.own.keys[e.after] = struct{}{}
	}
	s.own.freesValues = s.own.freesValues || e.frees
}

func (s *splitTable) holdBackIfDependent(e keyEffect) {
	if len(s.earlier) == 0 {
		return
	}
	meetsValues := s.meetsByValue && (e.takes || e.frees)
	dependent := e.before != e.after || meetsValues && s.own.freesValues
	for _, earlier := range s.earlier {
		_, sameKey := earlier.keys[e.before]
		dependent = dependent || sameKey || meetsValues && earlier.freesValues
	}
	if dependent {
		s.waiting[e.before], s.waiting[e.after] = struct{}{}, struct{}{}
	}
}

// effectReader holds the memory for reading changes.
type effectReader struct {
	before, after [][]byte
	key           []byte
}

func (r *effectReader) read(s *splitTable, c *change.Change) keyEffect {
	r.before, r.after = c.Before.Cells(r.before), c.After.Cells(r.after)
	switch {
	case c.Before == nil:
		key := r.hash(s.source, r.after)
		return keyEffect{before: key, after: key, takes: true}
	case c.After == nil:
		key := r.hash(s.source, r.before)
		return keyEffect{before: key, after: key, frees: true}
	}
	e := keyEffect{before: r.hash(s.source, r.before), after: r.hash(s.source, r.after)}
	e.takes = e.before != e.after || s.hidesValues || slices.ContainsFunc(s.unique, func(i int) bool { return !sameCell(r.before[i], r.after[i]) })
	e.frees = e.takes
	return e
}

func (r *effectReader) hash(t *schema.Table, cells [][]byte) uint64 {
	r.key = r.key[:0]
	for _, part := range t.Key.Parts {
		r.key = change.Row(r.key).Append(cells[part.Column])
	}
	return maphash.Bytes(keySeed, r.key)
}
