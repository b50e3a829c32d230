package transform

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/condition"
	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/mask"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// The names of the columns that a mapping can add.
const (
	pipelineColumn = "_pipeline"
	databaseColumn = "_source_database"
	tableColumn    = "_source_table"
	timeColumn     = "_source_time"
	positionColumn = "_source_position"
	sequenceColumn = "_seq"
	opColumn       = "_op"
	OldPrefix      = "_old_"
)

// Projection is a source table as one destination holds it. Its definitions keep the source table's name, so the rest of the
// code can treat them like the source's own.
type Projection struct {
	Source *schema.Table
	// Table defines the present rows, as the destination holds them. For a plain mirror it is the same pointer as Source.
	Table *schema.Table
	// AppendTable defines the table that an append mode adds rows to. It is nil in the other modes.
	AppendTable *schema.Table
	// ArchiveTable is nil unless the destination is an archive. It equals Table, and stands for the archive itself where Table stands
	// for a copy of the present rows, since both may take one change.
	ArchiveTable *schema.Table
	// Filter is nil if the destination takes all rows, and in a load, whose condition only the source reads.
	Filter *condition.Filter
	// SourceColumns holds, for each of Table's first columns, its index in Source.
	SourceColumns []int

	mapping ResolvedMapping
	// reshapes is the mapping's ChangesDefinition, which is too slow to ask for each row.
	reshapes bool
	// maskers is nil if no column is masked. Otherwise it has an entry for each of Source's columns.
	maskers []*mask.Masker
	// unindexed holds the source's columns whose old values no write needs, and which are therefore neither masked nor copied.
	unindexed []int
	// lacksKey is set if a keyed mask has none. Such a projection gives definitions, and no rows.
	lacksKey bool
	// constants holds the values of the columns that follow the source's. The first shardColumns of them are put in front of every
	// unique key.
	constants     []string
	shardColumns  int
	hasTimeColumn bool
	// oldColumns holds the columns of Source whose earlier values a history has.
	oldColumns []int
}

// Final is the definition of the table that readers see.
func (p *Projection) Final() *schema.Table { return cmp.Or(p.AppendTable, p.ArchiveTable, p.Table) }

// IsShard reports whether the table is one of several that are merged into one target table.
func (p *Projection) IsShard() bool { return p.mapping.Merge }

// HasTimeColumn reports whether Table's last column is the time of a change.
func (p *Projection) HasTimeColumn() bool { return p.hasTimeColumn }

func (p *Projection) refuse(what, remedy string) error {
	return fault.About(p.Source.Name, fault.New(fault.MappingRefused, p.Source.Name.String()+" "+what, remedy))
}

// Environment is what the projections of one pipeline have in common.
type Environment struct {
	Pipeline string
	// Loads is set for `load`.
	Loads   bool
	MaskKey mask.Key
	// InvisibleColumns is set if the target has those.
	InvisibleColumns bool
}

// Project applies a mapping to a source table's definition. It fails if the mapping cannot work for that table.
func Project(source *schema.Table, v ResolvedMapping, env Environment) (_ *Projection, err error) {
	p := &Projection{Source: source, Table: source, mapping: v, reshapes: v.ChangesDefinition()}
	if !env.Loads {
		if p.Filter, err = v.FilterFor(source); err != nil {
			return nil, err
		}
	}
	create, _ := ddl.ParseCreate(ddl.WithoutCounter(source.Create))
	p.chooseColumns(create)
	if !p.reshapes && !v.Secondary {
		return p, nil
	}
	if len(p.SourceColumns) == 0 {
		return nil, p.refuse("would have no column", "correct columns or exclude_columns")
	}
	if source.Column(v.Cursor) >= 0 && v.Withholds(v.Cursor) { // the stored watermark would be one of its values
		return nil, p.refuse("has the cursor "+v.Cursor+", which holds withheld data", "choose another cursor, or name the columns to take under columns")
	}
	if err := p.fitMasks(env.MaskKey); err != nil {
		return nil, err
	}
	p.unindexed = unindexedColumns(source)
	t := &schema.Table{Name: source.Name, Engine: source.Engine, Collation: source.Collation, Versioned: source.Versioned}
	p.Table = t
	options, _, _ := strings.Cut(create.Options, "\n") // the PARTITION BY clause starts on a new line
	projected := ddl.Create{Options: options}
	p.projectColumns(create, &projected)
	if v.Merge {
		p.constant(&projected, pipelineColumn, env.Pipeline)
		p.shardColumns = 3
	}
	if v.Merge || v.Metadata {
		p.constant(&projected, databaseColumn, source.Name.Database)
		p.constant(&projected, tableColumn, source.Name.Table)
	}
	if v.Archives() {
		p.addArchiveColumns(&projected, env)
	}
	p.hasTimeColumn = v.Metadata && v.Mode != CDCAppend
	if p.hasTimeColumn {
		addColumn(t, &projected, timeOfChange())
	}
	if err := p.projectIndexes(create, &projected); err != nil {
		return nil, err
	}
	p.projectConstraints(create, &projected)
	t.Create = projected.SQL(server.Ident(t.Name.Table))
	if v.Mode.Appends() {
		p.buildAppendTable(projected.Options)
	}
	if v.Archives() {
		p.ArchiveTable = new(*t)
	}
	taken := map[string]bool{} // in lower case, as server.SameName compares them
	for _, c := range p.Final().Columns {
		if taken[strings.ToLower(c.Name)] {
			return nil, p.refuse("would have two columns named "+c.Name, "give one of them another name under rename")
		}
		taken[strings.ToLower(c.Name)] = true
	}
	return p, nil
}

// includes reports whether the source's column at an index is among SourceColumns, which are in order.
func (p *Projection) includes(column int) bool {
	_, found := slices.BinarySearch(p.SourceColumns, column)
	return found
}

// HasDeclaredKey reports whether the key comes from the mapping. The source does not enforce such a key.
func (p *Projection) HasDeclaredKey() bool { return p.Table.Keyed() && !p.Source.Keyed() }

// Sharded reports whether a target table has the columns that say which shard each row came from.
func Sharded(t *schema.Table) bool { return t.Column(pipelineColumn) >= 0 }

// chooseColumns fills SourceColumns. Besides those that the mapping leaves out, it omits each virtual column that the target
// cannot compute, since no row brings a value for it.
func (p *Projection) chooseColumns(create ddl.Create) {
	for i, c := range p.Source.Columns {
		if !p.mapping.LeavesOut(c.Name) {
			p.SourceColumns = append(p.SourceColumns, i)
		}
	}
	for dropped := p.reshapes; dropped; {
		at := slices.IndexFunc(p.SourceColumns, func(i int) bool {
			c := p.Source.Columns[i]
			return c.Generation == schema.Virtual && (p.mapping.Accumulates() || p.usesWithheldColumn(create.Column(c.Name)))
		})
		dropped = at >= 0
		if dropped {
			p.SourceColumns = slices.Delete(p.SourceColumns, at, at+1)
		}
	}
}

// TargetColumn returns the target's name for a column of the source, or "" if the column is left out.
func (p *Projection) TargetColumn(column string) string {
	at := p.Source.Column(column)
	if !p.includes(at) {
		return ""
	}
	return cmp.Or(p.mapping.Rename[p.mapping.configuredName(column)], p.Source.Columns[at].Name)
}

// mentions returns the tokens of an item that name columns.
func (p *Projection) mentions(item ddl.Item) []ddl.Token {
	tokens := item.Tokens()
	if item.Kind != ddl.ColumnItem { // skip the name of the index or constraint itself
		tokens = tokens[max(0, ddl.Find(tokens, "(")):]
	}
	if item.Kind == ddl.ForeignKeyItem {
		tokens = tokens[:ddl.Group(tokens, 0)]
	}
	return slices.DeleteFunc(tokens, func(t ddl.Token) bool { return t.Kind != ddl.Quoted || p.Source.Column(t.Text) < 0 })
}

func (p *Projection) usesWithheldColumn(item ddl.Item) bool {
	return slices.ContainsFunc(p.mentions(item), func(t ddl.Token) bool { return p.TargetColumn(t.Text) == "" || p.mapping.Withholds(t.Text) })
}

func (p *Projection) renamed(item ddl.Item) ddl.Item {
	var edits []ddl.Edit
	for _, t := range p.mentions(item) {
		edits = append(edits, ddl.Span([]ddl.Token{t}, server.Ident(p.TargetColumn(t.Text))))
	}
	item.SQL = ddl.Rewrite(item.SQL, edits)
	return item
}

func (p *Projection) projectColumns(create ddl.Create, projected *ddl.Create) {
	for _, i := range p.SourceColumns {
		c := p.Source.Columns[i]
		item, keyed := create.Column(c.Name), c.Nullable && !p.Source.Keyed() && slices.Contains(p.mapping.Key, p.mapping.configuredName(c.Name))
		if masker := p.MaskerOf(i); masker != nil {
			c = masker.Column
		}
		c.Name = p.TargetColumn(c.Name)
		if keyed || p.usesWithheldColumn(item) || p.mapping.Accumulates() && (c.Generation != schema.Written || c.AutoIncrement) {
			c.Generation, c.Expression, c.AutoIncrement, c.Nullable = schema.Written, "", false, c.Nullable && !keyed
			addColumn(p.Table, projected, c)
			continue
		}
		item = p.renamed(item)
		item.Name = c.Name
		p.Table.Columns = append(p.Table.Columns, c)
		projected.Items = append(projected.Items, item)
	}
}

// plainSQL defines a column by its type alone.
func plainSQL(c schema.Column) string {
	sql := server.Ident(c.Name) + " " + c.Type
	if c.Collation != "" {
		sql += " COLLATE " + c.Collation
	}
	switch {
	case c.AutoIncrement:
		return sql + " NOT NULL AUTO_INCREMENT"
	case c.Nullable:
		return sql + " NULL"
	}
	return sql + " NOT NULL"
}

func addColumn(t *schema.Table, projected *ddl.Create, c schema.Column) {
	t.Columns = append(t.Columns, c)
	projected.Items = append(projected.Items, ddl.Item{Kind: ddl.ColumnItem, Name: c.Name, SQL: plainSQL(c)})
}

func textColumn(name string, length int64) schema.Column {
	return schema.Column{Name: name, Kind: schema.Text, Base: "varchar", Type: fmt.Sprintf("varchar(%d)", length), Charset: "utf8mb4", Collation: "utf8mb4_bin", Size: 4 * length}
}

func timeOfChange() schema.Column {
	return schema.Column{Name: timeColumn, Kind: schema.DateTime, Base: "datetime", Type: "datetime(6)", Scale: 6}
}

func (p *Projection) constant(projected *ddl.Create, name, value string) {
	addColumn(p.Table, projected, textColumn(name, 64))
	p.constants = append(p.constants, value)
}

func (p *Projection) projectConstraints(create ddl.Create, projected *ddl.Create) {
	for _, item := range create.Items {
		if item.Kind < ddl.ForeignKeyItem || item.Kind == ddl.OtherItem || p.mapping.Secondary || p.usesWithheldColumn(item) {
			continue
		}
		projected.Items = append(projected.Items, p.renamed(item))
		for _, k := range p.Source.ForeignKeys {
			if k.Name == item.Name && item.Kind == ddl.ForeignKeyItem {
				k.Columns = projected.Items[len(projected.Items)-1].Reference().Columns
				p.Table.ForeignKeys = append(p.Table.ForeignKeys, k)
			}
		}
	}
}

// buildAppendTable gives AppendTable the columns of Table. A history also gets the columns that describe each change.
func (p *Projection) buildAppendTable(options string) {
	t := p.Table
	p.AppendTable = &schema.Table{Name: t.Name, Engine: t.Engine, Collation: t.Collation, Versioned: t.Versioned}
	projected := ddl.Create{Options: options}
	for i, c := range t.Columns {
		c.Nullable = c.Nullable || i < len(p.SourceColumns)
		addColumn(p.AppendTable, &projected, c)
	}
	if p.mapping.Mode == CDCAppend {
		p.oldColumns = p.SourceColumns
		if t.Keyed() {
			p.oldColumns = nil
			for _, part := range t.Key.Parts[p.shardColumns:] {
				p.oldColumns = append(p.oldColumns, p.SourceColumns[part.Column])
			}
		}
		for _, i := range p.oldColumns {
			c := p.AppendTable.Columns[slices.Index(p.SourceColumns, i)]
			c.Name = ShortenName(OldPrefix + c.Name)
			addColumn(p.AppendTable, &projected, c)
		}
		sequence := schema.Column{Name: sequenceColumn, Kind: schema.Integer, Base: "bigint", Type: "bigint unsigned", Unsigned: true, AutoIncrement: true}
		for _, c := range []schema.Column{textColumn(opColumn, 8), timeOfChange(), textColumn(positionColumn, 600), sequence} {
			addColumn(p.AppendTable, &projected, c)
		}
		p.AppendTable.Key = schema.Index{Name: "PRIMARY", Unique: true, Type: "BTREE", Parts: []schema.Part{{Column: len(p.AppendTable.Columns) - 1}}}
		addIndex(p.AppendTable, &projected, p.AppendTable.Key)
	}
	if t.Keyed() {
		addIndex(p.AppendTable, &projected, schema.Index{Name: "_key", Type: "BTREE", Parts: t.Key.Parts})
	}
	if p.mapping.Mode == CDCAppend && t.Keyed() {
		p.addCascadeIndexes(&projected)
	}
	p.AppendTable.Create = projected.SQL(server.Ident(t.Name.Table))
}
