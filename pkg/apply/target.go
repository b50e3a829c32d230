package apply

import (
	"slices"

	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Target is where one source table's rows go.
type Target struct {
	// Exact is set when the table holds exactly what the source held before the batch. Then changes that cancel out
	// are dropped, and a row count that differs from the source's is an error. A table that is being copied is not
	// exact, because a chunk may hold the rows of any moment.
	Exact bool
	// Idempotent is set for a table that may lack rows of the source, or hold other rows. Then an update is written as
	// an upsert, and neither a missing row nor a duplicate key is an error.
	Idempotent bool
	// Ordered makes an Exact table get every single change, in source order with the changes of other such tables.
	Ordered bool
	// DeclaredKey is set if the source does not enforce the table's key, so that a duplicate may be the source's own.
	DeclaredKey bool
	// Append is set for a table that only gets inserts, which must keep their order.
	Append bool
	// Stamped is set if the last column holds the time at which a row was written. That column is then left out when
	// rows are matched.
	Stamped bool
	// Children are the cascading foreign keys that point at the table, where the
	// source does not log what they do. The target must have them too.
	Children []schema.ForeignKey
	// Group is a number other than 0 that is shared by the tables which foreign keys connect to a cascade.
	Group int
	// Postpones is set if the group's cascading deletes may wait for the end of a batch. That requires that every
	// cascade follows a unique key, and that no column which a cascade sets to NULL is in a second foreign key.
	Postpones bool
	// MissesCascades is set if the user accepts that cascades do not reach the table. Then its rows may differ from the source's.
	MissesCascades bool
	// Cascaded is set by the Writer whenever it makes the target repeat a cascade.
	Cascaded bool

	source  *schema.Table
	name    schema.Name
	written []column
	// generatedCheck is the table as checkGenerated sees it, or nil. Its columns are those that identify a row, and
	// the checked ones: the stored generated columns that the source may have computed under other session settings.
	generatedCheck *Target
	checked        []column
	expressions    expressions
	// rounds is set when a written column is a FLOAT(M,D) or DOUBLE(M,D).
	rounds bool
	// inPlace is set when the target has columns of its own, which REPLACE would reset.
	inPlace bool
	// collides is set when the target may find keys equal that the source does not.
	collides bool

	// confinement is "", or a further term for the WHERE clause of each statement that finds rows.
	confinement string

	// lacksUniqueKey is set when the target lacks one of the source's unique keys.
	lacksUniqueKey bool
	// hashed is set for a table with one of MariaDB's long unique keys, which are checked apart from the others.
	hashed bool
	// unique has the columns of every unique index other than the key. See the write mode update.
	unique []int
	// counter is the index of the source column that is AUTO_INCREMENT on the target, or -1.
	counter int

	intoSQL, loadSQL string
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
	t := &Target{source: source, name: target.Name, inPlace: len(target.Columns) > len(source.Columns), collides: Collides(source, target)}
	t.written = make([]column, 0, len(source.Columns))
	for i := range source.Columns {
		c := column{Column: &source.Columns[i], index: i}
		theirs := target.Columns[target.Column(c.Name)]
		c.document = theirs.Kind == schema.JSON
		if theirs.Generation != schema.Written {
			t.expressions = max(t.expressions, computedValues)
			if !theirs.Nullable {
				t.expressions = computedNotNull
			}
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
		if slices.ContainsFunc(index.Parts, func(p schema.Part) bool { return p.Column < 0 }) {
			t.expressions = max(t.expressions, computedValues)
		}
	}
	for _, index := range source.Indexes {
		for _, p := range index.Parts {
			if index.Unique && index.Name != source.Key.Name && p.Column >= 0 {
				t.unique = append(t.unique, p.Column)
			}
		}
	}
	if target.Evaluates() {
		t.expressions = max(t.expressions, someExpressions)
	}
	t.lacksUniqueKey = Collides(target, source)
	t.counter = counterColumn(source, target)
	if len(t.checked) > 0 {
		t.generatedCheck = t.newGeneratedCheck()
	}
	names := server.List(t.written, func(c column) string { return server.Ident(c.Name) })
	t.intoSQL = " INTO " + t.name.SQL() + " (" + names + ") "
	t.loadSQL = t.loadClause()
	return t
}

// Confine keeps the writer off the rows that do not meet an SQL condition, unless that is "". Such a row is never deleted or updated,
// and an Exact target fails where a written row would replace one.
func (t *Target) Confine(condition string) {
	if condition != "" {
		t.confinement, t.collides = " AND "+condition, true
	}
}

// Source returns the definition of the rows that it takes.
func (t *Target) Source() *schema.Table { return t.source }

// Name returns that of the table on the target.
func (t *Target) Name() schema.Name { return t.name }

// Collides reports whether rows that differ on the source may have the same key on the target, because of the target's
// collation or a unique index that only the target has. Only an Exact target detects such a collision.
func Collides(source, target *schema.Table) bool {
	within := func(index, theirs schema.Index) bool { // theirs has every part of index, so rows that differ in index differ in theirs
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

// matched returns the columns that identify a row in a table without a key.
func (t *Target) matched() []column {
	if t.Stamped {
		return t.written[:len(t.written)-1]
	}
	return t.written
}

// expressions is what the server evaluates for each row of a table. Each value implies those between it and noExpressions.
type expressions uint8

const (
	noExpressions expressions = iota
	// someExpressions may be no more than a CHECK constraint, or a generated column that only the target has.
	someExpressions
	// computedValues are one of the source's generated columns, or a functional index.
	computedValues
	// computedNotNull is such a column that cannot take the NULL which its expression may give.
	computedNotNull
)

func (t *Target) evaluates() bool { return t.expressions != noExpressions }
func (t *Target) computes() bool  { return t.expressions >= computedValues }

// ordered reports whether changes must not be collapsed.
func (t *Target) ordered() bool { return t.Ordered && t.Exact }

// exactByKey reports whether the table holds exactly the source's rows, and its changes may be collapsed by key.
func (t *Target) exactByKey() bool {
	return t.Exact && t.source.Keyed() && !t.Idempotent && !t.Append && !t.ordered() && !t.inPlace && !t.collides
}

// warns reports whether the server accepts this value only with a warning. That is so for the ENUM error value, which
// no statement can store without one.
func (c *column) warns(value []byte) bool {
	return c.Kind == schema.Enum && len(value) == 1 && value[0] == '0'
}
