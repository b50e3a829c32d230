package simulator

import (
	"errors"
	"strconv"

	"github.com/replicatord/replicatord/internal/session"
)

// Model is the two servers without a scenario, for package contract. It must be used in a testing/synctest bubble.
type Model struct {
	world     *world
	instances int
}

// NewModel returns a source with GTIDs and a target. Neither has a table of the pipeline's.
func NewModel() *Model {
	w := &world{source: newSourceServer(true), target: &targetServer{stored: stored{tables: database{}}}, unchecked: true, ended: make(chan struct{})}
	w.application = &application{source: w.source}
	return &Model{world: w}
}

// Database is the name of the source's database, and of its copy.
func (*Model) Database() string { return sourceDatabase }

// Instance returns what a further instance of the pipeline sees of the servers.
func (m *Model) Instance() session.Servers {
	m.instances++
	return &process{world: m.world, name: strconv.Itoa(m.instances), config: configFor(&Scenario{})}
}

// DDL runs a statement on the source.
func (m *Model) DDL(sql string) error {
	if !m.world.application.runDDL(sql) {
		return errors.New("the source has refused " + sql)
	}
	return nil
}

// Insert adds rows to a source table, in one transaction.
func (m *Model) Insert(table string, rows ...[]int) error {
	m.world.application.insert(table, toRows(rows))
	return nil
}

func toRows(values [][]int) (rows []row) {
	for _, r := range values {
		rows = append(rows, r)
	}
	return rows
}

// Delete removes the row with a key from a source table.
func (m *Model) Delete(table string, key int) error {
	m.world.application.commit([]Write{{Table: table, Key: key, Change: Delete}}, 0)
	return nil
}

// PrepareXA prepares a transaction that inserts a row.
func (m *Model) PrepareXA(table string, values []int) error {
	m.world.application.prepareInsert(table, "X'01',X'',1", []row{values})
	return nil
}

// CommitXA commits that transaction.
func (m *Model) CommitXA() error {
	m.world.application.endXA(true, 0)
	return nil
}

// TargetRows returns what a reader of the target sees of a table, in order.
func (m *Model) TargetRows(table string) (rows [][]int, err error) {
	t, err := m.world.target.tables.get(sourceName(table))
	for _, r := range t.rows {
		rows = append(rows, r)
	}
	return rows, err
}

// RestoreOlderState takes the pipeline's row back by one commit.
func (m *Model) RestoreOlderState() error {
	m.world.target.serial--
	return nil
}
