package pipeline

import (
	"context"
	"errors"

	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

func (s *session) streamConfig(from position.Position, table func(schema.Name) (*schema.Table, error)) binlog.Config {
	return binlog.Config{Source: s.source.Endpoint, From: from, Table: table, BatchBytes: s.Config.BatchBytes, Details: s.rules.Detailed()}
}

func noTables(schema.Name) (*schema.Table, error) { return nil, nil }

// statementsConfig is for a reader that only looks at the statements up to a position.
func (s *session) statementsConfig(until position.Position) binlog.Config {
	config := s.streamConfig(s.position, noTables)
	config.Until, config.PassWrites = &until, true
	return config
}

// only has a reader decode these tables' rows.
func (s *session) only(tables []*table) func(schema.Name) (*schema.Table, error) {
	definitions := map[schema.Name]*schema.Table{}
	for _, t := range tables {
		definitions[t.Source] = t.Definition
	}
	return func(name schema.Name) (*schema.Table, error) {
		return definitions[s.rules.Name(name.Database, name.Table)], nil
	}
}

// rangeConfig is for a second reader. It goes by file, which names any point.
func (s *session) rangeConfig(from, until position.Position, table func(schema.Name) (*schema.Table, error)) binlog.Config {
	config := s.streamConfig(position.Position{Mode: position.File, Server: from.Server, File: from.File, Offset: from.Offset}, table)
	config.Until, config.BatchBytes = &until, config.BatchBytes/4
	return config
}

// scan shows each batch, with its statement or nil, to visit. It ends well at
// binlog.ErrUntil, from the reader or from visit.
func (s *session) scan(ctx context.Context, config binlog.Config, visit func(*change.Batch, *route.DDL) error) error {
	stream, err := binlog.Connect(ctx, config)
	if err != nil {
		return err
	}
	defer stream.Close()
	for err == nil {
		var b *change.Batch
		if b, err = stream.NextWithin(idleWait); b == nil {
			continue
		}
		var d *route.DDL
		if b.Statement != nil {
			d = new(route.DDL)
			*d, err = s.parse(ctx, b.Statement)
		}
		if err == nil {
			err = visit(b, d)
		}
	}
	if errors.Is(err, binlog.ErrUntil) {
		return nil
	}
	return err
}
