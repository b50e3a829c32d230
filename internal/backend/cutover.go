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

// DialSource connects for a cutover.
func (s *Servers) DialSource(ctx context.Context, address string) (cutover.Session, error) {
	host, err := s.Config.SourceAt(address)
	if err != nil {
		return nil, err
	}
	return s.dialSwitching(ctx, host, func(cutoverstate.Record) (filter.Rules, error) { return s.Config.Rules, nil })
}

// DialTarget connects for a cutover.
func (s *Servers) DialTarget(ctx context.Context) (cutover.Session, error) {
	return s.dialSwitching(ctx, s.Config.Target, func(r cutoverstate.Record) (filter.Rules, error) {
		if r.Last == nil {
			return filter.Rules{}, cutoverstate.ErrOvertaken()
		}
		opposite, err := s.Config.Opposite(r.Peer().Address, r.Last.Unpaired)
		return opposite.Rules, err
	})
}

func (s *Servers) dialSwitching(ctx context.Context, host server.Endpoint, rules func(cutoverstate.Record) (filter.Rules, error)) (cutover.Session, error) {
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
	return &switching{
		Store: &target.Store{Config: state, Conn: conn}, Server: fence.Server{Conn: conn, Endpoint: host},
		source: src, counters: source.CounterReader{Dictionary: &src.Dictionary}, rules: rules,
	}, nil
}

// switching is one connection as the three packages see it that a cutover needs.
type switching struct {
	*target.Store
	fence.Server
	source   *source.Source
	counters source.CounterReader
	// rules gives those of the pipeline that has this server as its source.
	rules func(cutoverstate.Record) (filter.Rules, error)
}

func (s *switching) Identity() string { return s.source.Info.Identity }
func (s *switching) Now() time.Time   { return s.source.Now() }

func (s *switching) Close() {
	s.counters.Close()
	s.source.Close()
}

func (s *switching) Head(ctx context.Context) (position.Position, error) { return s.source.Head(ctx) }

func (s *switching) Probe(ctx context.Context, at position.Position) (position.Position, error) {
	return check.Probe(ctx, s.source, at)
}

func (s *switching) Search(ctx context.Context, from position.Position) (cutoverstate.Breach, position.Position, error) {
	record, err := s.Cutover(ctx)
	if err != nil {
		return cutoverstate.Breach{}, from, err
	}
	rules, err := s.rules(record)
	if err != nil {
		return cutoverstate.Breach{}, from, err
	}
	return fence.Search(ctx, s.source, rules, from)
}

func (s *switching) Run(ctx context.Context, statements []cutoverstate.Statement, lockWait time.Duration) error {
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
			if unsettled := conn.Exec(ctx, conn.Info.SessionSQL()); unsettled != nil {
				s.Close()
				return unsettled
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *switching) Counters(ctx context.Context, databases []string) (map[schema.Name]uint64, error) {
	return s.counters.Read(ctx, databases)
}

// Recorders reads the cutover records of the servers that a file names.
type Recorders struct{ Config *config.Config }

// OfTarget reads the target's.
func (r Recorders) OfTarget(ctx context.Context) (cutoverstate.Record, error) {
	return r.of(ctx, r.Config.Target)
}

// OfSource reads that of one of the source's hosts.
func (r Recorders) OfSource(ctx context.Context, address string) (cutoverstate.Record, error) {
	host, err := r.Config.SourceAt(address)
	if err != nil {
		return cutoverstate.Record{}, err
	}
	return r.of(ctx, host)
}

func (r Recorders) of(ctx context.Context, host server.Endpoint) (cutoverstate.Record, error) {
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
func (r Recorders) Addresses() (target string, sources []string) {
	for _, host := range r.Config.Sources {
		sources = append(sources, host.Address())
	}
	return r.Config.Target.Address(), sources
}
