// Package session builds the parts of one attempt, and connects them to each other and to the servers. It decides nothing.
//
// A [Session] has the parts that only read, which `check` and `plan` use too. A [Leader] adds those that write.
package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/copyplan"
	"github.com/replicatord/replicatord/internal/cutover"
	"github.com/replicatord/replicatord/internal/discovery"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/monitoring/metrics"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/startpoint"
	"github.com/replicatord/replicatord/internal/stream"
	"github.com/replicatord/replicatord/internal/support/logfield"
	"github.com/replicatord/replicatord/internal/support/testhook"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/until"
	"github.com/replicatord/replicatord/internal/withhold"
	"github.com/replicatord/replicatord/pkg/position"
)

// Settings is what all of a pipeline's sessions have in common.
type Settings struct {
	Config  *config.Config
	Servers Servers
	// Switching is used only once a target has the record of a cutover.
	Switching cutover.Servers
	Log       *zap.Logger
	Meter     *metrics.Meter
	Hook      testhook.Hook

	// These outlive a session. Load is nil outside `load`.
	Goal     until.Goal
	Recovery replay.Recovery
	Load     *copyplan.LoadBounds
}

// Session is one set of connections, and the state as it has been loaded through them.
type Session struct {
	*Settings
	// Store is nil for a look at the source alone.
	Store Store
	// Source and the parts that use it are nil until OpenSource.
	Source  Source
	Profile source.Profile
	// Filtered is set if the source has a binlog filter.
	Filtered bool

	Tables      *tableset.Set
	Checkpoint  *replay.Checkpoint
	Binlog      *stream.Binlog
	Lister      *discovery.Lister
	Planner     *copyplan.Planner
	Withholding *withhold.Rules
	Until       *until.Tracker
	// Leader is nil until Lead.
	Leader *Leader

	background sync.WaitGroup
}

// New returns a session that has no connections yet.
func New(settings *Settings) *Session {
	tables := &tableset.Set{Rules: new(settings.Config.Rules), Names: settings.Config.State(), Ask: settings.Config.Ask, MaskKey: settings.Config.MaskKey, Log: settings.Log}
	tables.Load(nil, nil)
	return &Session{Settings: settings, Tables: tables, Checkpoint: &replay.Checkpoint{}}
}

// ConnectSource connects for a pipeline with this state, which may be nil. From is the position that the source must continue, or nil.
func (s *Settings) ConnectSource(ctx context.Context, state *target.State, from *position.Position) (Source, error) {
	loaded := state != nil && state.Position == position.Position{}
	loads := s.Load != nil || s.Config.Loads || loaded && !s.Config.Follows
	switch {
	case state != nil && loads != loaded:
		return nil, &WrongKindError{fault.New(fault.ConfigInvalid,
			fmt.Sprintf("pipeline %q has been used with the other of `run` and `load`", s.Config.Name), "give this one another --name, or `reset` that one")}
	case loads:
		return s.Servers.OpenSnapshotSource(ctx)
	}
	return s.Servers.OpenSource(ctx, from)
}

// WrongKindError says that the stored state is a load's and the configuration follows the binlog, or the other way round.
type WrongKindError struct{ cause *fault.Error }

func (e *WrongKindError) Error() string { return e.cause.Error() }
func (e *WrongKindError) Unwrap() error { return e.cause }

// OpenSource is ConnectSource, and builds the parts that read. Set Store first.
func (s *Session) OpenSource(ctx context.Context, state *target.State, from *position.Position) error {
	src, err := s.ConnectSource(ctx, state, from)
	if _, wrongKind := errors.AsType[*WrongKindError](err); wrongKind {
		s.Tables.Stored = false // That state is not this pipeline's, and waiting will not help.
	}
	if err != nil {
		return err
	}
	s.Source, s.Profile = src, src.Profile()
	s.Tables.SnapshotOnly = s.Profile.SnapshotOnly
	rules := s.Tables.Rules
	s.Tables.Servers.Source, s.Tables.Servers.Target = s.Profile.Info, s.Profile.Info // Without a target, that is taken to be like the source.
	rules.SourceFoldsNames, rules.TargetFoldsNames = s.Profile.Info.FoldsNames, s.Profile.Info.FoldsNames
	rules.Loads = s.Profile.SnapshotOnly
	rules.LogsCascades = s.Profile.Defaults.LogsCascades || s.Profile.SnapshotOnly
	rules.SawUnloggedCascade = s.Recovery.SawUnloggedCascade()

	s.Binlog = &stream.Binlog{Server: src, Rules: rules, Servers: &s.Tables.Servers, BatchBytes: s.Config.BatchBytes}
	s.Lister = &discovery.Lister{Source: src, Tables: s.Tables}
	s.Planner = &copyplan.Planner{Source: src, Target: s.Store, Tables: s.Tables, Config: s.Config, Load: s.Load, KeepsPast: s.Config.Delay > 0 || s.Goal.IsExact()}
	s.Withholding = &withhold.Rules{Source: src, Store: s.Store, Config: s.Config, Tables: s.Tables, Binlog: s.Binlog}
	s.Until = &until.Tracker{Goal: &s.Goal, Source: src, Binlog: s.Binlog, Checkpoint: s.Checkpoint, Tables: s.Tables}
	if s.Profile.SnapshotOnly || s.Tables.OnRelayAlone() {
		return nil
	}
	return s.Lister.ResolveTimes(ctx, s.Profile.Defaults.TimeZone)
}

// DescribeTarget completes the rules with what the target is, if the session has one.
func (s *Session) DescribeTarget(ctx context.Context) (err error) {
	if s.Store == nil {
		return nil
	}
	if s.Tables.SameServer, err = s.Store.IsSameServer(ctx, s.Source); err != nil {
		return err
	}
	s.Tables.Servers.Target = s.Store.Info()
	s.Tables.Rules.TargetFoldsNames = s.Store.Info().FoldsNames
	s.Tables.Servers.DropsEncryption = s.Config.DropEncryption
	if s.Tables.Servers.Demands, err = s.Store.Demands(ctx); err != nil {
		return err
	}
	s.Tables.Servers.TargetCollations, err = s.Store.Collations(ctx)
	return err
}

// Restore makes a stored state the session's.
func (s *Session) Restore(state *target.State) {
	s.Checkpoint.Restore(state)
	s.Tables.Load(state.Tables, state.Collations)
	s.Tables.Listing = tableset.Listing{Listing: state.Listing}
}

// Locator returns what moves the checkpoint to the point of the `start` setting.
func (s *Session) Locator() *startpoint.Locator {
	return &startpoint.Locator{Source: s.Source, Binlog: s.Binlog, Checkpoint: s.Checkpoint, Log: s.Log}
}

// Settler returns what undoes or finishes a cutover.
func (s *Settings) Settler() *cutover.Settler {
	return &cutover.Settler{Servers: s.Switching, Commands: s.Config.Cutover, Log: s.Log, Hook: s.Hook}
}

// Go runs a function beside the session. Close waits for it, so it must end with the session's context.
func (s *Session) Go(work func()) { s.background.Go(work) }

// Close disconnects. The session's context must have ended if anything runs beside it.
func (s *Session) Close() {
	s.background.Wait()
	if s.Leader != nil {
		s.Leader.close()
	}
	if s.Source != nil {
		s.Source.Close()
	}
	if s.Store != nil {
		s.Store.Close()
	}
}

// Origin returns the position that a source must continue for a pipeline with this state, or nil if any source will do.
func Origin(state *target.State) *position.Position {
	if state == nil || slices.ContainsFunc(state.Requests, func(r target.Request) bool { return r.RefreshAll }) {
		return nil
	}
	return &state.Position
}

// CheckNoUnloggedGTIDs fails once the source has executed GTIDs that are not in its binlog. The binlog stream reports no error
// in that case.
//
// A comparison would not do instead: a dump may set gtid_purged before its rows, and nothing tells when the last has arrived.
func (s *Session) CheckNoUnloggedGTIDs(ctx context.Context) error {
	unlogged, err := s.Source.UnloggedGTIDs(ctx, s.Checkpoint.Position)
	if unlogged == "" || err != nil {
		return err
	}
	return fault.New(fault.BinlogUnavailable, fmt.Sprintf("the source has added %s to gtid_purged, as loading a dump does, and its binlog lacks those changes", unlogged),
		"once the dump is loaded, run `replicatord refresh --all --in-place`")
}

// TellRelays lets the relays, if there are any, know from where on the pipeline needs their files.
func (s *Session) TellRelays(stored position.Position) {
	if relayed, ok := s.Source.(Relayed); ok {
		relayed.TellRelays(stored)
	}
}

// Reading tells where the main reader reads. It is zero for a pipeline without relays.
func (s *Session) Reading() target.Reading {
	if relayed, ok := s.Source.(Relayed); ok {
		return relayed.Reading()
	}
	return target.Reading{}
}

// LogAdvice logs each piece of advice that an error joins.
func (s *Session) LogAdvice(advice error) {
	for _, f := range fault.All(advice) {
		s.Log.Info("advice", logfield.Fault(f)...)
	}
}
