package apply

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// net is what a run of changes does to one table in the end.
//
// Keys are told apart by their bytes, so two that are equal by collation count
// as two. That stays right because deletes are written before upserts.
type net struct {
	deletes, updates, upserts []change.Row
	// replaced is how many of the upserts' keys had a row before the run.
	replaced int

	touches, spare []touch
	keys           []byte
	cells, others  [][]byte
}

// touch is one change's effect on one key.
type touch struct {
	prefix     uint64 // the key's first bytes, which settle most comparisons
	start, end uint32 // the rest, in net.keys
	order      uint32 // the change's index
	had, has   bool   // whether the key had a row before, and has one after
}

// collapse takes the changes at these indexes, which are of one table. With doomed
// set, the table may still hold rows that a cascade took on the source. Then no upsert
// has a key that is known to be in use, and it fails if a key came back after such a loss.
func (n *net) collapse(changes []change.Change, indexes []uint32, t *Target, doomed bool) error {
	n.touches, n.keys = slices.Grow(n.touches[:0], len(indexes)+1), n.keys[:0]
	for _, i := range indexes {
		c := &changes[i]
		if c.Before != nil {
			n.touches = append(n.touches, n.touch(c.Table, c.Before, touch{order: i, had: true}))
		}
		if c.After == nil {
			continue
		}
		after := n.touch(c.Table, c.After, touch{order: i, has: true})
		if last := len(n.touches) - 1; c.Before != nil && n.compare(n.touches[last], after) == 0 {
			n.touches[last].has = true
		} else {
			n.touches = append(n.touches, after)
		}
	}
	n.sort()
	updates := t.exactByKey() && !t.computes && !t.hashed && (doomed || len(t.unique) > 0 || len(t.Children) > 0)
	for rest := n.touches; len(rest) > 0; {
		same := 1
		for same < len(rest) && n.compare(rest[0], rest[same]) == 0 {
			if doomed && rest[same].had != rest[same-1].has {
				return errTangled
			}
			same++
		}
		first, last := rest[0], rest[same-1]
		rest = rest[same:]
		switch {
		case last.has && first.had && updates && n.stays(t, changes[first.order].Before, changes[last.order].After):
			n.updates = append(n.updates, changes[last.order].After)
		case last.has:
			n.upserts = append(n.upserts, changes[last.order].After)
			if (first.had || t.Idempotent) && (t.collides || doomed) { // so that any row which an upsert replaces is a collision
				n.deletes = append(n.deletes, changes[last.order].After)
			} else if first.had {
				n.replaced++
			}
		case first.had || !t.Exact || t.Idempotent:
			n.deletes = append(n.deletes, changes[last.order].Before)
		}
	}
	return nil
}

// stays reports whether a row can be updated in place.
func (n *net) stays(t *Target, before, after change.Row) bool {
	n.cells, n.others = after.Cells(n.cells), before.Cells(n.others)
	for i := range t.written {
		if c := &t.written[i]; c.warns(n.cells[c.index]) { // servers differ in how often
			return false
		}
	}
	return !t.unrounded(n.cells) && !slices.ContainsFunc(t.unique, func(i int) bool { return !sameCell(n.cells[i], n.others[i]) })
}

func sameCell(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }

// release empties the net and lets go of the rows, so that their batch can be freed.
func (n *net) release() {
	clear(n.deletes)
	clear(n.updates)
	clear(n.upserts)
	clear(n.cells[:cap(n.cells)])
	clear(n.others)
	n.deletes, n.updates, n.upserts, n.replaced = n.deletes[:0], n.updates[:0], n.upserts[:0], 0
}

// sort orders the touches by key, and keeps those of one key in source order. It
// deals them out by each byte in which prefixes differ, so most are never compared.
func (n *net) sort() {
	const few = 64
	if len(n.touches) < few {
		slices.SortStableFunc(n.touches, n.compare)
		return
	}
	var differ uint64
	for _, t := range n.touches {
		differ |= t.prefix ^ n.touches[0].prefix
	}
	for shift := 0; shift < 64; shift += 8 {
		if byte(differ>>shift) == 0 {
			continue
		}
		var next [256]int
		for _, t := range n.touches {
			next[byte(t.prefix>>shift)]++
		}
		for b, sum := 0, 0; b < len(next); b++ {
			next[b], sum = sum, sum+next[b]
		}
		dealt := slices.Grow(n.spare[:0], len(n.touches))[:len(n.touches)]
		for _, t := range n.touches {
			b := byte(t.prefix >> shift)
			dealt[next[b]] = t
			next[b]++
		}
		n.touches, n.spare = dealt, n.touches
	}
	for rest := n.touches; len(rest) > 0 && len(n.keys) > 0; {
		same := 1
		for same < len(rest) && rest[same].prefix == rest[0].prefix {
			same++
		}
		slices.SortFunc(rest[:same], func(a, b touch) int { return cmp.Or(n.compare(a, b), cmp.Compare(a.order, b.order)) })
		rest = rest[same:]
	}
}

func (n *net) compare(a, b touch) int {
	if a.prefix != b.prefix {
		return cmp.Compare(a.prefix, b.prefix)
	}
	return bytes.Compare(n.keys[a.start:a.end], n.keys[b.start:b.end])
}

// touch encodes a row's key so that different keys get different bytes, and so
// that they sort about as the index does, which is what makes writing fast.
func (n *net) touch(t *schema.Table, row change.Row, into touch) touch {
	n.cells = n.cells[:0]
	start := len(n.keys)
	for _, part := range t.Key.Parts {
		for len(n.cells) <= part.Column { // the rest of the row need not be fetched from memory
			var value []byte
			value, row = row.Next()
			n.cells = append(n.cells, value)
		}
		n.keys = appendKey(n.keys, &t.Columns[part.Column], n.cells[part.Column])
	}
	const prefixSize = 8
	for len(n.keys) < start+prefixSize {
		n.keys = append(n.keys, 0)
	}
	into.prefix = binary.BigEndian.Uint64(n.keys[start:])
	n.keys = append(n.keys[:start], n.keys[start+prefixSize:]...)
	into.start, into.end = uint32(start), uint32(len(n.keys))
	return into
}

func appendKey(dst []byte, c *schema.Column, value []byte) []byte {
	switch c.Kind {
	case schema.Integer, schema.Enum, schema.Set, schema.Bit:
		var n uint64
		digits, negative := bytes.CutPrefix(value, []byte("-"))
		for _, digit := range digits {
			n = n*10 + uint64(digit-'0')
		}
		if negative {
			n = -n
		}
		if c.Kind == schema.Integer && !c.Unsigned {
			n ^= 1 << 63
		}
		return binary.BigEndian.AppendUint64(dst, n)
	default:
		for _, b := range value {
			if dst = append(dst, b); b == 0 {
				dst = append(dst, 0xff)
			}
		}
		return append(dst, 0, 0)
	}
}
