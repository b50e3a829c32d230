package tableset

import (
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/mask"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/internal/withheld"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Set is all the records of one pipeline. It is for one goroutine.
type Set struct {
	// Rules is complete once the servers have answered.
	Rules *filter.Rules
	// Servers describes the source and the target, once they have answered.
	Servers translate.Servers
	// Names gives the pipeline's name, and those of its helper tables.
	Names target.Config
	// Ask makes a live table that must be copied again wait for `refresh`.
	Ask bool
	// SameServer is set if the source and the target are one server, and SnapshotOnly for `load`.
	SameServer, SnapshotOnly bool
	MaskKey                  mask.Key
	// Instants has the times in the configuration's filters as they are in UTC. It is nil on a relay alone.
	Instants map[string]string
	Log      *zap.Logger

	// Stored is set once the target holds a state of this pipeline.
	Stored bool
	// Ledger is what the pipeline withholds. It is nil in a session that copies nothing.
	Ledger *withheld.Ledger
	// Collations holds the default of each source database.
	Collations map[string]string
	// NotTables holds the chosen names that are views or sequences.
	NotTables map[schema.Name]bool
	New       NewTables
	Listing   Listing
	Groups    Groups
	Cascades  CascadeGraph
	Doubts    Doubts
	// View is the read view under which some tables are being copied, or nil.
	View *ReadView
	// Repair is the repair that runs beside replay, or nil.
	Repair *RunningRepair
	// Round is the round of chunks that runs beside replay, or nil.
	Round ChunkRound

	// chosen holds the records that are not detached, the primary one first. Sources lists its keys in order.
	chosen   map[schema.Name][]*Table
	sources  []schema.Name
	revision int
	// detached holds the other records, by slot.
	detached  map[schema.Name]*Table
	unsettled []*Table
	// unsaved are the records that the next commit must store.
	unsaved []*Table
	refused error
}

// Translator returns the translator for this pipeline's rules and servers.
func (s *Set) Translator() translate.Translator {
	return translate.Translator{Rules: s.Rules, Servers: s.Servers}
}

// Environment returns what this pipeline's projections have in common.
func (s *Set) Environment() transform.Environment {
	return transform.Environment{Pipeline: s.Names.Pipeline, Loads: s.SnapshotOnly, MaskKey: s.MaskKey, InvisibleColumns: s.Servers.HasInvisibleColumns()}
}

// OnRelayAlone reports whether the session has only a relay, and cannot ask the source anything.
func (s *Set) OnRelayAlone() bool { return s.Servers.Source.Relay }

// NewTables are the chosen tables that had no record when the session began. They are admitted once replay
// has reached that moment, since the binlog before it may create or rename them.
type NewTables struct {
	Names []schema.Name
	// Mark is the end of the binlog when the session began.
	Mark position.Position
	// Admitted is set from then on. Every chosen table has a record after that.
	Admitted bool
}

// ReadView is a copy of some tables under one read view.
type ReadView struct {
	Tables []*Table
	// Position is the place in the binlog that the view shows.
	Position position.Position
	// Close releases the view's connections.
	Close func()
}

// Has reports whether a table is copied under the view, which may be nil.
func (v *ReadView) Has(t *Table) bool { return v != nil && slices.Contains(v.Tables, t) }

// RunningRepair writes a table from another goroutine, so it must be stopped before anything else becomes of that table.
type RunningRepair struct {
	Table *Table
	// Stop returns once nothing more is written.
	Stop func()
}

// CloseView ends the copy under a read view, if there is one.
func (s *Set) CloseView() {
	if s.Repair != nil && s.View.Has(s.Repair.Table) {
		s.Repair.Stop()
	}
	if s.View != nil {
		for _, t := range s.View.Tables {
			s.Chunks().Withdraw(t.Slot())
		}
		s.View.Close()
		s.View = nil
	}
}

// Load replaces all records with stored ones.
func (s *Set) Load(records []*tablestate.Table, collations map[string]string) {
	s.chosen, s.sources, s.detached = map[schema.Name][]*Table{}, nil, map[schema.Name]*Table{}
	s.unsettled, s.unsaved, s.Doubts = nil, nil, Doubts{set: s}
	s.NotTables, s.Collations = map[schema.Name]bool{}, map[string]string{}
	maps.Copy(s.Collations, collations)
	for _, record := range records {
		s.Track(&Table{Table: *record, set: s})
	}
	for _, name := range s.sources { // Each record has brought its own copy of the definition.
		s.Redefine(name, s.DefinitionOf(name))
	}
	s.Link()
}

// Err returns the first event that a record has refused. Nothing may commit after one.
func (s *Set) Err() error { return s.refused }

// Revision changes whenever a source table gets its first record, or loses its last.
func (s *Set) Revision() int { return s.revision }

// Of returns a source table's records, the primary one first.
func (s *Set) Of(name schema.Name) []*Table { return slices.Clone(s.chosen[name]) }

// Has reports whether a source table has any record.
func (s *Set) Has(name schema.Name) bool { return len(s.chosen[name]) > 0 }

// First returns one of a source table's records, or nil.
func (s *Set) First(name schema.Name) *Table {
	if records := s.chosen[name]; len(records) > 0 {
		return records[0]
	}
	return nil
}

// Primary returns the record of a source table's primary destination, or nil.
func (s *Set) Primary(name schema.Name) *Table {
	if t := s.First(name); t != nil && !t.Plan.Mapping.Secondary {
		return t
	}
	return nil
}

// Secondaries returns a source table's other records.
func (s *Set) Secondaries(name schema.Name) []*Table {
	return slices.DeleteFunc(s.Of(name), func(t *Table) bool { return !t.Plan.Mapping.Secondary })
}

// Named returns a record of the source table that an error names, or nil.
func (s *Set) Named(name string) *Table {
	if at := slices.IndexFunc(s.sources, func(source schema.Name) bool { return source.String() == name }); at >= 0 {
		return s.First(s.sources[at])
	}
	return nil
}

// Each yields the records of all chosen tables, in the order of their names. None may be added or removed meanwhile.
func (s *Set) Each(yield func(*Table) bool) {
	for _, name := range s.sources {
		for _, t := range s.chosen[name] {
			if !yield(t) {
				return
			}
		}
	}
}

// List returns what Each yields.
func (s *Set) List() []*Table { return slices.Collect(s.Each) }

// PossibleMergeParts returns the tables whose rows a MERGE table on the source can change under its own name.
func (s *Set) PossibleMergeParts() []*Table {
	return slices.DeleteFunc(s.List(), func(t *Table) bool { return t.Definition == nil || t.Definition.Engine != "MyISAM" })
}

// Detached returns the detached record in a slot, or nil.
func (s *Set) Detached(slot schema.Name) *Table { return s.detached[slot] }

// ListDetached returns all detached records, in the order of their slots.
func (s *Set) ListDetached() []*Table {
	return slices.SortedFunc(maps.Values(s.detached), func(a, b *Table) int { return a.Slot().Compare(b.Slot()) })
}

// Unsettled returns the tables that need more than replay, oldest first. The caller must not change the list.
func (s *Set) Unsettled() []*Table {
	if slices.ContainsFunc(s.unsettled, (*Table).Settled) {
		s.unsettled = slices.DeleteFunc(slices.Clone(s.unsettled), (*Table).Settled)
	}
	return s.unsettled
}

// Idle reports whether no table has any work but replay.
func (s *Set) Idle() bool { return All(s.Unsettled(), (*Table).Stopped) }

// Tracks reports whether a record is still one of a chosen table.
func (s *Set) Tracks(t *Table) bool { return slices.Contains(s.chosen[t.Source], t) }

// DefinitionOf returns the definition that a source table's records share, or nil if none has one.
func (s *Set) DefinitionOf(name schema.Name) *schema.Table {
	for _, t := range s.chosen[name] {
		if definition := t.RowDefinition(); definition != nil {
			return definition
		}
	}
	return nil
}

// Redefine puts a definition in the place of the one that a source table's records have.
func (s *Set) Redefine(name schema.Name, definition *schema.Table) {
	for _, t := range s.chosen[name] {
		if t.Definition != nil {
			t.Definition = definition
		} else if t.Plan.HistoryDefinition != nil {
			t.Plan.HistoryDefinition = definition
		}
	}
}

// Track files a record under its present name and state.
func (s *Set) Track(t *Table) {
	if t.State() == tablestate.Detached {
		s.detached[t.Slot()] = t
		return
	}
	if !s.Tracks(t) {
		s.add(t)
	}
	if t.Destination.Target != t.Target {
		destinations := s.Rules.Destinations(t.Source)
		if at := slices.IndexFunc(destinations, func(d filter.Destination) bool { return d.Target == t.Target }); at >= 0 {
			t.Destination = destinations[at]
		}
	}
	if t.Plan.Doubt != nil && !slices.Contains(s.Doubts.tables, t) {
		s.Doubts.tables = append(s.Doubts.tables, t)
	}
	if !t.Settled() && !slices.Contains(s.unsettled, t) {
		s.unsettled = append(s.unsettled, t)
	}
}

func (s *Set) add(t *Table) {
	if at, found := slices.BinarySearchFunc(s.sources, t.Source, schema.Name.Compare); !found {
		s.sources = slices.Insert(s.sources, at, t.Source)
		s.revision++
	}
	if t.Plan.Mapping.Secondary {
		s.chosen[t.Source] = append(s.chosen[t.Source], t)
	} else {
		s.chosen[t.Source] = append([]*Table{t}, s.Secondaries(t.Source)...)
	}
}

// Untrack takes a record out of the set.
func (s *Set) Untrack(t *Table) {
	if s.Tracks(t) {
		s.Chunks().Withdraw(t.Slot())
	}
	same := func(other *Table) bool { return other == t }
	if s.Tracks(t) {
		s.chosen[t.Source] = slices.DeleteFunc(s.Of(t.Source), same)
	}
	if at, found := slices.BinarySearchFunc(s.sources, t.Source, schema.Name.Compare); found && !s.Has(t.Source) {
		s.sources = slices.Delete(s.sources, at, at+1)
		delete(s.chosen, t.Source)
		s.revision++
	}
	if s.detached[t.Slot()] == t {
		delete(s.detached, t.Slot())
	}
	if slices.Contains(s.unsettled, t) {
		s.unsettled = slices.DeleteFunc(slices.Clone(s.unsettled), same)
	}
}

// Unbind drops a table's bindings, so that its target table is checked again before the next write. For a shard it also drops
// those of the other shards that write to the same table.
func (s *Set) Unbind(t *Table) {
	t.Binding, t.CaptureBinding = nil, nil
	if !t.Plan.Mapping.Merge {
		return
	}
	for other := range s.Each {
		if !other.Plan.Mapping.Secondary || other.Target != t.Target {
			continue
		}
		other.CaptureBinding = nil
		if other.Live() {
			other.Binding = nil
		}
	}
}

// SaveSoon has the next commit store a record.
func (s *Set) SaveSoon(t *Table) { s.unsaved = append(s.unsaved, t) }

// HasUnsaved reports whether a record waits for a commit.
func (s *Set) HasUnsaved() bool { return len(s.unsaved) > 0 }

// WithUnsaved adds the records that wait for a commit to those that it stores anyway. They count as stored from then on.
func (s *Set) WithUnsaved(records []*tablestate.Table) []*tablestate.Table {
	if len(s.unsaved) == 0 {
		return records
	}
	stored := map[schema.Name]bool{}
	for _, t := range records {
		stored[t.Slot()] = true
	}
	for _, t := range s.unsaved {
		if !stored[t.Slot()] && s.Tracks(t) {
			stored[t.Slot()] = true
			records = append(records, &t.Table)
		}
	}
	s.unsaved = nil
	return records
}
