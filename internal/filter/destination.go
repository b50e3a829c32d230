package filter

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// TableSettings is an entry's settings. A digest of its JSON is stored, so its names and their order are fixed.
type TableSettings struct {
	transform.Mapping
	// ToDatabase and ToTable name the target; * stands for the source's name, and "" is the default.
	ToDatabase string `json:"to_database,omitempty"`
	ToTable    string `json:"to_table,omitempty"`
	// Ordered writes every change in source order. Triggers allows the target's, and implies it.
	Ordered       bool `json:"ordered,omitempty"`
	Triggers      bool `json:"triggers,omitempty"`
	AcceptOrphans bool `json:"accept_orphans,omitempty"`
	// Replaces is set when the mode says to replace whatever rows the target has.
	Replaces bool `json:"replaces,omitempty"`
	// Lookback and Window are durations for a cursor that is a time, and else numbers.
	Lookback string `json:"lookback,omitempty"`
	Window   string `json:"window,omitempty"`
}

// Destination is one of a source table's destinations.
type Destination struct {
	Target schema.Name
	*TableSettings
	// Configured is the mapping as its entry has it. Mapping is another if it also leaves out what other entries do.
	Configured *TableSettings
	// Primary is set for the one that foreign keys join to other tables. The others are branches.
	Primary bool
}

// HasMappings reports whether any table may have other rows on the target than on the source, or several outlets.
func (r Rules) HasMappings() bool {
	return r.Default.ChangesDefinition() || slices.ContainsFunc(r.Tables, func(p Pattern) bool { return p.Settings != nil })
}

// NeedsCommitDetails reports whether any table needs to know when a change was made.
func (r Rules) NeedsCommitDetails() bool {
	needs := func(m *TableSettings) bool { return m != nil && (m.Metadata || m.Mode == transform.CDCAppend) }
	return needs(&r.Default) || slices.ContainsFunc(r.Tables, func(p Pattern) bool { return needs(p.Settings) })
}

// AllowsTriggers reports whether any target table may have triggers.
func (r Rules) AllowsTriggers() bool {
	return r.Default.Triggers || slices.ContainsFunc(r.Tables, func(p Pattern) bool { return p.Settings != nil && p.Settings.Triggers })
}

// Destinations lists where a source table goes; none if it is not chosen.
//
// Each entry with settings that matches gives one. Of history entries, and of the
// others, those that name the table displace those with a star. A bare pattern adds
// the default unless it has a star and another entry has placed the table.
func (r Rules) Destinations(n schema.Name) (outlets []Destination) {
	if r.Excludes(n) || r.isUnwantedToolCopy(n) {
		return nil
	}
	var mapped []Pattern
	bare, named := false, false
	for _, p := range r.Tables {
		switch {
		case !r.patternCovers(p, n.Database) || !p.Matches(n, r.SourceFoldsNames):
		case p.Settings != nil:
			mapped = append(mapped, p)
		default:
			bare, named = true, named || p.Literal()
		}
	}
	at := func(target schema.Name) int {
		return slices.IndexFunc(outlets, func(o Destination) bool { return o.Target == target })
	}
	for _, p := range mapped {
		if !p.Literal() && slices.ContainsFunc(mapped, func(other Pattern) bool {
			return other.Literal() && (other.Settings.Mode == transform.CDCAppend) == (p.Settings.Mode == transform.CDCAppend)
		}) {
			continue
		}
		o := Destination{Target: r.targetUnder(n, p.Settings), TableSettings: p.Settings.narrowed(inheritedWithholding(p, mapped, named)), Configured: p.Settings}
		if i := at(o.Target); i >= 0 {
			outlets[i] = o
		} else {
			outlets = append(outlets, o)
		}
	}
	placed := slices.ContainsFunc(outlets, func(o Destination) bool { return o.Mode != transform.CDCAppend })
	if usual := r.targetUnder(n, &r.Default); bare && (named || !placed) && at(usual) < 0 {
		o := Destination{Target: usual, Configured: new(r.Default)}
		if o.TableSettings = o.Configured; !named {
			o.TableSettings = o.Configured.narrowed(inheritedWithholding(Pattern{Settings: o.Configured}, mapped, false))
		}
		outlets = slices.Insert(outlets, 0, o)
	}
	if i := slices.IndexFunc(outlets, func(o Destination) bool { return !o.Accumulates() }); i >= 0 {
		outlets[i].Primary = true
	}
	return outlets
}

func (r Rules) targetUnder(n schema.Name, m *TableSettings) schema.Name {
	to := schema.Name{Database: r.TargetDatabaseOf(n.Database), Table: strings.ReplaceAll(cmp.Or(m.ToTable, "*"), "*", n.Table)}
	if m.ToDatabase != "" {
		to.Database = strings.ReplaceAll(m.ToDatabase, "*", n.Database)
	}
	return schema.Name{Database: folded(to.Database, r.TargetFoldsNames), Table: folded(to.Table, r.TargetFoldsNames)}
}

// The names that gh-ost and pt-online-schema-change give a table's copies.
var toolCopyName = regexp.MustCompile(`^_+(.+?)(_\d{14})?_(gho|del|new|old)$`)

// OriginalTable returns the table of which, to judge by its name, this one is such a tool's copy.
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

// isUnwantedToolCopy reports whether a table is a tool's copy of one that is excluded or has settings
// of its own. A bare pattern would take it whole, with all that is left out.
func (r Rules) isUnwantedToolCopy(n schema.Name) bool {
	original, isCopy := OriginalTable(n)
	return isCopy && (r.Excludes(original) || slices.ContainsFunc(r.Tables, func(p Pattern) bool {
		return p.Settings != nil && (p.Settings.HidesColumns() || p.Settings.Accumulates()) && p.Matches(original, r.SourceFoldsNames)
	}))
}

// Chooses reports whether a source table is copied.
func (r Rules) Chooses(n schema.Name) bool { return len(r.Destinations(n)) > 0 }

// Primary returns a table's linked outlet, if it has one.
func (r Rules) Primary(n schema.Name) (Destination, bool) {
	for _, o := range r.Destinations(n) {
		if o.Primary {
			return o, true
		}
	}
	return Destination{}, false
}

// TargetName is where foreign keys and statements find a source table.
func (r Rules) TargetName(n schema.Name) schema.Name {
	if o, ok := r.Primary(n); ok {
		return o.Target
	}
	return r.targetUnder(n, &r.Default)
}

// MirrorsParentKey reports whether a foreign key's parent is on the target, with the key's columns under their names.
func (r Rules) MirrorsParentKey(k schema.ForeignKey) bool {
	o, ok := r.Primary(k.Parent)
	return ok && !slices.ContainsFunc(k.ParentColumns, func(column string) bool {
		column = strings.ToLower(column)
		return !o.Includes(column) || o.Rename[column] != ""
	})
}
