package target

import (
	"context"
	"fmt"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Loader writes chunks on a connection of its own.
type Loader struct {
	sideSession
	// refusedBytes is the size of the smallest chunk that exceeded a limit of the target's, or 0.
	refusedBytes int
}

// ChunkProgress is what a table's record says of its copy once a chunk has committed.
type ChunkProgress struct {
	// Cursor is the key up to which every chunk has committed, and Final is set if no row follows it.
	Cursor change.Row
	Final  bool
}

// Loader returns the nth loader, which connects when it is first used. The leader must not store a table's record while a
// loader writes that table.
func (l *Leader) Loader(n int) *Loader {
	return &Loader{sideSession: sideSession{leader: l, slot: firstLoaderSlot + n}}
}

// Load commits a chunk with its table's progress. It asks for that once the
// rows are written; a nil cursor leaves the stored one.
//
// A chunk that exceeds a limit of the target's commits in parts, of which only the last
// moves the cursor. Until then its rows are like those of any chunk beyond the cursor.
func (l *Loader) Load(ctx context.Context, table schema.Name, to *apply.Target, chunk *change.Chunk, writes Writes, progress func() ChunkProgress) error {
	if l.refusedBytes == 0 || len(chunk.Rows) < 2 || rowBytes(chunk) < l.refusedBytes*3/4 {
		err := l.despiteDeadlocks(func() error { return l.load(ctx, table, to, chunk, writes, progress) })
		if !fault.Is(err, fault.ServerLimit) || len(chunk.Rows) < 2 {
			return err
		}
		l.refusedBytes = rowBytes(chunk)
	}
	half := len(chunk.Rows) / 2
	if err := l.Load(ctx, table, to, &change.Chunk{Table: chunk.Table, Rows: chunk.Rows[:half]}, writes, func() ChunkProgress { return ChunkProgress{} }); err != nil {
		return err
	}
	return l.Load(ctx, table, to, &change.Chunk{Table: chunk.Table, Rows: chunk.Rows[half:]}, writes, progress)
}

func rowBytes(chunk *change.Chunk) (size int) {
	for _, row := range chunk.Rows {
		size += len(row)
	}
	return size
}

func (l *Loader) load(ctx context.Context, table schema.Name, to *apply.Target, chunk *change.Chunk, writes Writes, progress func() ChunkProgress) error {
	if err := l.beginChecked(ctx); err != nil {
		return err
	}
	if err := l.writer.LoadInto(ctx, to, chunk); err != nil {
		return err
	}
	p := progress()
	set := fmt.Sprintf(" SET phase='%s', copied_rows=copied_rows+%d", tablestate.PhaseCopying, len(chunk.Rows))
	if p.Cursor != nil || p.Final {
		set += fmt.Sprintf(", copy_cursor=%s, copied=%t", server.Hex(p.Cursor), p.Final)
	}
	script := server.NewScript(l.Conn.Conn) // the cursor is row content
	script.Exec("UPDATE " + l.table(tablesTable) + set + l.record(table))
	return l.finish(ctx, script, writes, "chunk-commit")
}
