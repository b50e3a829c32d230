package backend

import (
	"context"

	"github.com/replicatord/replicatord/internal/checksum"
	"github.com/replicatord/replicatord/internal/collation"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/internal/verify"
	"github.com/replicatord/replicatord/internal/visibility"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/snapshot"
)

// comparison holds the connections of one verification.
type comparison struct {
	writer *writer
	source source.Profile
	// scanning holds the scan's connection to each server, and looking reads candidates on the source beside that.
	scanning [2]*server.Conn
	looking  *source.Source
}

func (w *writer) ConnectForComparison(ctx context.Context, from source.Profile) (_ verify.Connections, err error) {
	c := &comparison{writer: w, source: from}
	if c.looking, err = source.Connect(ctx, from.Endpoint); err == nil && c.looking.Info.Identity != from.Info.Identity {
		err = server.ErrMoved()
	}
	for side, endpoint := range [2]server.Endpoint{checksum.Source: from.Endpoint, checksum.Target: w.store.config.Target} {
		if err == nil {
			c.scanning[side], err = server.Connect(ctx, endpoint)
		}
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *comparison) Close() {
	for _, conn := range c.scanning {
		if conn != nil {
			conn.Close()
		}
	}
	if c.looking != nil {
		c.looking.Close()
	}
}

func (c *comparison) Rows(b *tableset.Binding, servers translate.Servers, source collation.Source) verify.Rows {
	return &comparedRows{comparison: c, binding: b, table: checksum.NewTable(b.Projection, b.Definition, servers, source)}
}

// comparedRows is one table on both servers.
type comparedRows struct {
	comparison *comparison
	binding    *tableset.Binding
	table      *checksum.Table
}

func (r *comparedRows) ByKey() bool { return r.table.ByKey }

func (r *comparedRows) FindsSourceRows() bool { return r.table.FindsSourceRows() }

func (r *comparedRows) Describe(id checksum.ID) string { return r.table.Describe(id) }

func (r *comparedRows) Scan(ctx context.Context, scanner checksum.Scanner) error {
	scanner.Sessions = [2]checksum.Session{checksum.On(r.comparison.scanning[checksum.Source]), checksum.On(r.comparison.scanning[checksum.Target])}
	return scanner.Scan(ctx, r.table)
}

func (r *comparedRows) OnSource(ctx context.Context, ids []checksum.ID) (checksum.Marks, error) {
	return r.table.Look(ctx, checksum.On(r.comparison.looking.Conn), checksum.Source, ids)
}

func (r *comparedRows) InView(ctx context.Context, v visibility.View, ids []checksum.ID) (checksum.Marks, error) {
	return r.table.Look(ctx, checksum.In(v.(view).View), checksum.Source, ids)
}

func (r *comparedRows) OnTarget(ctx context.Context, ids []checksum.ID) (checksum.Marks, error) {
	return ask(ctx, r.comparison.writer.store.inspector, func(conn *server.Conn) (checksum.Marks, error) {
		return r.table.Look(ctx, checksum.On(conn), checksum.Target, ids)
	})
}

func (r *comparedRows) TotalInView(ctx context.Context, v visibility.View) (string, error) {
	return r.table.Total(ctx, checksum.In(v.(view).View), checksum.Source)
}

func (r *comparedRows) TotalOnTarget(ctx context.Context) (string, error) {
	return ask(ctx, r.comparison.writer.store.inspector, func(conn *server.Conn) (string, error) { return r.table.Total(ctx, checksum.On(conn), checksum.Target) })
}

func (r *comparedRows) Read(ctx context.Context, ids []checksum.ID, rows *change.Chunk) error {
	const ample = 16 << 20
	from := r.comparison.source
	reader := snapshot.NewReader(ctx, from.Endpoint, from.Info.Identity)
	defer reader.Close()
	v, err := reader.NewView(r.table.Where(checksum.Source, ids))
	if err != nil {
		return err
	}
	defer v.Close()
	return v.Read(r.binding.Projection.Source, ample, rows)
}

func (r *comparedRows) Replace(ctx context.Context, ids []checksum.ID, now *change.Commit, write func() error) error {
	remove := ""
	if len(ids) > 0 {
		remove = r.binding.Projection.RemoveRowsSQL(r.binding.Definition.Name, now) + " AND " + r.table.Where(checksum.Target, ids)
	}
	return r.comparison.writer.Repair(ctx, remove, write)
}
