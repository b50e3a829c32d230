package cascade

import (
	"bytes"
	"slices"

	"github.com/replicatord/replicatord/internal/collation"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

const (
	// mostDigests bounds the keys that are remembered of all destinations together, to about 40 MiB.
	mostDigests = 2_000_000
	// mostWritten bounds the keys that wait for the next cascade. After more writes than that, the table is read again.
	mostWritten = 20_000
)

// ScanCache holds what scans of the target have shown, so that not every cascade needs one. It must see each change that is written to a
// live table, and must Forget at each rollback. Of any other table it remembers nothing beyond a batch, since a copy writes that too.
// The zero value is empty.
type ScanCache struct {
	findings []*finding
	answers  collation.Answers
}

// finding is what a scan has shown of one foreign key in one destination.
type finding struct {
	key   schema.ForeignKey
	child side
	// held has the digests of the child's keys. If it is nil, the scan has shown that each child has its parent.
	held   map[uint64]bool
	parent side
	// written holds the keys that have been written since, at either end.
	written [][]transform.Value
}

// side is a destination as it was at a scan.
type side struct {
	binding *tableset.Binding
	// own is the record's binding, which is replaced whenever more than replay has changed the table. It is nil unless that is live.
	own *tableset.Binding
}

func sideOf(b *tableset.Binding) side {
	if b.Of.Live() {
		return side{binding: b, own: b.Of.Binding}
	}
	return side{binding: b}
}

func (s side) is(b *tableset.Binding) bool {
	return s.binding != nil && s.binding.Of == b.Of && s.binding.Writer.Name() == b.Writer.Name()
}

func (s side) lasts() bool {
	return s.binding == nil || s.own != nil && s.binding.Of.Live() && s.binding.Of.Binding == s.own
}

// Forget empties the cache.
func (cache *ScanCache) Forget() { cache.findings = nil }

// BeginBatch forgets what may have changed unseen.
func (cache *ScanCache) BeginBatch() {
	cache.findings = slices.DeleteFunc(cache.findings, func(f *finding) bool { return !f.child.lasts() || !f.parent.lasts() })
}

// NoteWritten takes a batch in the shape of its destinations, once the cascades before it have been repeated.
func (cache *ScanCache) NoteWritten(b *change.Batch) {
	if slices.ContainsFunc(b.Savepoints, func(s change.Savepoint) bool { return s.Rollback }) {
		cache.Forget()
	}
	for _, f := range cache.findings {
		for _, c := range b.Changes {
			if c.Table == f.child.binding.Writer.Source() {
				f.noteRow(f.child.binding, f.key.Columns, c.After)
			}
			if parent := f.parent.binding; parent != nil && c.Table == parent.Writer.Source() {
				f.noteParentChange(c)
			}
		}
	}
	cache.findings = slices.DeleteFunc(cache.findings, func(f *finding) bool { return len(f.written) > mostWritten })
}

// noteParentChange notes the key that a change may take away. In a history, each change is an insert that has the key.
func (f *finding) noteParentChange(c change.Change) {
	row := c.Before
	if f.parent.binding.Writer.Append {
		row = c.After
	}
	f.noteRow(f.parent.binding, f.key.ParentColumns, row)
}

func (f *finding) noteRow(b *tableset.Binding, columns []string, row change.Row) {
	if row == nil || len(f.written) > mostWritten {
		return
	}
	all, cells := row.Cells(nil), make([][]byte, len(columns))
	for i, column := range columns {
		if cells[i] = bytes.Clone(all[b.Writer.Source().Column(b.Projection.TargetColumn(column))]); cells[i] == nil {
			return
		}
	}
	f.written = append(f.written, valuesOf(b.Projection, columns, cells))
}

// noteKey follows a cascade that gives some of a destination's columns new values.
func (cache *ScanCache) noteKey(b *tableset.Binding, columns []string, values []transform.Value) {
	cache.findings = slices.DeleteFunc(cache.findings, func(f *finding) bool {
		if f.child.is(b) && slices.Equal(f.key.Columns, columns) {
			f.written = append(f.written, values)
			return len(f.written) > mostWritten
		}
		return f.child.is(b) && overlap(f.key.Columns, columns)
	})
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(column string) bool { return slices.Contains(b, column) })
}

func (cache *ScanCache) room() int {
	room := mostDigests
	for _, f := range cache.findings {
		room -= len(f.held)
	}
	return room
}

func (cache *ScanCache) keysOf(b *tableset.Binding, k schema.ForeignKey) *finding {
	cache.findings = slices.DeleteFunc(cache.findings, func(f *finding) bool { return len(f.held) > mostDigests })
	if at := slices.IndexFunc(cache.findings, func(f *finding) bool { return f.held != nil && f.key.Name == k.Name && f.child.is(b) }); at >= 0 {
		return cache.findings[at]
	}
	return nil
}

// noteKeys remembers a destination's keys, unless one of the target's own foreign keys may change them unseen.
func (cache *ScanCache) noteKeys(b *tableset.Binding, k schema.ForeignKey, held map[uint64]bool) {
	if !slices.ContainsFunc(b.Projection.Source.ForeignKeys, func(other schema.ForeignKey) bool {
		return other.OnUpdate == "CASCADE" && overlap(other.Columns, k.Columns) && b.Of.Repetition(other) == tableset.ByForeignKey
	}) {
		cache.findings = append(cache.findings, &finding{key: k, child: sideOf(b), held: held})
	}
}

// takeParentage removes and returns the finding that each row of a destination had its parent in another, or nil.
func (cache *ScanCache) takeParentage(k schema.ForeignKey, child, parent *tableset.Binding) (found *finding) {
	at := slices.IndexFunc(cache.findings, func(f *finding) bool { return f.key.Name == k.Name && f.child.is(child) && f.parent.is(parent) })
	if at >= 0 {
		found = cache.findings[at]
		cache.findings = slices.Delete(cache.findings, at, at+1)
	}
	return found
}

func (cache *ScanCache) noteParentage(k schema.ForeignKey, child, parent *tableset.Binding) {
	cache.findings = append(cache.findings, &finding{key: k, child: sideOf(child), parent: sideOf(parent)})
}
