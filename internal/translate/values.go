package translate

import (
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/pkg/schema"
)

// ComputesValues returns the reason why an ALTER TABLE makes the server compute which rows or values the table holds. It
// returns "" if every value is kept, or follows from the statement alone.
//
// The result of such work can depend on settings that the event does not carry. So only the cases that are known to be safe
// return "", and after every other statement the rows are compared with the source's.
func (d DDL) ComputesValues(before, after *schema.Table) string {
	if d.hasIgnore() {
		return "it may have dropped or changed rows"
	}
	old := map[string]schema.Column{}
	renamed := d.RenamedColumns()
	for _, c := range before.Columns {
		if !d.DropsColumn(c.Name) {
			old[strings.ToLower(c.Name)] = c
		}
	}
	for from, to := range renamed {
		if at := before.Column(from); at >= 0 {
			old[strings.ToLower(to)] = before.Columns[at]
		}
	}
	create, _ := ddl.ParseCreate(after.Create)
	for _, item := range create.Items {
		if item.Kind != ddl.ColumnItem {
			continue
		}
		c := after.Columns[after.Column(item.Name)]
		was, existed := old[strings.ToLower(c.Name)]
		switch {
		case c.Generation == schema.Virtual:
		case c.Generation == schema.Stored && (!existed || was.Expression != c.Expression):
			return "it has computed the column " + c.Name
		case !existed && computedDefault(ddl.DefaultClause(item.Tokens())):
			return "it has filled the column " + c.Name + " from an expression"
		case existed && (!holdsAllValues(c, was) || was.Nullable && !c.Nullable):
			return "it has converted the column " + c.Name
		}
	}
	return ""
}

// KeepsKeys reports whether an ALTER TABLE leaves the same rows under the same keys, whatever it does to their other values.
func (d DDL) KeepsKeys(before, after *schema.Table) bool {
	return !d.MayRemoveRows() && after.Keyed() && slices.EqualFunc(before.Key.Parts, after.Key.Parts, func(old, now schema.Part) bool {
		was, c := before.Columns[old.Column], after.Columns[now.Column]
		return was.Name == c.Name && was.Expression == c.Expression && holdsAllValues(c, was)
	})
}

// computedDefault reports whether a default is an expression. CURRENT_TIMESTAMP does not count, since the event carries the
// time.
func computedDefault(tokens []ddl.Token) bool {
	return len(tokens) > 1 && !tokens[1].Is("CURRENT_TIMESTAMP") &&
		slices.ContainsFunc(tokens, func(t ddl.Token) bool { return t.Is("(") || t.Kind == ddl.Quoted })
}
