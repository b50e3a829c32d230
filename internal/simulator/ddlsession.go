package simulator

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/replicatord/replicatord/internal/schemachange"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/pkg/schema"
)

// ddlSession holds the lock for DDL. Its statements commit by themselves, and no token is checked for them.
type ddlSession struct {
	catalog
	*connection
}

func (w *writer) Define(ctx context.Context, work func(schemachange.DDLSession) error) error {
	conn := w.reconnect()
	defer conn.Close()
	for {
		err := conn.call(ctx, opRead, "ddl lock", func() error {
			if w.server.ddlHolder.alive() {
				return nil
			}
			w.server.ddlHolder = conn
			return cmp.Or(w.checkFence(), w.checkSerial())
		})
		if err != nil {
			return err
		}
		if w.server.ddlHolder == conn {
			return work(&ddlSession{catalog: catalog{conn: func() *connection { return conn }, server: w.server}, connection: conn})
		}
		if err := clock.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}

func (*ddlSession) ExplicitTimestampDefaults(context.Context) (bool, error) { return true, nil }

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

func (s *ddlSession) Try(ctx context.Context, create, _, statement string) (before, after *schema.Table, err error) {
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
