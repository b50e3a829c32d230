package cascade

import (
	"bytes"
	"cmp"
	"context"
	"hash/maphash"
	"slices"

	"github.com/replicatord/replicatord/internal/collation"
	"github.com/replicatord/replicatord/internal/mask"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// A statement that names a key brings it to the target, and to its logs. So the key of a withheld row is named only if the destination
// has a child with that key. To tell that, the destination's keys are read, and are compared here.

// sendable returns those of an effect's keys that a statement for a destination may name. No row there has one of the others.
func (r *Repeater) sendable(ctx context.Context, e effect, b *tableset.Binding, keys [][]transform.Value) ([][]transform.Value, error) {
	k := e.edge.Key
	if !e.withheld || !slices.ContainsFunc(k.Columns, func(column string) bool { return !b.Projection.MaskOf(column).Keyed() }) {
		return keys, nil
	}
	sought, err := r.Scans.digests(ctx, r.Source, b, k, keys)
	if err != nil {
		return nil, err
	}
	held, err := r.heldDigests(ctx, b, k, sought)
	var sendable [][]transform.Value
	for i, key := range keys {
		if held[sought[i]] {
			sendable = append(sendable, key)
		}
	}
	return sendable, err
}

// heldDigests returns a set that has each of the sought digests if the destination has that key, or has had it.
func (r *Repeater) heldDigests(ctx context.Context, b *tableset.Binding, k schema.ForeignKey, sought []uint64) (map[uint64]bool, error) {
	cache := r.Scans
	if known := cache.keysOf(b, k); known != nil {
		written, err := cache.digests(ctx, r.Source, b, k, known.written)
		if err != nil {
			return nil, err
		}
		for _, digest := range written {
			known.held[digest] = true
		}
		known.written = nil
		return known.held, nil
	}
	held, room := map[uint64]bool{}, cache.room()
	isSought := map[uint64]bool{}
	for _, digest := range sought {
		isSought[digest] = true
	}
	var waiting [][]transform.Value
	var failure error
	digestWaiting := func() {
		digests, err := cache.digests(ctx, r.Source, b, k, waiting)
		for _, digest := range digests {
			if len(held) < room || isSought[digest] {
				held[digest] = true
			}
		}
		waiting, failure = waiting[:0], cmp.Or(failure, err)
	}
	err := r.Target.Select(ctx, b.Rows().WrittenValuesSQL(k.Columns), len(k.Columns), func(row change.Row) {
		if waiting = append(waiting, valuesOf(b.Projection, k.Columns, row.Cells(nil))); len(waiting) == mostWritten {
			digestWaiting()
		}
	})
	if digestWaiting(); cmp.Or(err, failure) == nil && len(held) < room {
		cache.noteKeys(b, k, held)
	}
	return held, cmp.Or(err, failure)
}

// digests returns a number for each of a destination's keys. Keys that the source holds equal have the same.
func (cache *ScanCache) digests(ctx context.Context, source collation.Source, b *tableset.Binding, k schema.ForeignKey, keys [][]transform.Value) ([]uint64, error) {
	table, digests := b.Projection.Source, make([]uint64, len(keys))
	texts := make([]*collation.Canonical, len(k.Columns))
	for i, name := range k.Columns {
		if c := table.Columns[table.Column(name)]; c.Kind == schema.Text && b.Projection.MaskOf(name) == mask.Clear {
			texts[i] = new(collation.Of(c.Charset, c.Collation).Canonical())
		}
	}
	var form change.Row
	var text []byte
	return digests, cache.answers.Settle(ctx, source, func() {
		for n, key := range keys {
			form = form[:0]
			for i, value := range key {
				cell := value.Cell
				switch kind := table.Columns[table.Column(k.Columns[i])].Kind; {
				case cell == nil:
				case texts[i] != nil:
					text = texts[i].Append(text[:0], cell, &cache.answers)
					cell = text
				case kind == schema.Bytes: // The target's column may be wider than the source's, and so have more padding.
					cell = bytes.TrimRight(cell, "\x00")
				case bytes.ContainsRune(cell, '.'):
					cell = bytes.TrimSuffix(bytes.TrimRight(cell, "0"), []byte("."))
				}
				form = form.Append(append([]byte{}, cell...))
			}
			digests[n] = maphash.Bytes(digestSeed, form)
		}
	})
}

var digestSeed = maphash.MakeSeed()
