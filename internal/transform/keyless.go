package transform

import (
	"fmt"
	"strings"

	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Duplicates is the last step of merging a table without a key. It corrects the rows that both the stage and the target have,
// but not equally often.
type Duplicates struct {
	// Query lists those rows: each one's digest (d), and how many copies the target lacks (n), which is negative for a surplus.
	Query string
	// Statement returns the statement that corrects one of those rows.
	Statement func(digest string, lacking int64) RowStatement
}

// mergeWithoutKey matches rows by a digest of their replicated values. It leaves a target row alone if the stage has it too, so
// that the columns which only the target has keep their values. Insert returns the statement that adds the staged rows which a
// FROM clause selects under the alias s.
func (p *Projection) mergeWithoutKey(stage, target *schema.Table, at *change.Commit, insert func(from string) RowStatement) ([]RowStatement, *Duplicates) {
	t, s := target.Name.SQL(), stage.Name.SQL()
	staged, present := p.digest(stage, target), p.digest(target, target)
	counted := func(digest, from string) string {
		return fmt.Sprintf("(SELECT %s _digest, COUNT(*) _copies FROM %s GROUP BY 1)", digest, from)
	}
	inStage, inTarget := counted(staged, s), counted(present, t+" WHERE "+p.PresentRowsCondition(""))
	joined := fmt.Sprintf("%s LEFT JOIN %s x ON x._digest=%s", t, inStage, present)
	remove := "DELETE " + t + " FROM " + joined
	if p.mapping.Archives() {
		remove = "UPDATE " + joined + " SET " + p.archiving(at)
	}
	statements := []RowStatement{
		keepingValues(remove + " WHERE x._digest IS NULL AND " + p.PresentRowsCondition("")),
		insert(fmt.Sprintf("%s s LEFT JOIN %s x ON x._digest=%s WHERE x._digest IS NULL", s, inTarget, staged)),
	}
	return statements, &Duplicates{
		Query: fmt.Sprintf("SELECT s._digest d, s._copies-t._copies n FROM %s s JOIN %s t USING (_digest) WHERE s._copies<>t._copies", inStage, inTarget),
		Statement: func(digest string, lacking int64) RowStatement {
			if lacking < 0 {
				return keepingValues(fmt.Sprintf("%s AND %s=%s LIMIT %d", p.RemoveRowsSQL(target.Name, at), present, server.String(digest), -lacking))
			}
			columns := server.List(stage.Columns, func(c schema.Column) string { return server.Ident(c.Name) })
			return insert(fmt.Sprintf("(SELECT %s FROM %s WHERE %s=%s LIMIT %d) s", columns, s, staged, server.String(digest), lacking))
		},
	}
}

// digest returns an SQL expression that hashes the replicated values of a row in the stage or in the target. Equal rows have
// the same digest in both, although the target's types may be wider.
func (p *Projection) digest(of, target *schema.Table) string {
	values := []string{"''"}
	for _, picked := range p.Table.Columns[:len(p.SourceColumns)] {
		c, theirs := of.Columns[of.Column(picked.Name)], target.Columns[target.Column(picked.Name)]
		value := cell.Selected(c)
		switch {
		case theirs.Generation != schema.Written:
			continue
		case c.Kind == schema.Float || c.Kind == schema.Double:
			value = cell.Bits(value, false)
		case c.Kind == schema.Geometry || c.Base == "vector":
			value = "SHA2(CAST(" + value + " AS BINARY),256)"
		case c.Kind == schema.Text || c.Kind == schema.Bytes || c.Kind == schema.JSON || c.Kind == schema.Packed:
			value = "SHA2(" + value + ",256)"
		}
		values = append(values, "IFNULL(CONCAT("+value+",'"+cell.Padding(c, theirs)+"'),'N')")
	}
	return "CONVERT(SHA2(CONCAT_WS(','," + strings.Join(values, ",") + "),256) USING ascii)"
}
