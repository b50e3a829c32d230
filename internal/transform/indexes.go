package transform

import (
	"fmt"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// shardParts are the key parts that tell one shard's rows from another's.
func (p *Projection) shardParts() (parts []schema.Part) {
	for i := range p.shardColumns {
		parts = append(parts, schema.Part{Column: len(p.SourceColumns) + i})
	}
	return parts
}

// fitsShardParts reports whether an index of Table stays within InnoDB's limits once the columns of a shard or an archive are added.
func (p *Projection) fitsShardParts(index schema.Index) bool {
	const maxParts, maxBytes, widestNumber, widestCharacter = 16, 3072, 30, 4
	parts, size := slices.Concat(p.shardParts(), index.Parts, p.archiveParts()), int64(0)
	for _, part := range parts {
		switch c := p.Table.Columns[part.Column]; {
		case part.Prefix > 0:
			size += min(c.Size, int64(part.Prefix)*widestCharacter)
		case c.Kind == schema.Text || c.Kind == schema.Bytes:
			size += c.Size
		default:
			size += widestNumber
		}
	}
	return p.shardColumns == 0 || len(parts) <= maxParts && size <= maxBytes
}

func (p *Projection) projectIndexes(create ddl.Create, projected *ddl.Create) error {
	t := p.Table
	key, err := p.key()
	if err != nil {
		return err
	}
	indexes := p.Source.Indexes
	if !p.Source.Keyed() && key.Name != "" {
		indexes = append([]schema.Index{key}, indexes...)
	}
	for _, index := range indexes {
		if IsFunctional(index) {
			continue
		}
		kept, distinct := p.keptParts(index)
		whole := len(kept.Parts) == len(index.Parts)
		switch {
		case index.Name == key.Name && !whole:
			return p.refuse("would lose a column of its key "+key.Name, "keep every column of the key")
		case index.Name == key.Name && !distinct:
			return p.refuse("has a mask in its key "+key.Name+" that gives different rows one value", "give the columns of the key the mask hash or email, or none")
		case len(kept.Parts) == 0:
			continue
		}
		// An upserted table and an archive keep rows that the source has deleted. They may share any value but the key with newer rows,
		// so there only the key stays unique.
		present := (p.mapping.Mode == "" || p.mapping.Mode == CDCAppend) && !p.mapping.Archives()
		kept.Unique = index.Unique && whole && distinct && (index.Name == key.Name || present && p.fitsShardParts(kept))
		if kept.Unique {
			kept.Parts = slices.Concat(p.shardParts(), kept.Parts, p.archiveParts())
		}
		addIndex(t, projected, kept)
		if index.Name == key.Name {
			t.Key = kept
		}
	}
	p.projectFunctionalIndexes(create, projected)
	if !t.Keyed() && p.shardColumns > 0 {
		addIndex(t, projected, schema.Index{Name: "_shard", Type: "BTREE", Parts: p.shardParts()})
	}
	if !t.Keyed() && (p.mapping.Mode.Upserts() || p.mapping.Mode == IncrementalAppend) {
		return p.refuse("has no key, and "+string(p.mapping.Mode)+" needs one", "name its columns under key")
	}
	return nil
}

// keptParts returns an index of the source as a plain one on the target's columns. Distinct is false if a mask may give two of its
// entries one value.
func (p *Projection) keptParts(index schema.Index) (kept schema.Index, distinct bool) {
	kept, distinct = schema.Index{Name: index.Name, Type: index.Type}, true
	for _, part := range index.Parts {
		masker := p.MaskerOf(part.Column)
		distinct = distinct && (masker == nil || masker.Mask.Keyed())
		part.Column, part.Prefix = slices.Index(p.SourceColumns, part.Column), maskedPrefix(masker, part.Prefix)
		if part.Column >= 0 && (masker == nil || index.Type != "SPATIAL" && index.Type != "FULLTEXT") {
			kept.Parts = append(kept.Parts, part)
		}
	}
	return kept, distinct
}

func (p *Projection) projectFunctionalIndexes(create ddl.Create, projected *ddl.Create) {
	for _, item := range create.Items {
		at := slices.IndexFunc(p.Source.Indexes, func(i schema.Index) bool { return i.Name == item.Name && IsFunctional(i) })
		if item.Kind == ddl.IndexItem && at >= 0 && !p.mapping.Accumulates() && !p.usesWithheldColumn(item) {
			index := p.Source.Indexes[at]
			index.Parts = slices.Clone(index.Parts)
			for i := range index.Parts {
				index.Parts[i].Column = slices.Index(p.SourceColumns, index.Parts[i].Column)
			}
			p.Table.Indexes = append(p.Table.Indexes, index)
			projected.Items = append(projected.Items, p.renamed(item))
		}
	}
}

// key returns the source table's key. If there is none, it returns the key that the mapping declares.
func (p *Projection) key() (schema.Index, error) {
	if p.Source.Keyed() || p.mapping.Key == nil {
		return p.Source.Key, nil
	}
	key := schema.Index{Name: "PRIMARY", Unique: true, Type: "BTREE"}
	for _, name := range p.mapping.Key {
		at := p.mapping.find(p.Source, name)
		if at < 0 || p.Source.Columns[at].Generation == schema.Virtual {
			return key, p.refuse("has no stored column "+name+" for its key", "correct key")
		}
		key.Parts = append(key.Parts, schema.Part{Column: at})
	}
	return key, nil
}

// KeyColumns returns the source's columns that are in the key.
func (p *Projection) KeyColumns() (columns []string) {
	key, _ := p.key() // Project reports its error.
	for _, part := range key.Parts {
		columns = append(columns, p.Source.Columns[part.Column].Name)
	}
	return columns
}

func addIndex(t *schema.Table, projected *ddl.Create, index schema.Index) {
	t.Indexes, projected.Items = append(t.Indexes, index), append(projected.Items, ddl.Item{Kind: ddl.IndexItem, Name: index.Name, SQL: IndexSQL(t, index)})
}

// IndexSQL returns an index as it is written in CREATE TABLE.
func IndexSQL(t *schema.Table, index schema.Index) string {
	head := "KEY " + server.Ident(index.Name)
	switch {
	case index.Name == "PRIMARY":
		head = "PRIMARY KEY"
	case index.Unique:
		head = "UNIQUE " + head
	case index.Type == "FULLTEXT" || index.Type == "SPATIAL":
		head = index.Type + " " + head
	}
	return head + " (" + server.List(index.Parts, func(p schema.Part) string {
		part := server.Ident(t.Columns[p.Column].Name)
		if p.Prefix > 0 && index.Type != "SPATIAL" {
			part += fmt.Sprintf("(%d)", p.Prefix)
		}
		if p.Descending {
			part += " DESC"
		}
		return part
	}) + ")"
}

// IsFunctional reports whether an index holds an expression.
func IsFunctional(index schema.Index) bool {
	return slices.ContainsFunc(index.Parts, func(p schema.Part) bool { return p.Column < 0 })
}

// unindexedColumns returns those that are in no index. It returns none for a table without a key, whose rows are found by all values.
func unindexedColumns(t *schema.Table) (columns []int) {
	for i := 0; i < len(t.Columns) && t.Keyed(); i++ {
		if !slices.ContainsFunc(t.Indexes, func(index schema.Index) bool {
			return slices.ContainsFunc(index.Parts, func(part schema.Part) bool { return part.Column == i })
		}) {
			columns = append(columns, i)
		}
	}
	return columns
}

// addCascadeIndexes gives a history the indexes by which a cascade finds its rows.
func (p *Projection) addCascadeIndexes(projected *ddl.Create) {
	history := p.AppendTable
	indexOn := func(name string, parts []schema.Part) {
		if !slices.ContainsFunc(history.Indexes, func(i schema.Index) bool { return i.Name == name }) {
			addIndex(history, projected, schema.Index{Name: name, Type: "BTREE", Parts: parts})
		}
	}
	for _, k := range p.Source.ForeignKeys {
		if !k.Cascades() || !p.CanFindRowsBy(k.Columns) {
			continue
		}
		var parts, oldKey []schema.Part
		for _, column := range k.Columns {
			parts = append(parts, schema.Part{Column: history.Column(p.TargetColumn(column))})
		}
		for _, part := range p.Table.Key.Parts[p.shardColumns:] {
			part.Column = history.Column(ShortenName(OldPrefix + p.Table.Columns[part.Column].Name))
			oldKey = append(oldKey, part)
		}
		indexOn("_old_key", oldKey)
		indexOn(ShortenName("_parent_"+strings.Join(NameSet(k.Columns), "_")), parts)
	}
}
