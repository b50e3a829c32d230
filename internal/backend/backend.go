// Package backend implements, on real MySQL and MariaDB servers, the interfaces through which a session reaches the world.
// It only puts the packages that speak SQL behind those interfaces, and decides nothing. The simulator is the other implementation.
package backend

import (
	"cmp"
	"context"
	"fmt"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/support/testhook"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/position"
)

// Servers are the source and the target of one configuration.
type Servers struct {
	Config *config.Config
	Hook   testhook.Hook
	Log    *zap.Logger
}

// State names the pipeline's state on the target.
func (s *Servers) State() target.Config {
	c := s.Config.State()
	c.Hook = s.Hook
	return c
}

// Join connects this instance's place in the pipeline.
func (s *Servers) Join(ctx context.Context) (session.Member, error) {
	m, err := target.Join(ctx, s.State())
	if err != nil {
		return nil, err
	}
	return member{m}, nil
}

// OpenStore is OpenTarget for a caller that needs the connection itself.
func (s *Servers) OpenStore(ctx context.Context) (*Store, error) {
	raw, err := target.Open(ctx, s.State())
	if err != nil {
		return nil, err
	}
	store := &Store{Raw: raw, config: s.Config}
	store.inspector = inspector{withConn: func(_ context.Context, use func(*server.Conn) error) error {
		return store.use(func(raw *target.Store) error { return use(raw.Conn) })
	}}
	return store, nil
}

// OpenTarget connects to the target.
func (s *Servers) OpenTarget(ctx context.Context) (session.Store, error) {
	store, err := s.OpenStore(ctx)
	if err != nil {
		return nil, err
	}
	return store, nil
}

// OpenSource connects to a host that can continue a position, or with nil to any.
func (s *Servers) OpenSource(ctx context.Context, from *position.Position) (session.Source, error) {
	src, err := source.Choose(ctx, s.Config.Sources, from)
	if err != nil {
		return nil, err
	}
	return s.unlessRelay(src)
}

// unlessRelay refuses a relay in the source's place, which would leave every copy and comparison waiting.
func (s *Servers) unlessRelay(src *source.Source) (session.Source, error) {
	if src.Info.Relay {
		src.Close()
		return nil, fault.New(fault.ConfigInvalid, fmt.Sprintf("the source %s is a relay, which has no tables", src.Endpoint),
			"give that address as --relay, and the server whose binlog it keeps as --source")
	}
	return newSource(src, s), nil
}

// OpenSnapshotSource connects to the first host that answers, for a load.
func (s *Servers) OpenSnapshotSource(ctx context.Context) (session.Source, error) {
	var failure error
	for _, host := range s.Config.Sources {
		src, err := source.Connect(ctx, host)
		if err == nil {
			src.SnapshotOnly = true
			return s.unlessRelay(src)
		}
		failure = cmp.Or(failure, err)
	}
	return nil, failure
}

// RawSource returns the connection behind a source that these Servers have opened.
func RawSource(src session.Source) *source.Source {
	if relayed, ok := src.(session.Relayed); ok {
		src = relayed.Unwrap()
	}
	return src.(*sourceConn).Source
}

// member lets a target.Member take this package's stores.
type member struct{ *target.Member }

func (m member) SharesServerWith(store session.Store) error {
	return store.(*Store).use(m.Member.SharesServerWith)
}

func (m member) Lead(ctx context.Context, s session.Store, settings map[string]string) (session.Writer, error) {
	store := s.(*Store)
	leader, err := m.Member.Lead(ctx, store.Raw, settings)
	if err != nil {
		return nil, err
	}
	store.leader = leader
	return &writer{Leader: leader, store: store}, nil
}
