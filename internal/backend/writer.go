package backend

import (
	"context"
	"sync"

	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/schemachange"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// writer is a Store whose instance leads.
type writer struct {
	*target.Leader
	store *Store
}

func (w *writer) TookOver() bool { return w.Leader.TookOver }

func (w *writer) Maintain(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var warming sync.WaitGroup
	defer warming.Wait()
	defer stop()
	warming.Go(func() { w.Warm(ctx) })
	return w.KeepAlive(ctx)
}

func (w *writer) Definition(ctx context.Context, table schema.Name) (*schema.Table, error) {
	return w.store.Definition(ctx, table)
}

func (w *writer) RequestVerification(ctx context.Context, v *target.Verification) error {
	return w.Use(func(s *target.Store) error { return s.RequestVerification(ctx, v) })
}

func (w *writer) OwnReplication(ctx context.Context, mark position.Position) (signs doubt.ReplicaSigns, reached bool, err error) {
	err = w.Use(func(s *target.Store) (err error) {
		signs, reached, err = s.OwnReplication(ctx, mark)
		return err
	})
	return signs, reached, err
}

func (w *writer) ChunkWriter(n int) replay.ChunkWriter { return w.Loader(n) }

func (w *writer) EarlyWriter(n int) replay.EarlyWriter { return w.Leader.EarlyWriter(n) }

func (w *writer) Define(ctx context.Context, work func(schemachange.DDLSession) error) error {
	return w.Leader.Define(ctx, func(s *target.DDLSession) error {
		lend := func(_ context.Context, use func(*server.Conn) error) error { return use(s.Conn) }
		return work(ddlSession{session: s, inspector: inspector{withConn: lend}})
	})
}

type ddlSession struct {
	inspector
	session *target.DDLSession
}

func (d ddlSession) Run(ctx context.Context, statements ...string) error {
	return d.session.Run(ctx, statements...)
}

func (d ddlSession) Replay(ctx context.Context, settings, statement string) error {
	return d.session.Replay(ctx, settings, statement)
}

func (d ddlSession) Try(ctx context.Context, t target.Trial) (before, after *schema.Table, err error) {
	return d.session.Try(ctx, t)
}

func (d ddlSession) HasTriggers(ctx context.Context, table schema.Name) (bool, error) {
	return d.session.HasTriggers(ctx, table)
}

func (d ddlSession) ExplicitTimestampDefaults(ctx context.Context) (bool, error) {
	on, err := server.Value[bool](ctx, d.session.Conn.Conn, "SELECT @@explicit_defaults_for_timestamp")
	return on, fault.At("target", err)
}
