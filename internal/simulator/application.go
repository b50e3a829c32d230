package simulator

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Write is one row of a transaction. It inserts the row with that key if there is none, and otherwise does what Change says.
// In a table without a key, the key is the value of the first column, and several rows may have it.
type Write struct {
	Table  string
	Key    int
	Change Change
}

// Change is what a Write does to a row that exists.
type Change uint8

// The changes.
const (
	Update Change = iota
	Delete
	// Move gives the row another key.
	Move
)

// application is the program that writes to the source. It does nothing that the source would refuse.
type application struct {
	source *sourceServer
	// values counts up, so that a stale row never looks like a fresh one.
	values int
}

func sourceName(table string) schema.Name { return schema.Name{Database: sourceDatabase, Table: table} }

// newRow returns a row with fresh values, or nil if it would lack a parent.
func (a *application) newRow(d database, t table, key int) row {
	r := make(row, len(t.columns))
	for i, c := range t.columns {
		a.values++
		switch {
		case c.secret:
			r[i] = secretValues + a.values
		case t.keyed:
			r[i] = a.values
		default: // Equal rows are what makes a table without a key hard.
			r[i] = 1 + a.values%2
		}
	}
	r[0] = key
	for _, k := range t.foreignKeys {
		parents := d[k.parent].rows
		if len(parents) == 0 {
			return nil
		}
		r[t.place(k.column)] = parents[a.values%len(parents)][0]
	}
	return r
}

// write changes one row of a database, and returns the change as it is logged. It returns false if there is nothing to do.
func (a *application) write(d database, w Write) (rowChange, bool) {
	name := sourceName(w.Table)
	t, exists := d[name]
	if !exists {
		return rowChange{}, false
	}
	c := rowChange{table: name, layout: t.layout}
	if at := slices.IndexFunc(t.rows, func(r row) bool { return r[0] == w.Key }); at >= 0 && (t.keyed || w.Change != Move) {
		c.before = t.rows[at]
	}
	switch _, taken := t.find(row{w.Key + 1}); {
	case c.before != nil && w.Change == Delete:
		d.cascadeDelete(name, w.Key) // The binlog does not hold the children.
	case c.before != nil && w.Change == Move && !taken && !d.isParent(name):
		c.after = slices.Concat(row{w.Key + 1}, c.before[1:])
	default:
		if c.after = a.newRow(d, t, w.Key); c.after == nil || slices.Equal(c.before, c.after) {
			return rowChange{}, false
		}
	}
	d.apply(c)
	return c, true
}

func (d database) apply(c rowChange) {
	t := d[c.table]
	if c.before != nil {
		t, _ = t.without(c.before)
	}
	if c.after != nil {
		t = t.with(c.after)
	}
	d[c.table] = t
}

func (d database) isParent(name schema.Name) bool {
	for _, t := range d {
		if slices.ContainsFunc(t.foreignKeys, func(k foreignKey) bool { return k.parent == name }) {
			return true
		}
	}
	return false
}

// commit runs one transaction, which readers see after a delay.
func (a *application) commit(writes []Write, delay time.Duration) {
	t := &transaction{tables: maps.Clone(a.source.last().tables)}
	for _, w := range writes {
		if c, changed := a.write(t.tables, w); changed {
			t.changes = append(t.changes, c)
		}
	}
	a.source.append(t, delay)
}

// runDDL runs a statement, unless the source would refuse it or keep it waiting.
func (a *application) runDDL(sql string) bool {
	s := a.source
	parsed := ddl.Parse(sql, ddl.Dialect{})
	for _, p := range s.prepared {
		if slices.ContainsFunc(parsed.Changed(), func(ref ddl.Ref) bool { return nameOf(ref) == p.changes[0].table }) {
			return false
		}
	}
	tables, err := runDDL(s.last().tables, sql)
	if err != nil {
		return false
	}
	s.settle() // DDL is logged before it releases its metadata lock, and has waited for every writer.
	s.append(&transaction{statement: sql, tables: tables}, 0)
	return true
}

// insert adds rows whose keys are free, in one transaction.
func (a *application) insert(to string, rows []row) {
	t := &transaction{tables: maps.Clone(a.source.last().tables)}
	for _, r := range rows {
		c := rowChange{table: sourceName(to), layout: t.tables[sourceName(to)].layout, after: r}
		t.tables.apply(c)
		t.changes = append(t.changes, c)
	}
	a.source.append(t, 0)
}

// prepareXA prepares a transaction that inserts two rows, whose keys no other transaction uses.
func (a *application) prepareXA(tableName string) {
	s, name := a.source, sourceName(tableName)
	t, exists := s.last().tables[name]
	if !exists || len(t.foreignKeys) > 0 {
		return
	}
	first := a.newRow(s.last().tables, t, 1000+a.values)
	a.prepareInsert(tableName, fmt.Sprintf("X'%04x',X'',1", a.values), []row{first, a.newRow(s.last().tables, t, 1000+a.values)})
}

func (a *application) prepareInsert(table, xid string, rows []row) {
	s, name := a.source, sourceName(table)
	prepare := &transaction{prepares: xid, tables: s.last().tables}
	for _, r := range rows {
		prepare.changes = append(prepare.changes, rowChange{table: name, layout: prepare.tables[name].layout, after: r})
	}
	s.append(prepare, 0)
	s.noteXA(prepare)
}

// endXA commits the oldest prepared transaction, or rolls it back.
func (a *application) endXA(commit bool, delay time.Duration) {
	s := a.source
	if len(s.prepared) == 0 {
		return
	}
	prepare := s.prepared[0]
	t := &transaction{statement: "XA ROLLBACK " + prepare.prepares, tables: maps.Clone(s.last().tables)}
	if commit {
		t.statement = "XA COMMIT " + prepare.prepares
		for _, c := range prepare.changes {
			t.tables.apply(c)
		}
	}
	s.append(t, delay)
	s.noteXA(t)
}

// crash restarts a source that has kept a change and lost its events, as it may with sync_binlog=0.
func (a *application) crash(unlogged Write) {
	s := a.source
	t := &transaction{followsCrash: true, tables: maps.Clone(s.last().tables)}
	a.write(t.tables, unlogged)
	s.epoch++
	s.settle()
	s.append(t, 0)
}
