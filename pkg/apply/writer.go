// Package apply writes rows to a target.
//
// Within a batch only each key's last image counts. Per table it writes one run
// of deletes, then one of upserts, both sorted by key.
//
// Invariants:
//  1. The caller holds a transaction open, and rolls it back on any error. A
//     failed LOAD DATA under autocommit would keep a part of its rows.
//  2. Every statement's row count and warning count are checked. The session is
//     not strict, so a warning is how the server says that it changed a value.
//  3. No error holds row content.
package apply

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/jsondoc"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Writer writes on one session.
type Writer struct {
	conn        *sql.Conn
	server      jsondoc.Target
	localInfile bool
	maxPacket   int

	net   net
	sql   []byte
	cells [][]byte
	text  []byte
}

// NewWriter takes over a go-sql-driver session, and pins its settings.
func NewWriter(ctx context.Context, conn *sql.Conn) (*Writer, error) {
	info, err := server.Describe(ctx, conn)
	if err != nil {
		return nil, err
	}
	w := &Writer{conn: conn, server: jsondoc.Target{Info: info}}
	if _, err := conn.ExecContext(ctx, info.SessionSQL()); err != nil {
		return nil, server.Explain(err)
	}
	if !info.MariaDB {
		if w.server.FoldsHours, err = server.Value[bool](ctx, conn, jsondoc.FoldsHoursSQL); err != nil {
			return nil, err
		}
	}
	err = conn.QueryRowContext(ctx, "SELECT @@global.local_infile, @@session.max_allowed_packet").Scan(&w.localInfile, &w.maxPacket)
	return w, server.Explain(err)
}

// Router says where a table's changes go; nil drops them.
type Router func(*schema.Table) (*Target, error)

// Apply writes a batch.
func (w *Writer) Apply(ctx context.Context, b *change.Batch, route Router) error {
	start := 0
	for _, s := range b.Savepoints {
		if err := w.applyRun(ctx, b.Changes[start:s.Before], route); err != nil {
			return err
		}
		// The server compares the names, by the same rules as the source did.
		statement := "SAVEPOINT "
		if s.Rollback {
			statement = "ROLLBACK TO "
		}
		if _, err := w.conn.ExecContext(ctx, statement+server.Ident(s.Name)); err != nil {
			return server.Explain(err)
		}
		start = s.Before
	}
	return w.applyRun(ctx, b.Changes[start:], route)
}

func (w *Writer) applyRun(ctx context.Context, changes []change.Change, route Router) error {
	var tables []*schema.Table
	byTable := map[*schema.Table][]uint32{}
	for i := range changes {
		t := changes[i].Table
		indexes, seen := byTable[t]
		if !seen {
			tables = append(tables, t)
		}
		byTable[t] = append(indexes, uint32(i))
	}
	for _, table := range tables {
		t, err := route(table)
		if err != nil {
			return err
		}
		if t == nil {
			continue
		}
		w.net.collapse(changes, byTable[table], t.Exact)
		err = w.writeNet(ctx, t)
		w.net.release()
		if err != nil {
			return t.at(err)
		}
	}
	return nil
}

func (w *Writer) writeNet(ctx context.Context, t *Target) error {
	n := &w.net
	deleted, err := w.delete(ctx, t, n.deletes)
	if err != nil {
		return err
	}
	if deleted > len(n.deletes) || t.Exact && deleted < len(n.deletes) {
		return drift(fmt.Sprintf("the source deleted %d rows, and the same keys match %d here", len(n.deletes), deleted))
	}
	evicted, err := w.upsert(ctx, t, n.upserts)
	if err == nil && t.Exact && evicted > n.replaced {
		return drift(fmt.Sprintf("%d rows here have keys that were free on the source", evicted-n.replaced))
	}
	return err
}

// Load writes a chunk over whatever rows have its keys.
func (w *Writer) Load(ctx context.Context, t *Target, chunk *change.Chunk) error {
	_, err := w.upsert(ctx, t, chunk.Rows)
	return t.at(err)
}

func (t *Target) at(err error) error {
	return fault.At("writing "+t.name.String()+" on the target", err)
}

func drift(what string) error {
	return fault.New(fault.TargetDrift, what,
		"something else wrote to this table, or the source changed it without logging; stop that, then copy the table again")
}
