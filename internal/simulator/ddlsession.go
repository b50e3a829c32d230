package simulator

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/replicatord/replicatord/internal/schemachange"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/schema"
)

// ddlSession holds the lock for DDL. Its statements commit by themselves, and no token is checked for them.
type ddlSession struct {
	catalog
	*connection
}

// ddlLocks holds the connections that have the two locks for DDL.
type ddlLocks struct{ statements, build *connection }

func (l *ddlLocks) alive() bool { return l.statements.alive() || l.build.alive() }

func (w *writer) Define(ctx context.Context, work func(schemachange.DDLSession) error) error {
	return w.define(ctx, &w.server.ddlHolder.statements, work)
}

func (w *writer) Build(ctx context.Context, _ time.Duration, work func(schemachange.DDLSession) error) error {
	return w.define(ctx, &w.server.ddlHolder.build, work)
}

func (w *writer) StopBuild(ctx context.Context) error {
	return w.call(ctx, opRead, "stop build", func() error {
		if build := w.server.ddlHolder.build; build.alive() && build.process == w.process {
			build.Close()
		}
		return nil
	})
}

// StaysLocked finds a reader in the way now and then.
func (w *writer) StaysLocked(ctx context.Context, tables []schema.Name, limit time.Duration) bool {
	const longestReader = 3 * time.Second
	if w.process.pick(8, "reader of "+tables[0].Table) > 0 {
		return false
	}
	reader := time.Duration(w.process.pick(int(longestReader), "reading "+tables[0].Table))
	return clock.Sleep(ctx, min(reader, limit)) == nil && reader > limit
}

func (w *writer) define(ctx context.Context, holder **connection, work func(schemachange.DDLSession) error) error {
	conn := w.reconnect()
	defer conn.Close()
	for {
		err := conn.call(ctx, opRead, "ddl lock", func() error {
			if (*holder).alive() {
				return nil
			}
			*holder = conn
			return cmp.Or(w.checkFence(), w.checkSerial())
		})
		if err != nil {
			return err
		}
		if *holder == conn {
			return work(&ddlSession{catalog: catalog{conn: func() *connection { return conn }, server: w.server}, connection: conn})
		}
		if err := clock.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}

func (*ddlSession) ExplicitTimestampDefaults(context.Context) (bool, error) { return true, nil }

func (*ddlSession) MaySetClock(context.Context) (bool, error) { return true, nil }

func (*ddlSession) ZoneOffsets(context.Context, string, []time.Time) ([]time.Duration, error) {
	return nil, notModelled("time zones")
}

func (plainSource) ZoneOffsets(context.Context, string, []time.Time) ([]time.Duration, error) {
	return nil, notModelled("time zones")
}

func (s *ddlSession) Run(ctx context.Context, statements ...string) error {
	for _, sql := range statements {
		if strings.Contains(sql, " ADD KEY ") { // An index takes a while to build.
			time.Sleep(time.Duration(s.process.pick(300, sql)) * time.Millisecond)
		}
		err := s.call(ctx, opDDL, sql, func() error {
			tables, err := runDDL(s.server.tables, sql)
			if err == nil {
				s.server.tables = tables
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *ddlSession) Replay(ctx context.Context, _, statement string) error {
	return s.Run(ctx, statement)
}

func (s *ddlSession) Try(ctx context.Context, trial target.Trial) (before, after *schema.Table, err error) {
	create, statement := trial.Create, trial.Statement
	err = s.call(ctx, opRead, "try", func() (err error) {
		scratch, tables := s.process.config.State().Scratch(), database{}
		if create != "" {
			if tables, err = runDDL(tables, create); err != nil {
				return err
			}
			before = tables.definition(scratch)
		}
		if tables, err = runDDL(tables, statement); err == nil {
			after = tables.definition(scratch)
		}
		return err
	})
	return before, after, err
}
