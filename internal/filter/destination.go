package filter

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/mask"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// TableSettings holds the settings of one entry under tables. A digest of its JSON is stored, so the JSON names and the order
// of the fields must not change.
type TableSettings struct {
	transform.Mapping
	// ToDatabase and ToTable name the target table. A star stands for the source's name, and "" means the default.
	ToDatabase string `json:"to_database,omitempty"`
	ToTable    string `json:"to_table,omitempty"`
	// Ordered writes every change in source order. Triggers allows triggers on the target table, and implies Ordered.
	Ordered       bool `json:"ordered,omitempty"`
	Triggers      bool `json:"triggers,omitempty"`
	AcceptOrphans bool `json:"accept_orphans,omitempty"`
	// Replaces is set when the mode says to replace whatever rows the target has.
	Replaces bool `json:"replaces,omitempty"`
	// Lookback and Window are durations if the cursor is a time, and numbers otherwise.
	Lookback string `json:"lookback,omitempty"`
	Window   string `json:"window,omitempty"`
}

// Destination is a target table that a source table is written to, with the settings that apply to it.
type Destination struct {
	Target schema.Name
	*TableSettings
	// Configured holds the settings as the entry gives them. TableSettings is the same pointer, unless the destination must also
	// withhold what other entries do.
	Configured *TableSettings
	// Primary is set for the one destination that has the table's foreign keys, and that those of other tables refer to. The others
	// are secondary.
	Primary bool
}

// HasMappings reports whether any table may have other rows on the target than on the source, or several destinations.
func (r Rules) HasMappings() bool {
	return r.Default.ChangesDefinition() || slices.ContainsFunc(r.mappedEntries(), func(p Pattern) bool { return p.Settings != nil })
}

// NeedsDetails reports whether any destination needs the time or the position of a change, or all values that a row had before it.
func (r Rules) NeedsDetails() bool {
	return r.Default.needsDetails() || slices.ContainsFunc(r.mappedEntries(), func(p Pattern) bool { return p.Settings.needsDetails() })
}

func (s *TableSettings) needsDetails() bool {
	return s != nil && (s.Metadata || s.Mode == transform.CDCAppend || s.Archives() || s.Filters())
}

// AllowsTriggers reports whether any target table may have triggers.
func (r Rules) AllowsTriggers() bool {
	return r.Default.Triggers || slices.ContainsFunc(r.mappedEntries(), func(p Pattern) bool { return p.Settings != nil && p.Settings.Triggers })
}

// Destinations lists the target tables of a source table. It returns none if the table is not chosen.
//
// Each matching entry that has settings gives one destination. An entry that names the table displaces the entries with a star,
// but only those of its own kind: histories (cdc_append) are one kind, and all other modes the other. A bare pattern adds the
// default destination, unless it has a star and another entry already gives the table one that is not a history.
func (r Rules) Destinations(n schema.Name) (destinations []Destination) {
	if r.Excludes(n) || r.isUnwantedToolCopy(n) {
		return nil
	}
	var mapped []Pattern
	bare, named := false, false
	for _, p := range r.entriesFor(n) {
		switch {
		case !r.patternCovers(p, n.Database) || !p.Matches(n, r.SourceFoldsNames):
		case p.Settings != nil:
			mapped = append(mapped, p)
		default:
			bare, named = true, named || p.Literal()
		}
	}
	others := siblingsOf(mapped, named)
	at := func(target schema.Name) int {
		return slices.IndexFunc(destinations, func(d Destination) bool { return d.Target == target })
	}
	for _, p := range mapped {
		if !p.Literal() && slices.ContainsFunc(mapped, func(other Pattern) bool {
			return other.Literal() && (other.Settings.Mode == transform.CDCAppend) == (p.Settings.Mode == transform.CDCAppend)
		}) {
			continue
		}
		d := Destination{Target: r.targetUnder(n, p.Settings), TableSettings: r.inherit(p, others), Configured: p.Settings}
		if i := at(d.Target); i >= 0 {
			destinations[i] = d
		} else {
			destinations = append(destinations, d)
		}
	}
	placed := slices.ContainsFunc(destinations, func(d Destination) bool { return d.Mode != transform.CDCAppend })
	if usual := r.targetUnder(n, &r.Default); bare && (named || !placed) && at(usual) < 0 {
		d := Destination{Target: usual, Configured: new(r.Default)}
		d.TableSettings = r.inherit(Pattern{Settings: d.Configured}, others)
		destinations = slices.Insert(destinations, 0, d)
	}
	if i := slices.IndexFunc(destinations, func(d Destination) bool { return !d.Accumulates() }); i >= 0 {
		destinations[i].Primary = true
	}
	return destinations
}

func (r Rules) targetUnder(n schema.Name, m *TableSettings) schema.Name {
	to := schema.Name{Database: r.TargetDatabaseOf(n.Database), Table: strings.ReplaceAll(cmp.Or(m.ToTable, "*"), "*", n.Table)}
	if m.ToDatabase != "" {
		to.Database = strings.ReplaceAll(m.ToDatabase, "*", n.Database)
	}
	return schema.Name{Database: folded(to.Database, r.TargetFoldsNames), Table: folded(to.Table, r.TargetFoldsNames)}
}

// toolCopyName matches the names that gh-ost and pt-online-schema-change give their copies of a table.
var toolCopyName = regexp.MustCompile(`^_+(.+?)(_\d{14})?_(gho|del|new|old)$`)

// OriginalTable reports whether a name looks like that of such a copy, and returns the table that the tool is altering.
func OriginalTable(n schema.Name) (original schema.Name, isCopy bool) {
	if !strings.HasPrefix(n.Table, "_") {
		return original, false
	}
	parts := toolCopyName.FindStringSubmatch(n.Table)
	if parts == nil {
		return original, false
	}
	return schema.Name{Database: n.Database, Table: parts[1]}, true
}

// isUnwantedToolCopy reports whether a table is a tool's copy of one that is excluded, withholds columns or rows, or accumulates rows.
// A bare pattern would replicate that copy whole, with all the data that is withheld of the original.
func (r Rules) isUnwantedToolCopy(n schema.Name) bool {
	original, isCopy := OriginalTable(n)
	return isCopy && (r.Excludes(original) || slices.ContainsFunc(r.entriesFor(original), func(p Pattern) bool {
		return p.Settings != nil && (p.Settings.HidesColumns() || p.Settings.Accumulates() || p.Settings.Filters() && !r.Loads) && p.Matches(original, r.SourceFoldsNames)
	}))
}

// Chooses reports whether a source table is copied.
func (r Rules) Chooses(n schema.Name) bool { return len(r.Destinations(n)) > 0 }

// Primary returns a table's primary destination, if it has one.
func (r Rules) Primary(n schema.Name) (Destination, bool) {
	for _, d := range r.Destinations(n) {
		if d.Primary {
			return d, true
		}
	}
	return Destination{}, false
}

// TargetName returns the name by which foreign keys and replayed statements refer to a source table on the target.
func (r Rules) TargetName(n schema.Name) schema.Name {
	if d, ok := r.Primary(n); ok {
		return d.Target
	}
	return r.targetUnder(n, &r.Default)
}

// MirrorsParentKey reports whether a foreign key's parent has a primary destination, in which the referenced columns are
// not left out, masked or renamed.
func (r Rules) MirrorsParentKey(k schema.ForeignKey) bool {
	d, ok := r.Primary(k.Parent)
	return ok && !slices.ContainsFunc(k.ParentColumns, func(column string) bool {
		column = strings.ToLower(column)
		return !d.Includes(column) || d.Masks[column] != mask.Clear || d.Rename[column] != ""
	})
}
