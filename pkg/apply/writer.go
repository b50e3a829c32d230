package apply

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/replicatord/replicatord/internal/encoding/jsondoc"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/support/invariant"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Writer writes on one session. Its methods are for one goroutine.
type Writer struct {
	conn        *sql.Conn
	server      jsondoc.Target
	localInfile bool
	composer
	ahead   *Ahead
	mirrors mirrors

	script *server.Script
	// outcome is nil unless the session shows the OK packet of each statement.
	outcome *server.Outcome
	// checks is the session's foreign_key_checks after the statements that are queued, and wantsChecks what the next ones need.
	checks, wantsChecks keyChecks
	// unchecked counts the queued statements whose counts have not been read.
	unchecked int
	// unexplained, unless it is nil, takes the failures that the warnings of the statements which are queued now would be.
	unexplained *error
	// files holds the names under which the queued LOAD DATA statements' readers are registered with the driver.
	files   []string
	encoder encoder
	// loadRows is the fewest rows for which LOAD DATA is used in the present batch or chunk.
	loadRows int
	// inOrderSegments counts how many more segments are written in source order after postponing has failed.
	inOrderSegments int
	// statements counts the statements that held rows, and written has that count as of each table's last.
	statements int64
	written    map[schema.Name]int64
	// seen has "" for a table whose definition is about to be read.
	seen map[schema.Name]string

	effect netEffect
	text   []byte
	others [][]byte
}

// NewSessionWriter returns a Writer on a session from server.ConnectScripted. The caller begins each transaction.
func NewSessionWriter(ctx context.Context, conn *server.Conn) (*Writer, error) {
	w := &Writer{
		conn: conn.Conn, server: jsondoc.Target{Info: conn.Info}, composer: composer{maxPacket: conn.MaxPacket},
		ahead: newAhead(conn.MaxPacket), script: server.NewScript(conn.Conn), seen: map[schema.Name]string{}, written: map[schema.Name]int64{}, mirrors: mirrors{},
		outcome: conn.LastOutcome(),
	}
	if !conn.Info.MariaDB {
		w.script.Ask(jsondoc.FoldsHoursSQL, func(r server.Result) error {
			w.server.FoldsHours = r.Int(0) == 1
			return nil
		})
	}
	w.script.Ask("SELECT @@global.local_infile+0", func(r server.Result) error {
		w.localInfile = r.Int(0) == 1
		return nil
	})
	return w, w.flush(ctx)
}

const nothingQueued = "no statement is still queued from an earlier call"

// Router returns the target for a table's changes, or nil to drop them. It may use the Writer's session.
type Router func(*schema.Table) (*Target, error)

// ApplyTo writes the changes of a batch to the targets that the router names.
func (w *Writer) ApplyTo(ctx context.Context, b *change.Batch, router Router) error {
	return w.ApplyWithin(ctx, Frame{}, b, router)
}

// Frame adds statements of the caller's to the first and the last round trip of a batch. With After, the definition of each table
// that was written is read too: see Writer.Seen.
type Frame struct{ Before, After func(*server.Script) }

// ApplyWithin is ApplyTo with a frame.
func (w *Writer) ApplyWithin(ctx context.Context, frame Frame, b *change.Batch, router Router) error {
	invariant.Assert(w.script.Size() == 0, nothingQueued)
	defer w.release()
	targets := map[*schema.Table]*Target{}
	for i := range b.Changes {
		if table := b.Changes[i].Table; i == 0 || table != b.Changes[i-1].Table {
			if _, known := targets[table]; known {
				continue
			}
			t, err := router(table)
			if targets[table] = t; err != nil {
				return err
			}
		}
	}
	if w.loadRows = loadRows; len(targets) > manyTables {
		w.loadRows = manyLoadRows
	}
	if len(b.Changes) >= fewestAhead {
		w.ahead.begin()
		defer w.ahead.end()
	}
	if frame.Before != nil {
		frame.Before(w.script)
	}
	start, statements := 0, w.statements
	for _, s := range b.Savepoints {
		if err := w.applySegment(ctx, b.Changes[start:s.Before], targets); err != nil {
			return err
		}
		// The server compares the names, by the same rules as the source did.
		if s.Rollback {
			w.rollBack(s.Name)
			statements = w.statements // The tables so far may have lost their metadata locks.
		} else {
			w.script.Exec("SAVEPOINT " + server.Ident(s.Name))
		}
		w.script.Ask("SELECT 0", func(server.Result) error { return nil }) // so that an error of the savepoint is not attributed to a table
		if start = s.Before; w.script.Size() > w.statementBytes() {
			if err := w.flush(ctx); err != nil {
				return err
			}
		}
	}
	if err := w.applySegment(ctx, b.Changes[start:], targets); err != nil {
		return err
	}
	if frame.After != nil {
		for _, t := range targets {
			if t != nil && w.written[t.name] > statements {
				w.queueDefinition(t)
			}
		}
		frame.After(w.script)
	}
	return w.flush(ctx)
}

// LoadInto writes a chunk to a target. It replaces any rows that have the same keys.
func (w *Writer) LoadInto(ctx context.Context, t *Target, chunk *change.Chunk) error {
	invariant.Assert(w.script.Size() == 0, nothingQueued)
	defer w.release()
	w.loadRows = loadRows
	if err := w.upsert(ctx, t, replace, chunk.Rows, 0); err != nil {
		return t.at(err)
	}
	return w.flush(ctx)
}

// release drops what is queued, and all that points into the caller's rows, which may be large.
func (w *Writer) release() {
	w.abandon()
	clear(w.cells[:cap(w.cells)])
	clear(w.others[:cap(w.others)])
	if cap(w.text) > keptBytes {
		w.text = nil
	}
}

// at adds the table's name to an error. An error that already names a table is left alone, because it comes from a
// statement for another table that was queued earlier.
func (t *Target) at(err error) error {
	if invariant.Enabled && server.Number(err) != 0 {
		_, explained := errors.AsType[*fault.Error](err)
		invariant.Assert(explained, "a server's error is never returned as it is")
	}
	if err == nil || fault.From(err).Table != "" {
		return err
	}
	return fault.About(t.source.Name, fault.At("writing "+t.name.String()+" on the target", err))
}

func drift(what string) error {
	return fault.New(fault.TargetDrift, what,
		"something else wrote to this table, or the source changed it without logging; stop that, then run `replicatord verify --repair` on the table")
}

func (t *Target) errCollision(rows int) error {
	if t.confinement != "" {
		return fault.New(fault.KeyCollision, fmt.Sprintf("%d rows have the key, or a unique value, of rows outside the filter", rows),
			"nothing was changed; give the rows on one of the two servers other values, and run `replicatord refresh --in-place` on the table")
	}
	return fault.New(fault.KeyCollision, fmt.Sprintf("%d keys that differ on the source are equal in the target's collation, or in a unique index of its own", rows),
		"nothing was merged; drop that index; or make the keys differ by more, or use a target that has the source's collation, and run `replicatord refresh` on the table")
}
