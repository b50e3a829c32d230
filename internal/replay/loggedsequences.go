package replay

import (
	"context"
	"math/big"
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// This file keeps the sequences ahead of the rows on a relay alone, where the target may be about to take a dead source's place.
// MariaDB logs a sequence as a table of one row, each time that it reserves values and before any row holds one of them.

// findLogged pairs the target's sequences with their source names. Their columns serve to decode the source's rows.
func (s *Sequences) findLogged(ctx context.Context) error {
	servers, rules := s.Tables.Servers, s.Tables.Rules
	if s.logged != nil || !s.Tables.OnRelayAlone() || !servers.Source.MariaDB || !servers.Target.MariaDB {
		return nil
	}
	onTarget, err := s.Target.Sequences(ctx)
	if err != nil {
		return err
	}
	for t := range s.Tables.Each {
		s.addDefaultsOf(t)
	}
	s.logged = map[schema.Name]*schema.Table{}
	for _, sequence := range onTarget {
		names := slices.Clone(s.names)
		for database := range s.Tables.Collations {
			if name := (schema.Name{Database: database, Table: sequence.Name.Table}); rules.Chooses(name) {
				names = append(names, name)
			}
		}
		for _, name := range names {
			if rules.TargetName(name) == sequence.Name && (!s.Tables.SameServer || name != sequence.Name) {
				s.logged[name] = &schema.Table{Name: name, Columns: sequence.Columns}
			}
		}
	}
	return nil
}

// precede moves the sequences past every value that a batch's rows can hold.
func (s *Sequences) precede(ctx context.Context, b *change.Batch) error {
	if s.logged == nil {
		return s.Follow(ctx)
	}
	moved := map[schema.Name]bool{}
	for _, c := range slices.Backward(b.Changes) {
		name := c.Table.Name
		if s.logged[name] != c.Table || c.After == nil || moved[name] {
			continue
		}
		moved[name] = true
		state := loggedState(c.Table, c.After)
		if err := s.Target.AdvanceSequence(ctx, s.Tables.Rules.TargetName(name), state.Value, state.Used, state.Round); fault.IsTransient(err) {
			return err
		} else if err != nil {
			s.giveUp(name, err)
		}
	}
	return nil
}

// loggedState does for a logged row what source.Dictionary.SequenceStates does on the source.
func loggedState(sequence *schema.Table, row change.Row) source.SequenceState {
	cells := row.Cells(nil)
	value := func(column string) *big.Int {
		n := new(big.Int)
		n.SetString(string(cells[sequence.Column(column)]), 10)
		return n
	}
	next, least, most := value("next_not_cached_value"), value("minimum_value"), value("maximum_value")
	state := source.SequenceState{Value: next.String(), Round: value("cycle_count").String()}
	switch {
	case next.Cmp(least) < 0:
		state.Value, state.Used = least.String(), true
	case next.Cmp(most) > 0:
		state.Value, state.Used = most.String(), true
	}
	return state
}

// giveUp stops decoding a sequence that the two servers do not have alike. It reports whether the name was that of one.
func (s *Sequences) giveUp(name schema.Name, cause error) bool {
	if s.logged[name] == nil || s.Tables.Has(name) {
		return false
	}
	s.Log.Warn("a sequence is not followed", zap.Stringer("sequence", name), zap.String("why", fault.From(cause).Message))
	delete(s.logged, name)
	return true
}

// noteSequence keeps the rows of a new sequence from passing, on a relay alone, for those of a chosen table without a record.
func (r *Replayer) noteSequence(d translate.DDL) {
	ref, creates := d.CreatedSequence()
	if !creates || !r.Tables.Rules.Chooses(d.Table(ref)) {
		return
	}
	r.Tables.Listing.NoteNotTable(d.Table(ref))
	if r.Tables.OnRelayAlone() {
		r.Tables.NotTables[d.Table(ref)] = true
		r.Reader.Publish()
	}
}
