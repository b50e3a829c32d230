package apply

import (
	"slices"
	"sync/atomic"

	"github.com/replicatord/replicatord/internal/cell"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Target is where one source table's rows go.
type Target struct {
	// Exact is set when the table holds just what the source held before the
	// batch. Then a change that cancels out is dropped, and a row count that
	// differs from the source's is an error. A table that is being copied is
	// not exact: a chunk may hold any moment's rows.
	Exact bool
	// Loose is set for a table that may lack rows, or hold others. Then an update
	// upserts, and neither an absent row nor one in the way is an error.
	Idempotent bool
	// Ordered has an Exact table get every change, in source order with other such tables'.
	Ordered bool
	// Append is set for a table that only gets inserts, which must keep their order.
	Append bool
	// Stamped is set if the last column tells when a row was written, and so does not identify it.
	Stamped bool
	// Children are the cascading foreign keys that point at the table, where the
	// source does not log what they do. The target must have them too.
	Children []schema.ForeignKey
	// Group is the same, and not 0, for tables that foreign keys join to a cascade.
	Group int
	// Postpones is set if the group's cascading deletes may wait for the end of a batch: every
	// cascade follows a unique key, and no other foreign key has a column that one sets to NULL.
	Postpones bool
	// MissesCascades is set if the user accepts that cascades do not reach the table. Then its rows may differ from the source's.
	MissesCascades bool
	// Cascaded is set by a writer whenever it has the target repeat a cascade.
	Cascaded bool

	source  *schema.Table
	name    schema.Name
	written []column
	// witness has the columns that name a row, and the checked ones: the stored
	// generated columns that the source may have computed under other settings.
	witness *Target
	checked []column
	// computes is set when the server evaluates expressions for each row.
	computes bool
	// rounds is set when a written column has digits.
	rounds bool
	// inPlace is set when the target has columns of its own, which REPLACE would reset.
	inPlace bool
	// collides is set when the target may find keys equal that the source does not.
	collides bool

	// lax is set when the target lacks one of the source's unique keys.
	lax bool
	// hashed is set for a table with one of MariaDB's long unique keys, which are checked apart from the others.
	hashed bool
	// unique has the columns of the unique indexes but the key; see update.
	unique []int
	// counter is the column that is the target's AUTO_INCREMENT one, or -1.
	counter int

	intoSQL, loadSQL string
	// turn is the Writer's when it last wrote here. The workers of a copy share a Target.
	turn *atomic.Int64
}

// column is a column that is written.
type column struct {
	*schema.Column // the source's
	index          int
	// document is set when the target stores JSON as JSON, and not as text.
	document bool
	// digits is nil unless the target's column is a FLOAT(M,D) or DOUBLE(M,D), and single is set if it is a FLOAT.
	digits *cell.Digits
	single bool
	// padding is what the target prints after the source's digits.
	padding string
}

// NewTarget pairs the columns of two definitions by name. The target must have
// every column of the source.
func NewTarget(source, target *schema.Table) *Target {
	t := &Target{turn: new(atomic.Int64), source: source, name: target.Name, inPlace: len(target.Columns) > len(source.Columns), collides: Collides(source, target)}
	for i := range source.Columns {
		c := column{Column: &source.Columns[i], index: i}
		theirs := target.Columns[target.Column(c.Name)]
		c.document = theirs.Kind == schema.JSON
		if theirs.Generation != schema.Written {
			t.computes = true
			if c.Generation == schema.Stored && (c.Expression != theirs.Expression || dependsOnSession(source, c.Column)) {
				t.checked = append(t.checked, c)
			}
			continue
		}
		c.digits, c.single, c.padding = cell.DigitsOf(&theirs), theirs.Kind == schema.Float, cell.Padding(*c.Column, theirs)
		t.rounds = t.rounds || c.digits != nil
		t.written = append(t.written, c)
	}
	for _, index := range target.Indexes {
		t.hashed = t.hashed || index.Type == "HASH"
		t.computes = t.computes || slices.ContainsFunc(index.Parts, func(p schema.Part) bool { return p.Column < 0 })
	}
	for _, index := range source.Indexes {
		for _, p := range index.Parts {
			if index.Unique && index.Name != source.Key.Name && p.Column >= 0 {
				t.unique = append(t.unique, p.Column)
			}
		}
	}
	t.lax = Collides(target, source)
	t.counter = counterColumn(source, target)
	if len(t.checked) > 0 {
		t.witness = t.newWitness()
	}
	names := server.List(t.written, func(c column) string { return server.Ident(c.Name) })
	t.intoSQL = " INTO " + t.name.SQL() + " (" + names + ") "
	t.loadSQL = t.loadClause()
	return t
}

// Collides reports whether rows that differ on the source may have one key on the
// target, by its collation or by a unique index of its own. Only an Exact target notices that.
func Collides(source, target *schema.Table) bool {
	within := func(index, theirs schema.Index) bool { // then rows that differ in the one differ in the other
		return index.Unique && !slices.ContainsFunc(index.Parts, func(p schema.Part) bool {
			return !slices.ContainsFunc(theirs.Parts, func(q schema.Part) bool {
				return p.Column < 0 && q.Column < 0 || p.Column >= 0 && q.Column >= 0 && source.Column(target.Columns[q.Column].Name) == p.Column && p.Prefix == q.Prefix
			})
		})
	}
	for _, theirs := range target.Indexes {
		counts := slices.ContainsFunc(theirs.Parts, func(p schema.Part) bool {
			return p.Column >= 0 && target.Columns[p.Column].AutoIncrement && source.Column(target.Columns[p.Column].Name) < 0
		})
		if theirs.Unique && !counts && !slices.ContainsFunc(source.Indexes, func(index schema.Index) bool { return within(index, theirs) }) {
			return true
		}
	}
	return Recollates(source, target)
}

// Recollates reports whether a unique key has another collation on the target.
func Recollates(source, target *schema.Table) bool {
	for _, index := range source.Indexes {
		for _, part := range index.Parts {
			if !index.Unique || part.Column < 0 {
				continue
			}
			c := source.Columns[part.Column]
			if at := target.Column(c.Name); at >= 0 && server.Collation(c.Collation) != server.Collation(target.Columns[at].Collation) {
				return true
			}
		}
	}
	return false
}

// matched are the columns that identify a row without a key.
func (t *Target) matched() []column {
	if t.Stamped {
		return t.written[:len(t.written)-1]
	}
	return t.written
}

// ordered reports whether changes must not be collapsed.
func (t *Target) ordered() bool { return t.Ordered && t.Exact || t.Stamped && !t.source.Keyed() }

// exactByKey reports whether the table holds the source's very rows, and changes may be collapsed by key.
func (t *Target) exactByKey() bool {
	return t.Exact && t.source.Keyed() && !t.Idempotent && !t.Append && !t.ordered() && !t.inPlace && !t.collides
}

// warns reports whether the server takes this value only with a warning: the
// ENUM error value, which no statement can store without one.
func (c *column) warns(value []byte) bool {
	return c.Kind == schema.Enum && len(value) == 1 && value[0] == '0'
}
