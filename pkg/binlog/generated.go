package binlog

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// generatedFiller supplies the values of stored generated columns, which MariaDB 11.8 leaves out of
// most row images even under binlog_row_image=FULL. It asks the source, on a connection that opens at
// the first need:
//
//  1. If the table still has a row with the image's key and inputs, that row has the values. They
//     are exact even where they depend on the writer's session, such as its time zone.
//  2. Otherwise a later transaction has changed or deleted the row, or the table has no key. Then
//     the source evaluates the expressions on the image's inputs, without reading any table.
//     That is a guess if the values depend on the writer's time zone. Such a table is
//     named in the batch's hints.
type generatedFiller struct {
	ctx    context.Context
	config Config
	conn   *server.Conn
	// present holds the last definition that was read of each table.
	present map[schema.Name]presentDefinition
}

type presentDefinition struct {
	fingerprint string
	columns     []schema.Column
}

const (
	rowsPerLookup     = 200
	evaluationBytes   = 256 << 10
	longestCommitWait = 30 * time.Second
)

// fill completes the images of a batch. Logged is the position of the last incomplete image.
func (f *generatedFiller) fill(b *change.Batch, hints *Hints, logged position.Position) error {
	tables, images := f.incomplete(b)
	if len(tables) == 0 {
		return nil
	}
	if err := f.awaitCommit(logged); err != nil {
		return fault.At("source", err)
	}
	for _, g := range tables {
		missed, err := f.lookUp(&b.Arena, g, images[g])
		if len(missed) > 0 && len(TimeZoneDependentColumns(g.table)) > 0 {
			hints.Guessed = append(hints.Guessed, g.table)
		}
		if err == nil {
			err = f.evaluate(&b.Arena, g, missed)
		}
		if err != nil {
			return fault.About(g.table.Name, fault.At("asking the source for the generated columns of "+g.table.Name.String(), err))
		}
	}
	return nil
}

// incomplete finds the images that have NULL in a stored generated column. If NULL is the true value, the source
// simply returns it again.
func (f *generatedFiller) incomplete(b *change.Batch) (tables []*generatedColumns, images map[*generatedColumns][]*change.Row) {
	known, images := map[*schema.Table]*generatedColumns{}, map[*generatedColumns][]*change.Row{}
	var cells [][]byte
	for i := range b.Changes {
		c := &b.Changes[i]
		g, seen := known[c.Table]
		if !seen {
			// The rows of an XA transaction are stored and applied later, when the caller's needs may differ.
			if b.XA != "" || f.config.ComputesGenerated == nil || !f.config.ComputesGenerated(c.Table) {
				g = generatedColumnsOf(c.Table)
			}
			if known[c.Table] = g; g != nil {
				tables = append(tables, g)
			}
		}
		if g == nil {
			continue
		}
		for _, image := range []*change.Row{&c.Before, &c.After} {
			if image == &c.Before && c.Table.Keyed() && !f.config.Details && !g.indexed {
				continue
			}
			cells = image.Cells(cells)
			if *image != nil && slices.ContainsFunc(g.stored, func(column int) bool { return cells[column] == nil }) {
				images[g] = append(images[g], image)
			}
		}
	}
	return slices.DeleteFunc(tables, func(g *generatedColumns) bool { return len(images[g]) == 0 }), images
}

func (f *generatedFiller) connect() (err error) {
	if f.conn != nil {
		return nil
	}
	if f.conn, err = server.Connect(f.ctx, cmp.Or(f.config.Upstream, f.config.Source)); err != nil {
		return err
	}
	if f.conn.Info.Relay {
		return source.Needed("reading the generated columns that the binlog leaves out")
	}
	f.present = map[schema.Name]presentDefinition{}
	return f.conn.Exec(f.ctx, "SET wait_timeout=31536000, lock_wait_timeout=10", "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
}

// awaitCommit waits until a SELECT sees all that was logged up to a position. A transaction is in the binlog before it
// is visible.
func (f *generatedFiller) awaitCommit(logged position.Position) error {
	if err := f.connect(); err != nil {
		return err
	}
	if f.conn.Info.Identity != logged.Server {
		return server.ErrMoved()
	}
	for start := time.Now(); time.Since(start) < longestCommitWait; time.Sleep(min(time.Since(start), 100*time.Millisecond)) {
		status, err := server.Show(f.ctx, f.conn.Conn, "SHOW STATUS LIKE 'Binlog_snapshot_%'")
		visible := position.Position{Mode: position.File, Server: logged.Server, File: status["Binlog_snapshot_file"]}
		visible.Offset, _ = strconv.ParseUint(status["Binlog_snapshot_position"], 10, 64)
		if err != nil || visible.Passed(logged) {
			return err
		}
	}
	return fault.New(fault.ServerBusy, fmt.Sprintf("the transaction at %s:%d is logged, but has not finished committing", logged.File, logged.Offset),
		"replicatord tries again; check the source's disk and its semi-synchronous replicas")
}

// lookUp completes the images that the table still holds, and returns the others.
func (f *generatedFiller) lookUp(arena *change.Arena, g *generatedColumns, images []*change.Row) (missed []*change.Row, err error) {
	if !g.table.Keyed() {
		return images, nil
	}
	completed := make([]change.Row, len(images))
	for start := 0; start < len(images) && err == nil; start += rowsPerLookup {
		part := images[start:min(start+rowsPerLookup, len(images))]
		err = server.Rows(f.ctx, f.conn.Conn, g.lookupSQL(part), 1+len(g.stored), func(cells []sql.RawBytes) {
			if i, err := strconv.Atoi(string(cells[0])); err == nil && i >= 0 && i < len(part) {
				completed[start+i] = g.completed(arena, *part[i], cells[1:])
			}
		})
	}
	if err != nil && fault.From(err).Code.Transient() {
		return nil, err
	}
	// The table may have been altered or dropped since, and then its rows say nothing of these images.
	alike, failure := f.definedAlike(g)
	if failure != nil || !alike {
		return images, failure
	}
	for i, image := range images {
		if completed[i] == nil {
			missed = append(missed, image)
		} else {
			*image = completed[i]
		}
	}
	return missed, err
}

// definedAlike reports whether the source's table still has the key, the generated columns and their inputs as they were.
func (f *generatedFiller) definedAlike(g *generatedColumns) (bool, error) {
	name := g.table.Name
	shown, err := server.Records(f.ctx, f.conn.Conn, "SHOW CREATE TABLE "+name.SQL())
	if err == nil && len(shown) > 0 {
		if fingerprint := ddl.Fingerprint(shown[0]["Create Table"]); fingerprint != f.present[name].fingerprint {
			var now *schema.Table
			if now, err = schema.Read(f.ctx, f.conn.Conn, name); err == nil {
				f.present[name] = presentDefinition{fingerprint, now.Columns}
			}
		}
	}
	if err != nil && fault.From(err).Code.Transient() {
		return false, err
	}
	return err == nil && g.definedAs(f.present[name].columns), nil
}

// evaluate completes images with what the source computes from their inputs.
func (f *generatedFiller) evaluate(arena *change.Arena, g *generatedColumns, images []*change.Row) error {
	for len(images) > 0 {
		block, taken := g.evaluationSQL(images, min(evaluationBytes, f.conn.MaxPacket/4))
		if err := f.readResults(arena, g, block, images[:taken]); err != nil {
			return server.ExplainData(err)
		}
		images = images[taken:]
	}
	return nil
}

// readResults runs a block that gives one result set of one row for each image.
func (f *generatedFiller) readResults(arena *change.Arena, g *generatedColumns, block string, images []*change.Row) error {
	rows, err := f.conn.QueryContext(f.ctx, block)
	if err != nil {
		return err
	}
	defer rows.Close()
	cells, pointers := make([]sql.RawBytes, len(g.stored)), make([]any, len(g.stored))
	for i := range cells {
		pointers[i] = &cells[i]
	}
	for i, image := range images {
		if i > 0 {
			rows.NextResultSet()
		}
		if !rows.Next() {
			if err := rows.Err(); err != nil {
				return err
			}
			return fault.New(fault.ServerError, fmt.Sprintf("it answered for %d of %d rows", i, len(images)), "run `replicatord refresh --in-place` on the table")
		}
		if err := rows.Scan(pointers...); err != nil {
			return err
		}
		*image = g.completed(arena, *image, cells)
	}
	return rows.Err()
}

func (f *generatedFiller) close() {
	if f.conn != nil {
		f.conn.Close()
	}
}
