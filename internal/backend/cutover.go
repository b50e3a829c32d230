package backend

import (
	"context"
	"fmt"
	"time"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/cutover"
	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/encoding/lineage"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/fence"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// DialSource connects to one of the source's hosts for a cutover.
func (s *Servers) DialSource(ctx context.Context, address string) (cutover.Session, error) {
	host, err := s.Config.SourceAt(address)
	if err != nil {
		return nil, err
	}
	return s.dialForCutover(ctx, host, func(cutoverstate.Record) (filter.Rules, error) { return s.Config.Rules, nil })
}

// DialTarget connects to the target for a cutover. Its binlog is searched only after a switch, by the rules of the opposite direction.
func (s *Servers) DialTarget(ctx context.Context) (cutover.Session, error) {
	return s.dialForCutover(ctx, s.Config.Target, func(r cutoverstate.Record) (filter.Rules, error) {
		if r.Last == nil {
			return filter.Rules{}, cutoverstate.ErrOvertaken()
		}
		opposite, err := s.Config.Opposite(r.Peer().Address, r.Last.Unpaired)
		return opposite.Rules, err
	})
}

func (s *Servers) dialForCutover(ctx context.Context, host server.Endpoint, rules func(cutoverstate.Record) (filter.Rules, error)) (cutover.Session, error) {
	conn, err := server.Connect(ctx, host)
	if err != nil {
		return nil, err
	}
	src, err := source.On(ctx, conn, host)
	if err != nil {
		conn.Close()
		return nil, err
	}
	state := s.State()
	state.Endpoint = host
	return &cutoverSession{
		Store: &target.Store{Config: state, Conn: conn}, Server: fence.Server{Conn: conn, Endpoint: host},
		source: src, counters: source.CounterReader{Dictionary: &src.Dictionary}, rules: rules,
	}, nil
}

// cutoverSession is a cutover.Session. Its Store, its fence and its source share one connection, so that every step runs on the
// session that holds the lock.
type cutoverSession struct {
	*target.Store
	fence.Server
	source   *source.Source
	counters source.CounterReader
	// rules gives those of the pipeline that has this server as its source.
	rules func(cutoverstate.Record) (filter.Rules, error)
}

func (s *cutoverSession) Identity() string { return s.source.Info.Identity }
func (s *cutoverSession) Now() time.Time   { return s.source.Now() }

func (s *cutoverSession) Close() {
	s.counters.Close()
	s.source.Close()
}

func (s *cutoverSession) Head(ctx context.Context) (position.Position, error) {
	return s.source.Head(ctx)
}

func (s *cutoverSession) Probe(ctx context.Context, at position.Position) (position.Position, error) {
	return check.Probe(ctx, s.source, at)
}

func (s *cutoverSession) Search(ctx context.Context, from position.Position, meanwhile func(context.Context) error) (cutoverstate.Breach, position.Position, error) {
	record, err := s.Cutover(ctx)
	if err != nil {
		return cutoverstate.Breach{}, from, err
	}
	rules, err := s.rules(record)
	if err != nil {
		return cutoverstate.Breach{}, from, err
	}
	return fence.Search(ctx, s.source, fence.Pipeline{Rules: rules, Name: s.Pipeline}, from, meanwhile)
}

func (s *cutoverSession) Run(ctx context.Context, statements []cutoverstate.Statement, lockWait time.Duration) error {
	if len(statements) == 0 {
		return nil
	}
	conn := s.source.Conn
	if err := conn.Exec(ctx, fmt.Sprintf("SET lock_wait_timeout=%d", max(1, lockWait/time.Second))); err != nil {
		return err
	}
	for _, statement := range statements {
		if statement.Unless != "" {
			if rows, err := server.Records(ctx, conn.Conn, statement.Unless); err != nil {
				return err
			} else if len(rows) > 0 {
				continue
			}
		}
		err := conn.Exec(ctx, statement.Setup...)
		if err == nil {
			err = conn.Exec(ctx, lineage.Tag+string(statement.SQL))
		}
		if len(statement.Setup) > 0 { // Also after an error, since the session goes on to quote values.
			if resetErr := conn.Exec(ctx, conn.Info.SessionSQL()); resetErr != nil {
				s.Close()
				return resetErr
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *cutoverSession) Counters(ctx context.Context, databases []string) (map[schema.Name]uint64, error) {
	return s.counters.Read(ctx, databases)
}

// RecordReader reads the cutover records of the servers that a file names.
type RecordReader struct{ Config *config.Config }

// OfTarget reads the target's.
func (r RecordReader) OfTarget(ctx context.Context) (cutoverstate.Record, error) {
	return r.of(ctx, r.Config.Target)
}

// OfSource reads that of one of the source's hosts.
func (r RecordReader) OfSource(ctx context.Context, address string) (cutoverstate.Record, error) {
	host, err := r.Config.SourceAt(address)
	if err != nil {
		return cutoverstate.Record{}, err
	}
	return r.of(ctx, host)
}

func (r RecordReader) of(ctx context.Context, host server.Endpoint) (cutoverstate.Record, error) {
	state := r.Config.State()
	state.Endpoint = host
	store, err := target.Open(ctx, state)
	if err != nil {
		return cutoverstate.Record{}, err
	}
	defer store.Close()
	record, err := store.Cutover(ctx)
	return record, fault.At("target", err)
}

// Addresses returns those of the target, and of the source's hosts.
func (r RecordReader) Addresses() (target string, sources []string) {
	for _, host := range r.Config.Sources {
		sources = append(sources, host.Address())
	}
	return r.Config.Target.Address(), sources
}
