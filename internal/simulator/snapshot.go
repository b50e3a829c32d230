package simulator

import (
	"context"
	"slices"

	"github.com/replicatord/replicatord/internal/copier"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/visibility"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
	"github.com/replicatord/replicatord/pkg/snapshot"
)

// chunkReader reads ranges of keys. Like the real one, it connects again after an error.
type chunkReader struct {
	ctx    context.Context
	source *sourceConn
}

func (s *sourceConn) ChunkReader(ctx context.Context) copier.ChunkReader { return chunkReader{ctx, s} }

func (chunkReader) Close() {}

func (r chunkReader) Read(span snapshot.Range, chunk *change.Chunk) error {
	return r.source.sibling().call(r.ctx, opChunkRead, span.Table.Name.Table, func() error {
		t, err := r.source.server.shown().get(span.Table.Name)
		if err != nil {
			return err
		}
		rows, err := t.selectRows(span.Table.Columns)
		if span.After != nil {
			after := decodeRow(span.After)[0]
			rows = slices.DeleteFunc(rows, func(r row) bool { return r[0] <= after })
		}
		fillChunk(chunk, span.Table, rows, min(span.Rows, 1+r.source.process.pick(3, "chunk")))
		chunk.End = slices.Clone(span.After)
		if n := len(chunk.Rows); n > 0 {
			chunk.End = rows[n-1][:1].encode()
		}
		return err
	})
}

// fillChunk replaces a chunk's rows with the first of some.
func fillChunk(chunk *change.Chunk, definition *schema.Table, rows []row, limit int) {
	chunk.Reset()
	chunk.Table, chunk.Final = definition, len(rows) < limit
	for _, r := range rows[:min(limit, len(rows))] {
		chunk.Rows = append(chunk.Rows, r.encode())
	}
}

// readView shows the source as it was after some transactions.
type readView struct {
	*connection
	ctx    context.Context
	server *sourceServer
	tables database
	// read counts the rows of the present table that have been read.
	read int
}

func (s *sourceConn) OpenView(ctx context.Context, _ string) (visibility.View, error) {
	return ask(ctx, s.connection, opRead, "view", func() (visibility.View, error) {
		return &readView{connection: s.sibling(), ctx: ctx, server: s.server}, nil
	})
}

func (v *readView) Begin(*schema.Table) error { return notModelled("a view without a position") }
func (v *readView) End() error                { return nil }
func (v *readView) Show(string)               {}

// BeginBetweenMarks takes three calls, so that transactions can commit between the marks and the view.
func (v *readView) BeginBetweenMarks(bool) (b source.Bracket, err error) {
	for _, step := range []func(){
		func() { b.Before, b.Committing = v.server.head(), v.server.committing() },
		func() { v.tables, v.read = v.server.shown(), 0 },
		func() { b.After = v.server.head() },
	} {
		if err := v.call(v.ctx, opView, "", func() error { step(); return nil }); err != nil {
			return b, err
		}
	}
	return b, nil
}

// rows fails for a table that DDL has touched since the view began, as InnoDB does.
func (v *readView) rows(definition *schema.Table) ([]row, error) {
	now, err := v.server.last().tables.get(definition.Name)
	if err != nil {
		return nil, err
	}
	t := v.tables[definition.Name]
	if t.layout != now.layout {
		return nil, serverError(server.ErrDefinitionChanged, "Table definition has changed, please retry transaction")
	}
	return t.selectRows(definition.Columns)
}

func (v *readView) Read(definition *schema.Table, _ int, chunk *change.Chunk) error {
	return v.call(v.ctx, opChunkRead, definition.Name.Table, func() error {
		rows, err := v.rows(definition)
		if err != nil {
			return err
		}
		fillChunk(chunk, definition, rows[v.read:], 1+v.process.pick(4, "chunk"))
		v.read += len(chunk.Rows)
		if chunk.Final {
			v.read = 0
		}
		return nil
	})
}

func (v *readView) Probe(p *snapshot.Prober, reference visibility.View, transactions []snapshot.Uncertain) (snapshot.Evidence, error) {
	seen := snapshot.Evidence{Contents: map[snapshot.RowID]snapshot.Digest{}, Copies: map[snapshot.RowID]int{}, ReferenceCopies: map[snapshot.RowID]int{}}
	return seen, v.call(v.ctx, opView, "probe", func() error {
		contents, copies, err := v.digests(p)
		var referenceCopies map[snapshot.RowID]int
		if reference != nil && err == nil {
			_, referenceCopies, err = reference.(*readView).digests(p)
		}
		for _, t := range transactions {
			for _, step := range t.Steps {
				if p.Tables()[step.Row.Table].Keyed() {
					seen.Contents[step.Row] = contents[step.Row]
				} else if reference != nil {
					seen.Copies[step.Row], seen.ReferenceCopies[step.Row] = copies[step.Row], referenceCopies[step.Row]
				}
			}
		}
		return err
	})
}

// digests returns what the view shows of every row of a prober's tables.
func (v *readView) digests(p *snapshot.Prober) (contents map[snapshot.RowID]snapshot.Digest, copies map[snapshot.RowID]int, _ error) {
	contents, copies = map[snapshot.RowID]snapshot.Digest{}, map[snapshot.RowID]int{}
	for _, definition := range p.Tables() {
		rows, err := v.rows(definition)
		if err != nil {
			return nil, nil, err
		}
		var inserts snapshot.Uncertain
		for _, r := range rows {
			p.Add(&inserts, change.Change{Table: definition, After: r.encode()})
		}
		for _, step := range inserts.Steps {
			contents[step.Row] = step.After
			copies[step.Row]++
		}
	}
	return contents, copies, nil
}
