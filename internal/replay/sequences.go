package replay

import (
	"context"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/pkg/schema"
)

// SequenceSource reads the source's MariaDB sequences.
type SequenceSource interface {
	SequenceStates(ctx context.Context, names []schema.Name) ([]source.SequenceState, error)
}

// SequenceTarget moves the target's.
type SequenceTarget interface {
	AdvanceSequence(ctx context.Context, name schema.Name, value string, used bool, round string) error
	// Sequences returns the columns of each of its sequences.
	Sequences(ctx context.Context) ([]*schema.Table, error)
}

// Sequences keeps the target's MariaDB sequences ahead of the rows.
//
// Before rows are written, each one is moved to where the source's sequence is by then, which is past every
// value that those rows can hold. A sequence is not transactional and never moves back, so repeating that is harmless.
// On a relay alone, they follow the binlog instead (loggedsequences.go).
type Sequences struct {
	Source SequenceSource
	Target SequenceTarget
	Tables *tableset.Set
	// Listed is what the source had when it was last listed.
	Listed *source.Catalog
	Log    *zap.Logger

	names []schema.Name
	// reached is how far each has been moved. It is nil until the names have been collected.
	reached map[schema.Name]source.SequenceState
	// logged holds the sequences whose rows are decoded, by their source names. It is nil unless the session is on a relay alone.
	logged map[schema.Name]*schema.Table
}

func (s *Sequences) add(names ...schema.Name) {
	for _, name := range names {
		if !slices.Contains(s.names, name) {
			s.names = append(s.names, name)
		}
	}
}

// addDefaultsOf adds the sequences that a table's defaults draw from.
func (s *Sequences) addDefaultsOf(t *tableset.Table) {
	definition := t.RowDefinition()
	if definition == nil || !strings.Contains(definition.Create, "val(`") {
		return
	}
	if shape, err := s.Tables.Translator().Translate(definition); err == nil { // Otherwise the target has no such table.
		s.add(shape.Sequences...)
	}
}

// FollowFor is Follow for tables that may have brought new sequences.
func (s *Sequences) FollowFor(ctx context.Context, tables []*tableset.Table) error {
	for _, t := range tables {
		s.addDefaultsOf(t)
	}
	clear(s.reached)
	return s.Follow(ctx)
}

// Follow moves the sequences. It costs a pipeline that has some one round trip to the source, and any other nothing.
func (s *Sequences) Follow(ctx context.Context) error {
	rules := s.Tables.Rules
	if !s.Tables.Servers.Source.MariaDB || !s.Tables.Servers.Target.MariaDB {
		return nil
	}
	if s.reached == nil {
		s.reached = map[schema.Name]source.SequenceState{}
		s.add(slices.DeleteFunc(slices.Clone(s.Listed.Sequences), func(name schema.Name) bool { return !rules.Chooses(name) })...)
		for t := range s.Tables.Each {
			s.addDefaultsOf(t)
		}
	}
	if len(s.names) == 0 {
		return nil
	}
	permanent := func(err error) bool { return err != nil && ctx.Err() == nil && !fault.IsTransient(err) }
	names := slices.Clone(s.names)
	if err := s.advance(ctx, names); !permanent(err) {
		return err
	}
	for _, name := range names { // One by one, to find those that one of the servers lacks.
		switch err := s.advance(ctx, []schema.Name{name}); {
		case permanent(err):
			s.Log.Info("a sequence is not followed", zap.Stringer("sequence", name), zap.String("why", fault.From(err).Message))
			s.names = slices.DeleteFunc(s.names, func(other schema.Name) bool { return other == name })
		case err != nil:
			return err
		}
	}
	return nil
}

// Advance moves these sequences. Unlike Follow, it gives none of them up.
func (s *Sequences) Advance(ctx context.Context, names []schema.Name) error {
	if len(names) == 0 {
		return nil
	}
	if err := s.Follow(ctx); err != nil {
		return err
	}
	unfollowed := slices.DeleteFunc(slices.Clone(names), func(name schema.Name) bool { return slices.Contains(s.names, name) })
	for _, name := range unfollowed {
		if err := s.advance(ctx, []schema.Name{name}); err != nil {
			return fault.At("the sequence "+name.String(), err)
		}
	}
	return nil
}

func (s *Sequences) advance(ctx context.Context, names []schema.Name) error {
	states, err := s.Source.SequenceStates(ctx, names)
	if err != nil {
		return err
	}
	for i, name := range names {
		state, to := states[i], s.Tables.Rules.TargetName(name)
		if s.reached[name] == state || s.Tables.SameServer && to == name {
			continue
		}
		if err := s.Target.AdvanceSequence(ctx, to, state.Value, state.Used, state.Round); err != nil {
			return err
		}
		if s.reached != nil { // It is nil between flavors, where Follow does nothing.
			s.reached[name] = state
		}
	}
	return nil
}
