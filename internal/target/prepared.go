package target

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// An XA transaction's rows are logged when it is prepared, and its outcome may
// come any time later. They wait here, committed with the position that passes
// them, one part for each batch.

// A piece fits the smallest usual max_allowed_packet even if escaping doubles it.
const pieceBytes = 256 << 10

func (c Config) ofXA(xid string) string {
	return c.table(preparedTable) + c.mine() + " AND xid=" + server.String(xid)
}

// StoreXA stores the nth batch of an XA transaction, in the open transaction.
func (l *Leader) StoreXA(ctx context.Context, xid string, n int, b *change.Batch) error {
	return l.inTransaction(ctx, func(s *Store) error {
		for i, piece := range slices.Collect(slices.Chunk(encodePart(b), pieceBytes)) {
			_, err := s.ExecContext(ctx, fmt.Sprintf("INSERT INTO %s VALUES (%s, %s, %d, %d, %s)",
				s.table(preparedTable), server.String(s.Pipeline), server.String(xid), n, i, cell.AppendBinary(nil, piece)))
			if err != nil {
				return at(server.ExplainData(err))
			}
		}
		return nil
	})
}

// StoredXA returns the nth batch of an XA transaction, or nil after the last. It
// leaves out the rows of tables for which definition gives nil.
func (l *Leader) StoredXA(ctx context.Context, xid string, n int, definition func(schema.Name) *schema.Table, commit *change.Commit) (*change.Batch, error) {
	var data bytes.Buffer
	err := l.Use(func(s *Store) error {
		pieces, err := server.Records(ctx, s.Conn.Conn, fmt.Sprintf("SELECT data FROM %s AND part=%d ORDER BY piece", s.ofXA(xid), n))
		for _, piece := range pieces {
			data.WriteString(piece["data"])
		}
		return at(err)
	})
	if err != nil || data.Len() == 0 {
		return nil, err
	}
	return decodePart(data.Bytes(), definition, commit)
}

// DiscardXA forgets an XA transaction, in the open transaction.
func (l *Leader) DiscardXA(ctx context.Context, xid string) error {
	return l.change(ctx, "DELETE FROM "+l.session.ofXA(xid))
}

// DiscardAllXA is DiscardXA for all whose names start with this prefix.
func (l *Leader) DiscardAllXA(ctx context.Context, prefix string) error {
	return l.change(ctx, "DELETE FROM "+l.session.table(preparedTable)+l.session.mine()+" AND xid LIKE "+server.String(prefix+"%"))
}

// RenameXA gives an XA transaction another name, in the open transaction.
func (l *Leader) RenameXA(ctx context.Context, xid, name string) error {
	s := l.session
	return l.change(ctx, "UPDATE "+s.table(preparedTable)+" SET xid="+server.String(name)+s.mine()+" AND xid="+server.String(xid))
}

// PreparedXA lists the XA transactions that wait for their outcome.
func (l *Leader) PreparedXA(ctx context.Context) (xids []string, err error) {
	err = l.Use(func(s *Store) error {
		records, err := server.Records(ctx, s.Conn.Conn, "SELECT DISTINCT xid FROM "+s.table(preparedTable)+s.mine())
		for _, r := range records {
			xids = append(xids, r["xid"])
		}
		return at(err)
	})
	return xids, err
}
