package translate

import (
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// A copy can hold every row without much that an application relies on, since each row brings its own values and the source has
// checked it. This file finds what a copy lacks to be the primary's table.

// Shortfall is what a copy lacks. Each text completes "the table …".
type Shortfall struct {
	// Missing would give the application wrong rows, errors or table scans.
	Missing []string
	// Otherwise makes the table behave differently in some cases.
	Otherwise []string
}

// AsPrimary compares a copy with the source's table, under the copy's names for the columns.
func AsPrimary(original, copied *schema.Table) (s Shortfall) {
	was, _ := ddl.ParseCreate(original.Create)
	now, _ := ddl.ParseCreate(copied.Create)
	for _, c := range original.Columns {
		if at := copied.Column(c.Name); at >= 0 {
			s.compareColumn(c, copied.Columns[at], was.Column(c.Name).Tokens(), now.Column(copied.Columns[at].Name).Tokens())
		}
	}
	for _, index := range original.Indexes {
		if !slices.ContainsFunc(copied.Indexes, func(other schema.Index) bool { return serves(copied, other, original, index) }) {
			s.Missing = append(s.Missing, "lacks the index "+index.Name)
		}
	}
	for _, k := range original.ForeignKeys {
		if !slices.ContainsFunc(copied.ForeignKeys, func(other schema.ForeignKey) bool { return slices.EqualFunc(k.Columns, other.Columns, server.SameName) }) {
			s.Otherwise = append(s.Otherwise, "lacks the foreign key "+k.Name)
		}
	}
	if countChecks(now) < countChecks(was) {
		s.Otherwise = append(s.Otherwise, "lacks CHECK constraints")
	}
	if original.Versioned && !copied.Versioned {
		s.Otherwise = append(s.Otherwise, "keeps no system-versioned history")
	}
	return s
}

func (s *Shortfall) compareColumn(original, copied schema.Column, was, now []ddl.Token) {
	lacks := func(what string) { s.Missing = append(s.Missing, "lacks "+what+" of column "+copied.Name) }
	if original.Generation != schema.Written && copied.Generation == schema.Written {
		lacks("the generation expression")
	}
	if original.AutoIncrement && !copied.AutoIncrement {
		lacks("the AUTO_INCREMENT")
	}
	if hasDefault(was) && !hasDefault(now) {
		lacks("the default")
	}
	if ddl.Find(was, "ON", "UPDATE") >= 0 && ddl.Find(now, "ON", "UPDATE") < 0 {
		lacks("the ON UPDATE")
	}
	if ddl.Find(was, "INVISIBLE") >= 0 && ddl.Find(now, "INVISIBLE") < 0 {
		s.Otherwise = append(s.Otherwise, "shows the INVISIBLE column "+copied.Name+", which an INSERT without a list of columns must then fill")
	}
	before, after := typeOf(original), typeOf(copied)
	if otherwise := fmt.Sprintf("has %s in place of %s", after, before); before != after && !slices.Contains(s.Otherwise, otherwise) {
		s.Otherwise = append(s.Otherwise, otherwise)
	}
}

func hasDefault(column []ddl.Token) bool {
	clause := ddl.DefaultClause(column)
	return len(clause) > 1 && !clause[1].Is("NULL")
}

// serves reports whether an index of a copy stands for one of the source's. One with the same name is the DBA's word for that.
func serves(copied *schema.Table, index schema.Index, original *schema.Table, wanted schema.Index) bool {
	if wanted.Unique && !index.Unique {
		return false
	}
	return server.SameName(index.Name, wanted.Name) || index.Type == wanted.Type && slices.EqualFunc(index.Parts, wanted.Parts, func(a, b schema.Part) bool {
		return a.Column >= 0 && b.Column >= 0 && a.Prefix == b.Prefix && server.SameName(copied.Columns[a.Column].Name, original.Columns[b.Column].Name)
	})
}

func countChecks(create ddl.Create) (n int) {
	for _, item := range create.Items {
		if item.Kind == ddl.CheckItem || item.Kind == ddl.ColumnItem && ddl.Find(item.Tokens(), "CHECK") >= 0 {
			n++
		}
	}
	return n
}
