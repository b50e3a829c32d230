package transform

import (
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/pkg/schema"
)

// DerivedColumns returns the NameSet of the columns that store values computed from withheld ones, by a generation expression
// or a default. A stored column that is allowed is not returned, and neither are those computed from it. Nor is a column returned that
// is withheld itself.
func DerivedColumns(t *schema.Table, withheld func(column string) bool, allowed []string) []string {
	create, _ := ddl.ParseCreate(t.Create)
	var derived, stored []string
	reveals := func(token ddl.Token) bool {
		name := strings.ToLower(token.Text)
		return token.Kind == ddl.Quoted && t.Column(name) >= 0 && (withheld(name) || slices.Contains(derived, name))
	}
	for grown := true; grown; {
		grown = false
		for _, c := range t.Columns {
			name, virtual := strings.ToLower(c.Name), c.Generation == schema.Virtual
			if withheld(name) || slices.Contains(derived, name) || !virtual && slices.Contains(allowed, name) ||
				!slices.ContainsFunc(valueExpression(create.Column(c.Name).Tokens()), reveals) {
				continue
			}
			derived = append(derived, name)
			grown = true
			if !virtual {
				stored = append(stored, name)
			}
		}
	}
	return NameSet(stored)
}

// valueExpression returns the part of a column's definition that gives it its values.
func valueExpression(tokens []ddl.Token) []ddl.Token {
	if at := ddl.Find(tokens, "AS"); at >= 0 && at+1 < len(tokens) {
		return tokens[at+1 : ddl.Group(tokens, at+1)]
	}
	return ddl.RevealingDefault(tokens)
}

// DerivedColumns lists the columns that would reveal the data that the mapping leaves out. It omits those that a list of
// columns names, and those that a person has disclosed.
func (r ResolvedMapping) DerivedColumns(t *schema.Table, disclosed []string) []string {
	if !r.HidesColumns() || r.Columns != nil { // a list takes only what it names
		return nil
	}
	return DerivedColumns(t, r.Withholds, slices.Concat(r.Inherited.Only, disclosed))
}

// Without returns a copy of the mapping that also leaves out these columns.
func (r ResolvedMapping) Without(columns []string) ResolvedMapping {
	return r.WithholdingToo(Withholding{Columns: columns})
}

// WithholdingToo returns a copy of the mapping that also withholds this.
func (r ResolvedMapping) WithholdingToo(w Withholding) ResolvedMapping {
	r.Inherited = r.Inherited.Union(w)
	return r
}
