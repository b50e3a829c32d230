package backend

import (
	"context"
	"errors"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/checksum"
	"github.com/replicatord/replicatord/internal/copier"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/stream"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/internal/visibility"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
	"github.com/replicatord/replicatord/pkg/snapshot"
)

// sourceConn adds to a connection what needs further connections, or the checks of package check.
type sourceConn struct {
	*source.Source
	evaluator *evaluator
	servers   *Servers
	// progress carries the session's own view of the source to the watch on the addresses. Each value sets off one look.
	progress chan source.Progress
}

func newSource(src *source.Source, servers *Servers) *sourceConn {
	return &sourceConn{Source: src, evaluator: &evaluator{endpoint: src.Endpoint, identity: src.Info.Identity}, servers: servers, progress: make(chan source.Progress, 1)}
}

func (s *sourceConn) Evaluate(ctx context.Context, query string, visit func(first, second []byte)) error {
	return s.evaluator.Evaluate(ctx, query, visit)
}

func (s *sourceConn) Close() {
	s.evaluator.close()
	s.Source.Close()
}

func (s *sourceConn) Profile() source.Profile {
	return source.Profile{Info: s.Info, Endpoint: s.Endpoint, Defaults: s.Defaults, SnapshotOnly: s.SnapshotOnly}
}

func (s *sourceConn) OpenBinlog(ctx context.Context, c binlog.Config) (stream.Reader, error) {
	r, err := binlog.Resume(ctx, s.Source, c)
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (s *sourceConn) ChunkReader(ctx context.Context) copier.ChunkReader {
	return snapshot.NewReader(ctx, s.Endpoint, s.Info.Identity)
}

func (s *sourceConn) OpenView(ctx context.Context, where string) (visibility.View, error) {
	v, err := snapshot.NewReader(ctx, s.Endpoint, s.Info.Identity).NewView(where)
	if err != nil {
		return nil, err
	}
	if err := v.Watch(); err != nil {
		v.Close()
		return nil, err
	}
	return view{View: v, source: s.Source}, nil
}

func (s *sourceConn) AnyDefinition(ctx context.Context, table schema.Name) (*schema.Table, error) {
	return schema.Read(ctx, s.Conn.Conn, table)
}

func (s *sourceConn) ColumnNames(ctx context.Context, tables []schema.Name) (map[schema.Name][]string, error) {
	columns, byDatabase := map[schema.Name][]string{}, map[string][]string{}
	for _, name := range tables {
		byDatabase[name.Database] = append(byDatabase[name.Database], name.Table)
	}
	for database, names := range byDatabase {
		rows, err := server.Records(ctx, s.Conn.Conn, "SELECT table_schema d, table_name t, column_name c FROM information_schema.columns WHERE table_schema="+
			server.String(database)+" AND table_name IN ("+server.List(names, server.String)+")")
		if err != nil {
			return nil, fault.At("source", err)
		}
		for _, row := range rows {
			name := schema.Name{Database: row["d"], Table: row["t"]}
			columns[name] = append(columns[name], row["c"])
		}
	}
	return columns, nil
}

// FindMissing uses the session's connection to the source, and a new one to the target.
func (s *sourceConn) FindMissing(ctx context.Context, scanner checksum.Scanner, subset *checksum.Subset, report func(cursor string)) error {
	conn, err := server.Connect(ctx, s.servers.Config.Target)
	if err != nil {
		return fault.At("target", err)
	}
	defer conn.Close()
	scanner.Sessions = [2]checksum.Session{checksum.Source: checksum.On(s.Conn), checksum.Target: checksum.On(conn)}
	return scanner.Missing(ctx, subset, report)
}

func (s *sourceConn) CheckBinlog(ctx context.Context) error { return check.Binlog(ctx, s.Source) }

func (s *sourceConn) CheckLogged(ctx context.Context, databases []string) error {
	return check.Logged(ctx, s.Source, databases)
}

func (s *sourceConn) CheckHistory(ctx context.Context, p position.Position) (bool, error) {
	return check.Continues(ctx, s.Source, p)
}

func (s *sourceConn) Probe(ctx context.Context, at position.Position) (position.Position, error) {
	return check.Probe(ctx, s.Source, at)
}

func (s *sourceConn) Restarts(ctx context.Context, since position.Position) ([]check.Restart, error) {
	return check.Restarts(ctx, s.Source, since)
}

func (s *sourceConn) ExplainUnseen(ctx context.Context, unmatched *fault.Error, database string) error {
	return check.Unseen(ctx, s.Conn, unmatched, database)
}

func (s *sourceConn) ExplainDenied(ctx context.Context, err error, database string) error {
	return check.Denied(ctx, s.Conn, err, "SELECT", database)
}

func (s *sourceConn) Caveats(ctx context.Context, tr translate.Translator, t *schema.Table) error {
	return check.Caveats(ctx, s.Conn, tr, t, s.servers.Config.Objects.Has(objectstate.Triggers))
}

func (s *sourceConn) Advice(ctx context.Context, rules *filter.Rules, store session.Store) error {
	advice := []error{check.Managed("source", s.Info), check.BinlogRisks(ctx, s.Source)}
	asked := map[string]bool{}
	for _, p := range rules.Tables {
		if database, named := p.Database(); named && p.HasTableWildcard() && !asked[database] {
			asked[database] = true
			advice = append(advice, check.SeesAll(ctx, s.Conn, database))
		}
	}
	if store != nil {
		transport := store.(*Store).withConn(ctx, func(conn *server.Conn) error { return check.Transport(ctx, s.Conn, conn) })
		advice = append(advice, check.Managed("target", store.Info()), transport)
	}
	return errors.Join(advice...)
}

// view is a read view together with the source that tells its marks.
type view struct {
	*snapshot.View
	source *source.Source
}

func (v view) BeginBetweenMarks(listXA bool) (source.Bracket, error) {
	return v.source.BeginView(v.Batch, listXA)
}

func (v view) Probe(p *snapshot.Prober, reference visibility.View, transactions []snapshot.Uncertain) (snapshot.Evidence, error) {
	if reference == nil {
		return p.Probe(v.View, nil, transactions)
	}
	return p.Probe(v.View, reference.(view).View, transactions)
}
