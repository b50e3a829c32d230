package replay

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/schema"
)

// tablesPerQuery bounds the definitions that are in memory as text.
const tablesPerQuery = 1000

// Binder checks a target table before the first write to it, and gives it a writer.
type Binder struct {
	Catalog Catalog
	Tables  *tableset.Set
}

// Bind gives a table its binding, unless it has one.
func (b *Binder) Bind(ctx context.Context, t *tableset.Table) (err error) {
	if t.Binding == nil {
		t.Binding, err = b.inspect(ctx, t, t.Written(), nil)
	}
	return fault.About(t.Source, err)
}

// Rebind looks at a table again, and so fails if someone has altered or replaced it.
func (b *Binder) Rebind(ctx context.Context, t *tableset.Table) (err error) {
	t.Binding, err = b.inspect(ctx, t, t.Written(), t.Binding)
	return fault.About(t.Source, err)
}

// Definition returns the present one of a target table, or nil if there is none, and its fingerprint. It is taken from a binding,
// which may be nil, if that still has it.
func (b *Binder) Definition(ctx context.Context, name schema.Name, known *tableset.Binding) (_ *schema.Table, fingerprint string, err error) {
	// The fingerprint is read before the definition. If the table is altered in between, the next commit sees a stale fingerprint
	// and checks the table again.
	fingerprints, err := b.Catalog.Fingerprints(ctx, name)
	if err != nil {
		return nil, "", err
	}
	if known != nil && known.Definition.Name == name && known.Fingerprint == fingerprints[0] {
		return known.Definition, known.Fingerprint, nil
	}
	definition, err := b.Catalog.Definition(ctx, name)
	return definition, fingerprints[0], err
}

// InspectTarget returns a binding of the target table itself, even while a copy writes to a helper table.
func (b *Binder) InspectTarget(ctx context.Context, t *tableset.Table) (*tableset.Binding, error) {
	return b.inspect(ctx, t, t.Target, nil)
}

func (b *Binder) inspect(ctx context.Context, t *tableset.Table, name schema.Name, known *tableset.Binding) (*tableset.Binding, error) {
	projection, err := t.Project(t.RowDefinition())
	if err != nil {
		return nil, err
	}
	binding := &tableset.Binding{Of: t, Projection: projection}
	if binding.Definition, binding.Fingerprint, err = b.Definition(ctx, name, known); err == nil {
		err = b.giveWriter(t, binding, name)
	}
	if err == nil && !t.AllowsTriggers() {
		err = b.Catalog.CheckNoTriggers(ctx, name)
	}
	if err != nil {
		return nil, err
	}
	return binding, nil
}

// bindMirrors is a fast path that binds many live mirrors in one round trip. It takes only those whose SHOW CREATE TABLE on the
// target matches the source's. It leaves any other to Bind, which can tell what is wrong.
func (b *Binder) bindMirrors(ctx context.Context, tables []*tableset.Table) error {
	if b.Tables.Servers.Source.MariaDB != b.Tables.Servers.Target.MariaDB {
		return nil
	}
	byDatabase := map[string][]*tableset.Table{}
	for _, t := range tables {
		if t.Binding == nil && t.Live() && t.Verbatim() && !t.Irreplaceable() {
			byDatabase[t.Target.Database] = append(byDatabase[t.Target.Database], t)
		}
	}
	for _, database := range slices.Sorted(maps.Keys(byDatabase)) {
		for some := range slices.Chunk(byDatabase[database], tablesPerQuery) {
			shown, defaults, err := b.Catalog.ShowTables(ctx, writtenNames(some))
			if fault.IsTransient(err) {
				return err
			}
			for i := 0; i < len(some) && err == nil; i++ {
				b.bindIfIdentical(some[i], shown[i], defaults)
			}
		}
	}
	return nil
}

func (b *Binder) bindIfIdentical(t *tableset.Table, shown string, defaultCollations map[string]string) {
	projection, err := t.Project(t.Definition)
	binding := &tableset.Binding{Of: t, Projection: projection, Definition: translate.DefinitionIfIdentical(t.Definition, t.Target, shown, defaultCollations), Fingerprint: target.FingerprintOf(shown)}
	if err == nil && binding.Definition != nil && projection.Final() == t.Definition && b.giveWriter(t, binding, t.Target) == nil {
		t.Binding = binding
	}
}

// giveWriter completes a binding, if the table that it has found under a name can take our rows.
func (b *Binder) giveWriter(t *tableset.Table, binding *tableset.Binding, name schema.Name) (err error) {
	projection, theirs := binding.Projection, binding.Definition
	ours, inHelper := projection.Final(), name != t.Target
	if inHelper {
		ours = projection.Table
	}
	switch {
	case theirs == nil:
		err = fault.New(fault.TargetMismatch, fmt.Sprintf("%s is gone from the target", name), "copy it again with `replicatord refresh`")
	case !inHelper && (t.Irreplaceable() || t.Plan.Into == tablestate.Stage):
		err = b.Tables.Translator().CheckAcceptsRows(projection, theirs, t.Plan.UserDefined)
	default:
		err = b.Tables.Servers.CheckMirror(ours, theirs, t.Plan.Inactive)
	}
	if err == nil && !b.Tables.Groups.Links.Filtered[t.Source] { // No foreign key acts on such a table.
		err = b.Tables.Translator().CheckSameCascades(ours, theirs, func(parent schema.Name) bool { return b.Tables.Primary(parent) != nil })
	}
	if err != nil {
		return err
	}
	if reflect.DeepEqual(theirs.Columns, ours.Columns) { // The columns of wide tables can be most of the process's memory.
		binding.Definition = new(*theirs)
		binding.Definition.Columns = ours.Columns
	}
	w := apply.NewTarget(ours, theirs)
	capturing := ours == projection.ArchiveTable && !t.Live() // Whatever has called for its new copy may have left wrong rows.
	w.Exact = t.Live() || t.Plan.Method == tablestate.ByReadView || capturing
	w.Confine(projection.Confinement())
	w.Idempotent = capturing || !inHelper && (t.Plan.Contents != tablestate.Exact || t.Plan.Dirty || t.Plan.Doubt.CoversRows())
	w.Append, w.Stamped = ours == projection.AppendTable, projection.HasTimeColumn()
	w.DeclaredKey = projection.HasDeclaredKey()
	w.Ordered = !inHelper && (t.Destination.Ordered || t.Destination.Triggers) ||
		!w.Append && w.DeclaredKey // Collapsing would hide a duplicate of a key that only the configuration declares.
	w.MissesCascades = t.AcceptsOrphans() && slices.ContainsFunc(projection.Source.ForeignKeys, schema.ForeignKey.Cascades)
	binding.Writer = w
	return nil
}

// withCascades tells a binding's writer of the cascades that it must repeat, and returns the binding.
func (b *Binder) withCascades(t *tableset.Table, binding *tableset.Binding) *tableset.Binding {
	if links := &b.Tables.Groups.Links; !t.Plan.Mapping.Secondary {
		w := binding.Writer
		w.Children, w.Group = links.Cascades[t.Source], links.Group[t.Source]
		w.Postpones = !links.Strict[w.Group]
	}
	return binding
}

// Idempotent returns a binding that writes a live table whatever rows it holds.
func (b *Binder) Idempotent(ctx context.Context, t *tableset.Table) (*tableset.Binding, error) {
	if err := b.Bind(ctx, t); err != nil {
		return nil, err
	}
	binding := *t.Binding
	binding.Writer = new(*binding.Writer)
	// A repair in place deletes the wrong rows first. If a row then meets another in a key that only the configuration declares,
	// the source has both, and replacing one would lose it unseen.
	binding.Writer.Idempotent = t.Live() || !binding.Writer.DeclaredKey
	return b.withCascades(t, &binding), nil
}

// ComputesGenerated reports whether a table's stored generated columns need no values from the source.
// That is known only once its one destination is bound.
func (b *Binder) ComputesGenerated(definition *schema.Table) bool {
	t := b.Tables.Primary(definition.Name)
	return t != nil && t.Definition == definition && t.Binding != nil && t.Verbatim() && !t.Withholds() && len(b.Tables.Secondaries(definition.Name)) == 0 &&
		b.withCascades(t, t.Binding).Writer.ComputesGenerated()
}
