package transform

import (
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// NewlyWithheld lists the target's columns that this projection wrote values to, and of which a later mapping shows less.
func (p *Projection) NewlyWithheld(now ResolvedMapping, inactive []string) (columns []string) {
	// An inactive column may have been added by a DBA, so it counts only if it once had one of these names.
	names := slices.DeleteFunc(now.Withholding().Columns, func(column string) bool { return !p.ShowsMoreThan(now, column) })
	for _, i := range p.SourceColumns {
		if source := p.Source.Columns[i].Name; p.ShowsMoreThan(now, source) {
			columns = append(columns, p.TargetColumn(source))
			names = NameSet(names, []string{source, p.TargetColumn(source), p.mapping.configuredName(source)})
			if slices.Contains(p.oldColumns, i) {
				columns = append(columns, ShortenName(OldPrefix+p.TargetColumn(source)))
			}
		}
	}
	for _, name := range inactive {
		stem := strings.ToLower(inactiveSuffix.ReplaceAllString(name, ""))
		if slices.Contains(names, stem) || slices.Contains(names, strings.TrimPrefix(stem, OldPrefix)) {
			columns = append(columns, name)
		}
	}
	return columns
}

// ShowsMoreThan reports whether the projection gives the target more of a column than a mapping does.
func (p *Projection) ShowsMoreThan(other ResolvedMapping, column string) bool {
	return p.mapping.MaskOf(column).ShowsMoreThan(other.MaskOf(column))
}

// CannotErase reports whether a column is in the key of the target's table. Only a new copy can replace its values.
func (p *Projection) CannotErase(column string) bool {
	final := p.Final()
	return slices.ContainsFunc(final.Key.Parts, func(part schema.Part) bool { return final.Columns[part.Column].Name == column })
}

// NewlyWithheldInInactive is NewlyWithheld for an earlier version of the table that is kept under an inactive name. It omits
// the columns of the primary key, which cannot be erased.
func (p *Projection) NewlyWithheldInInactive(now ResolvedMapping, inactive *schema.Table) (columns []string) {
	withheld := NameSet(p.NewlyWithheld(now, ColumnNames(inactive)))
	for at, c := range inactive.Columns {
		inKey := inactive.Key.Name == "PRIMARY" && slices.ContainsFunc(inactive.Key.Parts, func(part schema.Part) bool { return part.Column == at })
		if !inKey && slices.Contains(withheld, strings.ToLower(c.Name)) {
			columns = append(columns, c.Name)
		}
	}
	return columns
}

// EraseColumnsSQL returns the statements that clear these columns in the rows that the projection wrote. The columns themselves
// stay, since other shards or a DBA may need them. If the table also holds rows that others wrote, pass as ours a table with
// the source's keys; otherwise pass nil. It is safe to run the statements twice.
func (p *Projection) EraseColumnsSQL(target *schema.Table, columns []string, ours *schema.Table) []string {
	create, _ := ddl.ParseCreate(target.Create)
	var relaxed, erased, unchanged []string
	for at, c := range target.Columns {
		item, name := create.Column(c.Name), "t."+server.Ident(c.Name)
		unique := slices.ContainsFunc(target.Indexes, func(index schema.Index) bool {
			return index.Unique && slices.ContainsFunc(index.Parts, func(part schema.Part) bool { return part.Column == at })
		})
		switch {
		case c.Generation != schema.Written:
		case !slices.ContainsFunc(columns, func(column string) bool { return server.SameName(column, c.Name) }):
			if ddl.Find(item.Tokens(), "ON", "UPDATE") >= 0 {
				unchanged = append(unchanged, name+"="+name)
			}
		case c.Nullable:
			erased = append(erased, name+"=NULL")
		case ddl.DefaultClause(item.Tokens()) != nil && !unique:
			erased = append(erased, name+"=DEFAULT")
		default:
			relaxed = append(relaxed, "MODIFY "+item.NullableSQL())
			erased = append(erased, name+"=NULL")
		}
	}
	if len(erased) == 0 {
		return nil
	}
	tables := target.Name.SQL() + " t"
	if ours != nil {
		on := []string{"TRUE"}
		for _, part := range ours.Key.Parts {
			if key := ours.Columns[part.Column].Name; target.Column(key) >= 0 {
				on = append(on, "t."+server.Ident(key)+"=s."+server.Ident(key))
			}
		}
		for _, c := range ours.Columns {
			if !ours.Keyed() && target.Column(c.Name) >= 0 { // without a key, a row is ours if its values equal those of a source row
				on = append(on, "t."+server.Ident(c.Name)+"<=>s."+server.Ident(c.Name))
			}
		}
		tables += " JOIN " + ours.Name.SQL() + " s ON " + strings.Join(on, " AND ")
	}
	var statements []string
	if len(relaxed) > 0 {
		statements = append(statements, "ALTER TABLE "+target.Name.SQL()+" "+strings.Join(relaxed, ", "))
	}
	return append(statements, "UPDATE "+tables+" SET "+strings.Join(append(erased, unchanged...), ", ")+" WHERE "+p.writtenCondition("t."))
}
