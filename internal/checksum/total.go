package checksum

import (
	"context"

	"github.com/replicatord/replicatord/internal/encoding/keyrange"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/snapshot"
)

func (t *Table) totalSQL(on Side) []byte {
	return t.query(on, keyrange.Query{}).Select("CONCAT_WS(' ', COUNT(*), SUM(" + t.sides[on].checksum + "))")
}

// TotalIn returns the number of the source's rows under a read view, and the sum of their checksums.
func (t *Table) TotalIn(view *snapshot.View) (total string, err error) {
	err = view.Select(t.sides[Source].table, t.totalSQL(Source), 1, func(row change.Row) {
		cell, _ := row.Next()
		total = string(cell)
	})
	return total, err
}

// TotalOnTarget is TotalIn for the target.
func (t *Table) TotalOnTarget(ctx context.Context, conn *server.Conn) (string, error) {
	return server.Value[string](ctx, conn.Conn, string(t.totalSQL(Target)))
}
