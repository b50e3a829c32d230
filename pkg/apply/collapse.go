package apply

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/replicatord/replicatord/internal/cell"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// net is what a run of changes does to one table in the end.
//
// Keys are told apart by their bytes, so two that are equal by collation count
// as two. That stays right because deletes are written before upserts.
type net struct {
	deletes, upserts []change.Row
	// replaced is how many of the upserts' keys had a row before the run.
	replaced int

	touches []touch
	keys    []byte
	cells   [][]byte
}

// touch is one change's effect on one key.
type touch struct {
	prefix     uint64 // the key's first bytes, which settle most comparisons
	start, end uint32 // the rest, in net.keys
	order      uint32 // the change's index
	had, has   bool   // whether the key had a row before, and has one after
}

// collapse takes the changes at these indexes, which are of one table.
func (n *net) collapse(changes []change.Change, indexes []uint32, t *Target) {
	n.touches, n.keys = n.touches[:0], n.keys[:0]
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
	slices.SortFunc(n.touches, func(a, b touch) int {
		if by := n.compare(a, b); by != 0 {
			return by
		}
		return cmp.Compare(a.order, b.order)
	})
	n.deletes, n.upserts, n.replaced = n.deletes[:0], n.upserts[:0], 0
	for rest := n.touches; len(rest) > 0; {
		same := 1
		for same < len(rest) && n.compare(rest[0], rest[same]) == 0 {
			same++
		}
		first, last := rest[0], rest[same-1]
		rest = rest[same:]
		switch {
		case last.has:
			n.upserts = append(n.upserts, changes[last.order].After)
			if (first.had || t.Loose) && t.collides { // so that any row which an upsert replaces is a collision
				n.deletes = append(n.deletes, changes[last.order].After)
			} else if first.had {
				n.replaced++
			}
		case first.had || !t.Exact || t.Loose:
			n.deletes = append(n.deletes, changes[last.order].Before)
		}
	}
}

// release lets go of the rows, so that their batch can be freed.
func (n *net) release() {
	clear(n.deletes)
	clear(n.upserts)
	clear(n.cells)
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
	n.cells = row.Cells(n.cells)
	start := len(n.keys)
	for _, part := range t.Key.Parts {
		n.keys = appendKey(n.keys, &t.Columns[part.Column], n.cells[part.Column])
	}
	const prefixSize = 8
	for len(n.keys) < start+prefixSize {
		n.keys = append(n.keys, 0)
	}
	into.prefix = cell.BigEndian(n.keys[start : start+prefixSize])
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
