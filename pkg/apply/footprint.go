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

// Footprint is what a batch changes in each target table. It reads the changes only once another batch has the same table.
type Footprint struct {
	changes []change.Change
	tables  map[*schema.Table]*tableFootprint
	byName  map[schema.Name]*tableFootprint
	// effects has one entry for each change. It is nil until they have been read.
	effects []keyEffect
}

type tableFootprint struct {
	*Target
	// meetsByValue is set if two rows can be in each other's way although the bytes of their keys differ.
	meetsByValue bool
	// hidesValues is set if row images need not show a change of a unique value.
	hidesValues bool
	// keys holds hashes. Two keys with one hash only make a change wait that need not.
	keys map[uint64]struct{}
	// freesValues is set if a change leaves a unique value free for another row.
	freesValues bool
}

// NewFootprint takes the changes of a batch. Their targets must all be ones that MayWriteEarly.
func NewFootprint(changes []change.Change, targets map[*schema.Table]*Target) *Footprint {
	f := &Footprint{changes: changes, tables: map[*schema.Table]*tableFootprint{}, byName: map[schema.Name]*tableFootprint{}}
	for definition, t := range targets {
		computed := func(p schema.Part) bool {
			return p.Column < 0 || t.source.Columns[p.Column].Generation != schema.Written
		}
		inexact := func(p schema.Part) bool {
			kind := t.source.Columns[p.Column].Kind
			return p.Prefix > 0 || kind == schema.Text || kind == schema.Float || kind == schema.Double
		}
		table := &tableFootprint{Target: t}
		table.hidesValues = slices.ContainsFunc(t.source.Indexes, func(i schema.Index) bool { return i.Unique && slices.ContainsFunc(i.Parts, computed) })
		table.meetsByValue = table.hidesValues || len(t.unique) > 0 || slices.ContainsFunc(t.source.Key.Parts, inexact)
		f.tables[definition], f.byName[t.name] = table, table
	}
	return f
}

// Split divides the changes. Those in early have the same effect whether they are written before, among or after the changes of
// some earlier batches and those in later. Both keep their order.
//
// A change waits if an earlier batch has its key, or if it changes its key, and so does every change of such a key. That is
// enough where rows meet only in a key whose bytes tell whether it is equal. Under a collation or in a second unique index, a row
// may also take a value that another has given up. So there, once any value is given up, only updates that keep theirs go early.
func (f *Footprint) Split(earlier []*Footprint) (early, later []change.Change) {
	before := map[*schema.Table][]*tableFootprint{}
	for _, other := range earlier {
		for definition, table := range f.tables {
			if same := other.byName[table.name]; same != nil {
				other.read()
				before[definition] = append(before[definition], same)
			}
		}
	}
	if len(before) == 0 {
		return f.changes, nil
	}
	f.read()
	type tableKey struct {
		table *schema.Table
		key   uint64
	}
	waiting := map[tableKey]bool{}
	for i, e := range f.effects {
		if definition := f.changes[i].Table; f.tables[definition].dependsOn(before[definition], e) {
			waiting[tableKey{definition, e.before}], waiting[tableKey{definition, e.after}] = true, true
		}
	}
	early = make([]change.Change, 0, len(f.changes)-min(len(waiting), len(f.changes)))
	for i, c := range f.changes {
		if waiting[tableKey{c.Table, f.effects[i].before}] {
			later = append(later, c)
		} else {
			early = append(early, c)
		}
	}
	return early, later
}

func (f *Footprint) read() {
	if f.effects != nil {
		return
	}
	f.effects = make([]keyEffect, len(f.changes))
	for _, table := range f.tables {
		table.keys = make(map[uint64]struct{}, len(f.changes)/len(f.tables))
	}
	var reader effectReader
	for i := range f.changes {
		table := f.tables[f.changes[i].Table]
		e := reader.read(table, &f.changes[i])
		f.effects[i], table.freesValues = e, table.freesValues || e.frees
		table.keys[e.before] = struct{}{}
		if e.after != e.before {
			table.keys[e.after] = struct{}{}
		}
	}
}

// dependsOn reports whether one of the table's changes must wait for what some earlier batches do to the table.
func (t *tableFootprint) dependsOn(earlier []*tableFootprint, e keyEffect) bool {
	meetsValues := t.meetsByValue && (e.takes || e.frees)
	return slices.ContainsFunc(earlier, func(other *tableFootprint) bool {
		_, sameKey := other.keys[e.before]
		return sameKey || e.before != e.after || meetsValues && (t.freesValues || other.freesValues)
	})
}

// keyEffect is what a change does to its table's unique values.
type keyEffect struct {
	// before and after are the hashes of its key. An insert or a delete has its one key in both.
	before, after uint64
	takes, frees  bool
}

// effectReader holds the memory for reading changes.
type effectReader struct {
	before, after [][]byte
	key           []byte
}

func (r *effectReader) read(t *tableFootprint, c *change.Change) keyEffect {
	r.before, r.after = c.Before.Cells(r.before), c.After.Cells(r.after)
	switch {
	case c.Before == nil:
		key := r.hash(t.source, r.after)
		return keyEffect{before: key, after: key, takes: true}
	case c.After == nil:
		key := r.hash(t.source, r.before)
		return keyEffect{before: key, after: key, frees: true}
	}
	e := keyEffect{before: r.hash(t.source, r.before), after: r.hash(t.source, r.after)}
	e.takes = e.before != e.after || t.hidesValues || slices.ContainsFunc(t.unique, func(i int) bool { return !sameCell(r.before[i], r.after[i]) })
	e.frees = e.takes
	return e
}

var keySeed = maphash.MakeSeed()

func (r *effectReader) hash(t *schema.Table, cells [][]byte) uint64 {
	r.key = r.key[:0]
	for _, part := range t.Key.Parts {
		r.key = change.Row(r.key).Append(cells[part.Column])
	}
	return maphash.Bytes(keySeed, r.key)
}
