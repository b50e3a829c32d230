package snapshot

import (
	"bytes"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/internal/encoding/keyrange"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

const (
	// In a long transaction, only this many steps at each end are probed.
	probedSteps = 16
	// A query looks up this many keys, which fit MySQL 5.7's packet however long they are.
	keysPerProbe = 200
	// Rows without a key are picked out by up to this many of their columns.
	filterColumns = 6
)

// Prober turns the logged changes of some tables into steps, and looks their rows up in a view.
type Prober struct {
	tables []*schema.Table
	// filters has, for each table without a key, the columns that pick out its rows.
	filters [][]int
}

// NewProber takes the tables that are read under one view.
func NewProber(tables []*schema.Table) *Prober {
	p := &Prober{tables: tables}
	for _, t := range tables {
		p.filters = append(p.filters, filterOf(t))
	}
	return p
}

// filterOf picks columns that compare exactly with a literal, those that lead an index first.
func filterOf(t *schema.Table) []int {
	var indexed, others []int
	for i, c := range t.Columns {
		switch {
		case c.Generation == schema.Virtual, c.Base == "vector":
		case !slices.Contains([]schema.Kind{schema.Integer, schema.Text, schema.Bytes, schema.Date, schema.DateTime, schema.Timestamp}, c.Kind):
		case leadsIndex(t, i):
			indexed = append(indexed, i)
		default:
			others = append(others, i)
		}
	}
	columns := slices.Concat(indexed, others)
	return columns[:min(len(columns), filterColumns)]
}

func leadsIndex(t *schema.Table, column int) bool {
	return slices.ContainsFunc(t.Indexes, func(index schema.Index) bool { return index.Parts[0].Column == column })
}

// comparesByChecksum is true for long strings, whose literals would be too large, and for
// dates, since a server may not find an invalid date equal to its literal.
func comparesByChecksum(t *schema.Table, column int) bool {
	const shortString = 256
	switch c := t.Columns[column]; c.Kind {
	case schema.Integer:
		return false
	case schema.Text, schema.Bytes:
		return c.Size > shortString
	default:
		return true
	}
}

// Tables returns those that it was made for. A RowID's Table is an index of this list.
func (p *Prober) Tables() []*schema.Table { return p.tables }

// Add appends a logged change to a transaction.
func (p *Prober) Add(to *Uncertain, c change.Change) {
	number := slices.Index(p.tables, c.Table)
	before, after := c.Before.Cells(nil), c.After.Cells(nil)
	var steps []Step
	if c.Before != nil {
		steps = append(steps, p.step(number, before, -1))
		if c.Cascades {
			steps[0].Reaches = p.reached(c.Table, before, after)
		}
	}
	if c.After != nil {
		steps = append(steps, p.step(number, after, 1))
	}
	if len(steps) == 2 && steps[0].Row == steps[1].Row { // an update in place
		steps[0].After, steps[0].Copies, steps[0].Blind = steps[1].After, 0, steps[0].Before == steps[1].After
		steps = steps[:1]
	}
	for _, s := range steps {
		if to.Steps = append(to.Steps, s); len(to.Steps) > 2*probedSteps {
			to.Steps[len(to.Steps)-1-probedSteps].lookup = nil
		}
	}
}

// step describes a row that is added (direction 1) or removed (direction -1).
func (p *Prober) step(number int, cells [][]byte, direction int) Step {
	t := p.tables[number]
	if !t.Keyed() {
		s := Step{Row: RowID{number, digestRow(t, cells)}, Copies: direction, lookup: []string{}}
		for _, i := range p.filters[number] {
			literal := string(cell.AppendLiteral(nil, &t.Columns[i], cells[i]))
			if cells[i] != nil && comparesByChecksum(t, i) {
				literal = strconv.FormatUint(uint64(crc32.ChecksumIEEE(cells[i])), 10)
			}
			s.lookup = append(s.lookup, literal)
		}
		return s
	}
	s := Step{Row: RowID{number, DigestKey(t, cells)}}
	if direction > 0 {
		s.After = digestRow(t, cells)
	} else {
		s.Before = digestRow(t, cells)
	}
	for _, part := range t.Key.Parts {
		s.lookup = append(s.lookup, string(cell.AppendEqual(nil, &t.Columns[part.Column], part, cells[part.Column], true)))
	}
	return s
}

// reached lists the tables that a cascade may change when a row is deleted, or updated if after has cells.
func (p *Prober) reached(parent *schema.Table, before, after [][]byte) (tables []int) {
	changed := func(name string) bool {
		i := parent.Column(name)
		return i < 0 || parent.Columns[i].Generation == schema.Virtual || (before[i] == nil) != (after[i] == nil) || !bytes.Equal(before[i], after[i])
	}
	addChildren := func(of *schema.Table, follows func(schema.ForeignKey) bool) {
		for number, child := range p.tables {
			refers := slices.ContainsFunc(child.ForeignKeys, func(k schema.ForeignKey) bool {
				return server.SameName(k.Parent.Database, of.Name.Database) && server.SameName(k.Parent.Table, of.Name.Table) && follows(k)
			})
			if refers && !slices.Contains(tables, number) {
				tables = append(tables, number)
			}
		}
	}
	addChildren(parent, func(k schema.ForeignKey) bool {
		if len(after) == 0 {
			return k.OnDelete != ""
		}
		return k.OnUpdate != "" && slices.ContainsFunc(k.ParentColumns, changed)
	})
	for i := 0; i < len(tables); i++ {
		addChildren(p.tables[tables[i]], schema.ForeignKey.Cascades)
	}
	return tables
}

// Probe looks up the rows of these transactions. Rows without a key are counted only if there
// is a reference view, at the cost of a scan in each view unless an index serves.
func (p *Prober) Probe(view, reference *View, transactions []Uncertain) (Evidence, error) {
	seen := Evidence{Contents: map[RowID]Digest{}, Copies: map[RowID]int{}, ReferenceCopies: map[RowID]int{}}
	lookups := make([]map[RowID][]string, len(p.tables))
	for _, t := range transactions {
		for _, s := range t.Steps {
			if s.lookup == nil {
				continue
			}
			if lookups[s.Row.Table] == nil {
				lookups[s.Row.Table] = map[RowID][]string{}
			}
			lookups[s.Row.Table][s.Row] = s.lookup
		}
	}
	for number, t := range p.tables {
		var err error
		switch rows := lookups[number]; {
		case len(rows) == 0:
		case t.Keyed():
			err = p.readContents(view, number, rows, seen.Contents)
		case reference != nil:
			if err = p.count(reference, number, rows, seen.ReferenceCopies); err == nil {
				err = p.count(view, number, rows, seen.Copies)
			}
		}
		if err != nil {
			return seen, reading(t, err)
		}
	}
	return seen, nil
}

func (p *Prober) readContents(view *View, number int, rows map[RowID][]string, contents map[RowID]Digest) error {
	t := p.tables[number]
	for row := range rows {
		contents[row] = Digest{}
	}
	for lookups := range slices.Chunk(slices.Collect(maps.Values(rows)), keysPerProbe) {
		terms := make([]string, len(lookups))
		for i, equalities := range lookups {
			terms[i] = strings.Join(equalities, " AND ")
		}
		err := view.each(t, keyrange.Query{Table: t, Where: strings.Join(terms, " OR ")}.Select(selectList(t)), len(t.Columns), func(found change.Row) {
			// The collation may also have matched a key with other bytes, which is another row here.
			cells := found.Cells(nil)
			if row := (RowID{number, DigestKey(t, cells)}); rows[row] != nil {
				contents[row] = digestRow(t, cells)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// count lets the server select all rows that may be equal to the given ones, and counts the exact matches itself.
func (p *Prober) count(view *View, number int, rows map[RowID][]string, copies map[RowID]int) error {
	t, conditions := p.tables[number], []string{"TRUE"}
	for row := range rows {
		copies[row] = 0
	}
	for place, column := range p.filters[number] {
		literals := map[string]bool{}
		for _, lookup := range rows {
			literals[lookup[place]] = true
		}
		operand := server.Ident(t.Columns[column].Name)
		if comparesByChecksum(t, column) {
			operand = "CRC32(" + operand + ")"
		}
		condition := operand + " IN (" + strings.Join(slices.Sorted(maps.Keys(literals)), ",") + ")"
		if literals["NULL"] {
			condition += " OR " + operand + " IS NULL"
		}
		conditions = append(conditions, "("+condition+")")
	}
	return view.each(t, keyrange.Query{Table: t, Where: strings.Join(conditions, " AND ")}.Select(selectList(t)), len(t.Columns), func(found change.Row) {
		if row := (RowID{number, digestRow(t, found.Cells(nil))}); rows[row] != nil {
			copies[row]++
		}
	})
}
