package simulator

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/replicatord/replicatord/internal/checksum"
	"github.com/replicatord/replicatord/internal/collation"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/internal/verify"
	"github.com/replicatord/replicatord/internal/visibility"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// comparison stands for the connections of a verification.
type comparison struct {
	writer *writer
	source *connection
}

func (w *writer) ConnectForComparison(_ context.Context, from source.Profile) (verify.Connections, error) {
	world := w.process.world
	if from.Info.Identity != world.source.info().Identity {
		return nil, server.ErrMoved()
	}
	return &comparison{writer: w, source: w.process.connect(&world.source.epoch)}, nil
}

func (c *comparison) Close() { c.source.Close() }

func (c *comparison) Rows(b *tableset.Binding, _ translate.Servers, _ collation.Source) verify.Rows {
	return &comparedRows{comparison: c, tablePair: pairOf(b.Projection, b.Definition)}
}

// comparedRows is one table of a verification.
type comparedRows struct {
	*comparison
	tablePair
}

func (r *comparedRows) FindsSourceRows() bool { return true }

func (r *comparedRows) Describe(id checksum.ID) string { return fmt.Sprint(decodeRow(change.Row(id))) }

// tablePair is one table on both servers. A row's mark is its text. Its ID is its key, or without one all its values.
type tablePair struct {
	definition, copy             *schema.Table
	sourceColumns, targetColumns []schema.Column
}

func pairOf(p *transform.Projection, target *schema.Table) tablePair {
	pair := tablePair{definition: p.Source, copy: target, targetColumns: p.Table.Columns}
	for _, at := range p.SourceColumns {
		pair.sourceColumns = append(pair.sourceColumns, p.Source.Columns[at])
	}
	return pair
}

func (r tablePair) ByKey() bool { return r.definition.Keyed() }

func (r tablePair) id(values row) checksum.ID {
	if r.ByKey() {
		values = values[:1]
	}
	return checksum.ID(values.encode())
}

// sourceRows returns the rows that have some IDs, with all their columns.
func (r tablePair) sourceRows(d database, ids []checksum.ID) ([]row, error) {
	t, err := d.get(r.definition.Name)
	if err != nil {
		return nil, err
	}
	rows, err := t.selectRows(r.definition.Columns)
	return slices.DeleteFunc(rows, func(values row) bool { return !slices.Contains(ids, r.id(values)) }), err
}

// deleteCopies deletes the target's rows that have some IDs.
func (r tablePair) deleteCopies(d database, ids []checksum.ID) error {
	t, err := d.get(r.copy.Name)
	if err == nil {
		t.rows = slices.DeleteFunc(slices.Clone(t.rows), func(values row) bool { return slices.Contains(ids, r.id(values)) })
		d[r.copy.Name] = t
	}
	return err
}

func (r tablePair) marks(d database, name schema.Name, columns []schema.Column) (checksum.Marks, error) {
	t, err := d.get(name)
	if err != nil {
		return nil, err
	}
	rows, err := t.selectRows(columns)
	marks := checksum.Marks{}
	for _, values := range rows {
		if id := r.id(values); r.ByKey() {
			marks[id] = fmt.Sprint(values)
		} else {
			count, _ := strconv.Atoi(marks[id])
			marks[id] = strconv.Itoa(count + 1)
		}
	}
	return marks, err
}

// Scan reads the two servers at different moments, so that rows in flight differ too.
func (r *comparedRows) Scan(ctx context.Context, scanner checksum.Scanner) error {
	onSource, err := r.OnSource(ctx, nil)
	if err != nil {
		return err
	}
	onTarget, err := ask(ctx, r.source, opRead, "scan", func() (checksum.Marks, error) { return r.marks(r.writer.server.tables, r.copy.Name, r.targetColumns) })
	if err != nil {
		return err
	}
	ids := slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Keys(onSource)), slices.Collect(maps.Keys(onTarget))))))
	if err := scanner.Compared(checksum.Range{Rows: len(ids)}); err != nil {
		return err
	}
	if ids = slices.DeleteFunc(ids, func(id checksum.ID) bool { return onSource[id] == onTarget[id] }); len(ids) > 0 {
		err = scanner.Differs(ids, onSource)
		time.Sleep(r.source.process.latency(opRead, "scanned"))
	}
	return err
}

func (r *comparedRows) OnSource(ctx context.Context, _ []checksum.ID) (checksum.Marks, error) {
	return ask(ctx, r.source, opRead, "look", func() (checksum.Marks, error) {
		return r.marks(r.source.process.world.source.shown(), r.definition.Name, r.sourceColumns)
	})
}

func (r *comparedRows) InView(_ context.Context, v visibility.View, _ []checksum.ID) (checksum.Marks, error) {
	return r.marks(v.(*readView).tables, r.definition.Name, r.sourceColumns)
}

func (r *comparedRows) OnTarget(ctx context.Context, _ []checksum.ID) (checksum.Marks, error) {
	return ask(ctx, r.writer.connection, opRead, "look here", func() (checksum.Marks, error) {
		if open := r.writer.open; open != nil {
			return r.marks(open.tables, r.copy.Name, r.targetColumns)
		}
		return r.marks(r.writer.server.tables, r.copy.Name, r.targetColumns)
	})
}

func (r *comparedRows) TotalInView(ctx context.Context, v visibility.View) (string, error) {
	marks, err := r.InView(ctx, v, nil)
	return fmt.Sprint(marks), err
}

func (r *comparedRows) TotalOnTarget(ctx context.Context) (string, error) {
	marks, err := r.OnTarget(ctx, nil)
	return fmt.Sprint(marks), err
}

func (r *comparedRows) Read(ctx context.Context, ids []checksum.ID, chunk *change.Chunk) error {
	return r.source.call(ctx, opChunkRead, "repair", func() error {
		rows, err := r.sourceRows(r.source.process.world.source.shown(), ids)
		fillChunk(chunk, r.definition, rows, len(rows)+1)
		return err
	})
}

func (r *comparedRows) Replace(ctx context.Context, ids []checksum.ID, _ *change.Commit, write func() error) error {
	err := r.writer.write(ctx, opApply, func(open *openTransaction) error { return r.deleteCopies(open.tables, ids) })
	if err != nil {
		return err
	}
	return write()
}
