package simulator

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// writer is a store whose instance leads.
type writer struct {
	*store
	member *member
	token  int
	serial int64
	// open is the open transaction, or nil.
	open *openTransaction
	// early holds the writers that have a transaction of their own open, and awaitsLock is set while this one waits for one of them.
	early      []*earlyWriter
	awaitsLock bool
}

// openTransaction is what a leader has written and not yet committed.
type openTransaction struct {
	// base is the tables as they were when it began, and tables is those with its changes.
	base, tables database
	prepared     []xaPart
}

var errLeaseLost = fault.New(fault.LeaseLost, "this instance has lost the lease", "it becomes a standby by itself")

// checkFence is the read of the lease's row with which every writing transaction begins.
func (w *writer) checkFence() error {
	switch {
	case w.server.token != w.token || !w.member.alive():
		return errLeaseLost
	case w.server.paused:
		return target.ErrPaused()
	}
	return nil
}

// write makes a call inside the open transaction, which it begins if need be.
func (w *writer) write(ctx context.Context, op operation, effect func(*openTransaction) error) error {
	return w.call(ctx, op, "", func() error {
		if w.open == nil {
			if err := w.checkFence(); err != nil {
				return err
			}
			w.begin()
		}
		w.open.seeCommitsIn(w.server.tables)
		return effect(w.open)
	})
}

func (w *writer) begin() {
	w.open = &openTransaction{base: maps.Clone(w.server.tables), tables: maps.Clone(w.server.tables), prepared: w.server.prepared}
	if w.alive() {
		w.server.writer = w
	}
}

func (w *writer) TookOver() bool                 { return w.token > 1 }
func (w *writer) Maintain(context.Context) error { return nil }

func (w *writer) Apply(ctx context.Context, b *change.Batch, router apply.Router) error {
	if err := w.meetGapLock(); err != nil {
		return err
	}
	return w.write(ctx, opApply, func(open *openTransaction) error {
		for _, c := range b.Changes {
			to, err := router(c.Table)
			if to != nil && err == nil {
				w.process.world.checkNotSecret(to.Name(), c.Before, c.After)
				w.checkNotWrittenEarly(to.Name(), c)
				err = open.tables.writeRow(to, c)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (w *writer) Rollback(ctx context.Context) error {
	return w.call(ctx, opRead, "rollback", func() error {
		w.open = nil
		return nil
	})
}

// Commit takes two calls, since COMMIT is sent only once the tables have been approved.
func (w *writer) Commit(ctx context.Context, u target.Update, intent *target.Intent, check *target.SchemaCheck) error {
	var fingerprints []string
	err := w.write(ctx, opApply, func(*openTransaction) error {
		if check != nil {
			fingerprints = w.server.tables.fingerprints(check.Tables)
		}
		return w.checkSerial()
	})
	if err == nil && check != nil {
		err = check.Approve(fingerprints)
	}
	if err != nil {
		return err
	}
	return w.write(ctx, opCommit, func(open *openTransaction) error {
		next := w.server.stored
		w.process.world.checkFresh(u, w.process.heard)
		if err := next.update(u, intent); err != nil {
			return err
		}
		next.tables, next.prepared = open.mergedInto(next.tables), open.prepared
		w.server.stored, w.serial, w.open = next, next.serial, nil
		return nil
	})
}

func (w *writer) CheckNotReplaced(ctx context.Context) error {
	if err := w.Rollback(ctx); err != nil {
		return err
	}
	return w.call(ctx, opRead, "serial", w.checkSerial)
}

// checkSerial notices a backup that was restored under this leader.
func (w *writer) checkSerial() error {
	if w.server.serial != w.serial {
		return fault.New(fault.LeaseLost, "the state on the target was replaced while this instance led", "it goes on from that state by itself")
	}
	return nil
}

func (o *openTransaction) hasWritten(name schema.Name) bool {
	before, now := o.base[name].rows, o.tables[name].rows
	return len(before) != len(now) || len(before) > 0 && &before[0] != &now[0]
}

// seeCommitsIn takes up the chunks that have committed meanwhile, in the tables that the transaction has not written. One that
// commits into a table which it has written is lost, as a row of it might be on a real server.
func (o *openTransaction) seeCommitsIn(present database) {
	for name, t := range present {
		if !o.hasWritten(name) {
			o.base[name], o.tables[name] = t, t
		}
	}
}

// mergedInto returns the present tables with the transaction's rows. An index may have been built meanwhile.
func (o *openTransaction) mergedInto(present database) database {
	present = maps.Clone(present)
	for name, t := range o.tables {
		if o.hasWritten(name) {
			present[name] = table{present[name].layout, t.rows}
		}
	}
	return present
}

func (w *writer) StoreXA(ctx context.Context, xid string, part int, b *change.Batch) error {
	return w.write(ctx, opApply, func(open *openTransaction) error {
		if slices.ContainsFunc(open.prepared, func(p xaPart) bool { return p.xid == xid && p.part == part }) {
			return serverError(server.ErrDuplicateKey, "Duplicate entry for a stored XA transaction")
		}
		stored := xaPart{xid: xid, part: part}
		for _, c := range b.Changes {
			w.process.world.checkNotSecret(c.Table.Name, c.Before, c.After)
			stored.changes = append(stored.changes, rowChange{table: c.Table.Name, before: decodeRow(c.Before), after: decodeRow(c.After)})
		}
		open.prepared = append(slices.Clip(open.prepared), stored)
		return nil
	})
}

// storedParts returns the XA transactions as this connection sees them.
func (w *writer) storedParts() []xaPart {
	if w.open != nil {
		return w.open.prepared
	}
	return w.server.prepared
}

func (w *writer) StoredXA(ctx context.Context, xid string, part int, definition func(schema.Name) *schema.Table, commit *change.Commit) (*change.Batch, error) {
	return ask(ctx, w.connection, opRead, "xa", func() (*change.Batch, error) {
		at := slices.IndexFunc(w.storedParts(), func(p xaPart) bool { return p.xid == xid && p.part == part })
		if at < 0 {
			return nil, nil
		}
		b := &change.Batch{}
		for _, c := range w.storedParts()[at].changes {
			if t := definition(c.table); t != nil {
				b.Changes = append(b.Changes, change.Change{Table: t, Before: c.before.encode(), After: c.after.encode(), Cascades: true, Commit: commit})
			}
		}
		return b, nil
	})
}

func (w *writer) PreparedXA(ctx context.Context) ([]string, error) {
	return ask(ctx, w.connection, opRead, "xids", func() (xids []string, _ error) {
		for _, p := range w.storedParts() {
			if p.part == 0 {
				xids = append(xids, p.xid)
			}
		}
		return xids, nil
	})
}

func (w *writer) discardXA(ctx context.Context, matches func(xaPart) bool) error {
	return w.write(ctx, opApply, func(open *openTransaction) error {
		open.prepared = slices.DeleteFunc(slices.Clone(open.prepared), matches)
		return nil
	})
}

func (w *writer) DiscardXA(ctx context.Context, xid string) error {
	return w.discardXA(ctx, func(p xaPart) bool { return p.xid == xid })
}

func (w *writer) DiscardAllXA(ctx context.Context, prefix string) error {
	return w.discardXA(ctx, func(p xaPart) bool { return strings.HasPrefix(p.xid, prefix) })
}

func (w *writer) RenameXA(ctx context.Context, xid, name string) error {
	return w.write(ctx, opApply, func(open *openTransaction) error {
		open.prepared = slices.Clone(open.prepared)
		for i := range open.prepared {
			if open.prepared[i].xid == xid {
				open.prepared[i].xid = name
			}
		}
		return nil
	})
}

func (w *writer) OwnReplication(context.Context, position.Position) (doubt.ReplicaSigns, bool, error) {
	return doubt.ReplicaSigns{}, false, nil
}

// chunkWriter writes chunks. Like the real one, it connects again after an error.
type chunkWriter struct {
	leader *writer
}

func (w *writer) ChunkWriter(int) replay.ChunkWriter {
	return chunkWriter{leader: w}
}

func (chunkWriter) Close() {}

func (c chunkWriter) Load(ctx context.Context, slot schema.Name, to *apply.Target, chunk *change.Chunk, _ target.Writes, progress func() target.ChunkProgress) error {
	conn, onTarget, detail := c.leader.reconnect(), c.leader.server, slot.Table+string(chunk.End)
	mayWrite := func() error { return cmp.Or(c.leader.checkFence(), c.leader.checkSerial()) }
	reached, err := ask(ctx, conn, opApply, detail, func() (target.ChunkProgress, error) { return progress(), mayWrite() })
	if err != nil {
		return err
	}
	return conn.call(ctx, opChunkCommit, detail, func() error {
		if err := mayWrite(); err != nil { // A new leader would have ended this transaction.
			return err
		}
		tables, upsert := maps.Clone(onTarget.tables), *to
		upsert.Exact = false
		for _, r := range chunk.Rows {
			conn.process.world.checkNotSecret(to.Name(), r)
			if err := tables.writeRow(&upsert, change.Change{Table: to.Source(), After: r}); err != nil {
				return err
			}
		}
		onTarget.tables, onTarget.records = tables, slices.Clone(onTarget.records)
		for i := range onTarget.records {
			if record := &onTarget.records[i]; record.Target == slot {
				record.Phase, record.Rows = tablestate.PhaseCopying, record.Rows+int64(len(chunk.Rows))
				if reached.Cursor != nil || reached.Final {
					record.Cursor, record.Copied = reached.Cursor, reached.Final
				}
			}
		}
		return nil
	})
}
