package transform

import (
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/pkg/schema"
)

// DerivedColumns returns the NameSet of the columns that store what the source computes from withheld ones, by a
// generation expression or a default. Those that are withheld themselves or allowed do not count, and pass nothing on.
func DerivedColumns(t *schema.Table, withheld func(column string) bool, allowed []string) []string {
	create, _ := ddl.ParseCreate(t.Create)
	var tainted, stored []string
	reveals := func(token ddl.Token) bool {
		name := strings.ToLower(token.Text)
		return token.Kind == ddl.Quoted && t.Column(name) >= 0 && (withheld(name) || slices.Contains(tainted, name))
	}
	for grown := true; grown; {
		grown = false
		for _, c := range t.Columns {
			name, virtual := strings.ToLower(c.Name), c.Generation == schema.Virtual
			if withheld(name) || slices.Contains(tainted, name) || !virtual && slices.Contains(allowed, name) ||
				!slices.ContainsFunc(valueExpression(create.Column(c.Name).Tokens()), reveals) {
				continue
			}
			if tainted, grown = append(tainted, name), true; !virtual {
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

// DerivedColumns lists the columns that would give away those that the viewpoint leaves out, unless they are listed or disclosed.
func (v ResolvedMapping) DerivedColumns(t *schema.Table, disclosed []string) []string {
	if !v.HidesColumns() || v.Columns != nil { // a list takes only what it names
		return nil
	}
	return DerivedColumns(t, v.Withholds, slices.Concat(v.Inherited.Only, disclosed))
}

// Without returns the viewpoint that also leaves out these columns.
func (v ResolvedMapping) Without(columns []string) ResolvedMapping {
	v.Inherited.Columns = NameSet(v.Inherited.Columns, columns)
	return v
}
