package simulator

import (
	"context"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/encoding/gtid"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// sourceConn is a session's connection to the source.
type sourceConn struct {
	plainSource
	*connection
	server *sourceServer
	info   server.Info
}

func (s *sourceConn) Profile() source.Profile {
	return source.Profile{Info: s.info, Defaults: source.Defaults{Engine: "InnoDB", UTC: true, ExplicitTimestamps: true}}
}

func (s *sourceConn) Head(ctx context.Context) (position.Position, error) {
	return ask(ctx, s.connection, opRead, "head", func() (position.Position, error) { return s.server.head(), nil })
}

func (s *sourceConn) End(ctx context.Context) (position.Position, error) { return s.Head(ctx) }

func (s *sourceConn) Keeps(ctx context.Context, p position.Position) (bool, error) {
	return ask(ctx, s.connection, opRead, "keeps", func() (bool, error) {
		n, err := s.server.locate(p)
		return err == nil && n >= s.server.purged, nil
	})
}

func (s *sourceConn) Definition(ctx context.Context, name schema.Name) (*schema.Table, error) {
	return ask(ctx, s.connection, opDefinition, name.Table, func() (*schema.Table, error) {
		t, err := s.server.last().tables.get(name)
		if err != nil {
			return nil, err
		}
		return new(*t.describe(name)), nil // The daemon tells definitions apart by their addresses.
	})
}

func (s *sourceConn) AnyDefinition(ctx context.Context, name schema.Name) (*schema.Table, error) {
	return s.Definition(ctx, name)
}

func (s *sourceConn) Catalog(ctx context.Context, _ func(string) bool) (source.Catalog, error) {
	return ask(ctx, s.connection, opRead, "catalog", func() (source.Catalog, error) {
		return source.Catalog{Collations: map[string]string{sourceDatabase: tableCollation}, Tables: s.server.last().tables.names()}, nil
	})
}

func (s *sourceConn) ColumnNames(ctx context.Context, names []schema.Name) (map[schema.Name][]string, error) {
	return ask(ctx, s.connection, opRead, "columns", func() (map[schema.Name][]string, error) {
		columns := map[schema.Name][]string{}
		for _, name := range names {
			if t, exists := s.server.last().tables[name]; exists {
				for _, c := range t.columns {
					columns[name] = append(columns[name], c.name)
				}
			}
		}
		return columns, nil
	})
}

func (s *sourceConn) Continues(ctx context.Context, p position.Position) error {
	return s.call(ctx, opRead, "continues", func() error {
		_, err := s.server.locate(p)
		return err
	})
}

// Rebase moves no position, since each failover that loses a transaction is taken for a lossy one.
func (s *sourceConn) Rebase(ctx context.Context, p position.Position) (source.Rebased, error) {
	return source.Rebased{Position: p}, s.Continues(ctx, p)
}

func (*sourceConn) Provenance(_ context.Context, p position.Position) (position.Provenance, error) {
	set, _ := gtid.ParseSet(p.GTIDs)
	return position.Provenance{Known: true, Copied: set.Latest().String()}, nil
}

func (*sourceConn) WithGTIDs(context.Context, position.Position) (position.Position, error) {
	return position.Position{}, notModelled("a change of gtid_mode")
}

func (*sourceConn) Relation(context.Context, schema.Name, bool) (source.Relation, error) {
	return source.Hidden, notModelled("writes that are logged as statements")
}

func (s *sourceConn) Files(ctx context.Context) ([]source.File, error) {
	return ask(ctx, s.connection, opRead, "files", func() (files []source.File, _ error) {
		for n := len(s.server.log); n >= s.server.purged; n-- {
			if end := s.server.after(n); len(files) == 0 || files[0].Name != end.File {
				files = slices.Insert(files, 0, source.File{Name: end.File, Size: end.Offset})
			}
		}
		return files, nil
	})
}

func (s *sourceConn) CheckHistory(ctx context.Context, p position.Position) (bool, error) {
	return false, s.Continues(ctx, p)
}

func (s *sourceConn) Restarts(ctx context.Context, since position.Position) ([]check.Restart, error) {
	return ask(ctx, s.connection, opRead, "restarts", func() (restarts []check.Restart, err error) {
		n, err := s.server.locate(since)
		for _, t := range s.server.log[n:] {
			isListed := s.server.after(t.number).File >= s.server.after(s.server.purged).File
			if t.followsCrash && isListed && err == nil {
				restarts = append(restarts, check.Restart{At: s.server.after(t.number), After: check.Crash})
			}
		}
		return restarts, nil
	})
}

// Visible waits a moment, as the real one does.
func (s *sourceConn) Visible(ctx context.Context, p position.Position) (source.Visibility, error) {
	return s.awaitVisible(ctx, func() source.Visibility {
		switch n, err := s.server.locate(p); {
		case p.Mode == position.GTID && (err != nil || n > s.server.visible()):
			return source.NotYet
		case p.Mode == position.File && s.server.visible() < len(s.server.log):
			return source.AskRows
		}
		return source.Visible
	})
}

func (s *sourceConn) HeadVisible(ctx context.Context, head position.Position) (source.Visibility, error) {
	if head.Mode == position.GTID {
		head.GTIDs = s.server.log[min(int(head.Offset)/transactionBytes, len(s.server.log))-1].gtids
	}
	return s.Visible(ctx, head)
}

func (s *sourceConn) awaitVisible(ctx context.Context, look func() source.Visibility) (source.Visibility, error) {
	seen, err := ask(ctx, s.connection, opRead, "visible", func() (source.Visibility, error) { return look(), nil })
	if seen != source.Visible && err == nil {
		time.Sleep(30 * time.Millisecond)
		return ask(ctx, s.connection, opRead, "visible", func() (source.Visibility, error) { return look(), nil })
	}
	return seen, err
}

func (s *sourceConn) Committing(ctx context.Context) (source.Committing, error) {
	return ask(ctx, s.connection, opRead, "committing", func() (source.Committing, error) { return s.server.committing(), nil })
}

func (s *sourceServer) committing() source.Committing {
	return source.Committing{Count: len(s.log) - s.visible(), Ordered: true}
}

// Exceeds takes every other table for a large one, whose indexes are built after its rows.
func (s *sourceConn) Exceeds(_ context.Context, name schema.Name, _ int) (bool, error) {
	return s.process.pick(2, name.Table) == 0, nil
}

// plainSource answers for a source that is set up well, has nothing unusual, and keeps our clock.
type plainSource struct{}

func (plainSource) Now() time.Time                  { return time.Now() }
func (plainSource) Age(t time.Time) time.Duration   { return max(time.Since(t), 0) }
func (plainSource) ReadClock(context.Context) error { return nil }

func (plainSource) CheckBinlog(context.Context) error           { return nil }
func (plainSource) CheckLogged(context.Context, []string) error { return nil }
func (plainSource) CheckAddresses(context.Context) error        { return nil }
func (plainSource) Filtered(context.Context) (bool, error)      { return false, nil }

func (plainSource) WatchAddresses(context.Context, session.Member) error               { return nil }
func (plainSource) Advice(context.Context, *filter.Rules, session.Store) error         { return nil }
func (plainSource) Caveats(context.Context, translate.Translator, *schema.Table) error { return nil }
func (plainSource) ExplainUnseen(_ context.Context, f *fault.Error, _ string) error    { return f }
func (plainSource) ExplainDenied(_ context.Context, err error, _ string) error         { return err }
func (plainSource) UnloggedGTIDs(context.Context, position.Position) (string, error)   { return "", nil }
func (plainSource) Headroom(context.Context, position.Position) (*uint64, error)       { return nil, nil }
func (plainSource) UTF8(_ context.Context, text string, _ uint16) (string, error)      { return text, nil }
func (plainSource) Size(context.Context, schema.Name) (source.Size, error)             { return source.Size{}, nil }
func (plainSource) EngineOf(context.Context, schema.Name) (string, error)              { return "InnoDB", nil }

func (plainSource) Probe(_ context.Context, at position.Position) (position.Position, error) {
	return at, nil
}
