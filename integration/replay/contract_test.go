package replay

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/internal/backend"
	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/simulator/contract"
)

// The simulator runs the same clauses on its model. This test is not parallel, because it needs an idle source.
func TestRealServersKeepTheContract(t *testing.T) {
	f := harness.Usual(t)
	f.Exec(f.Target, "CREATE DATABASE "+f.Database)
	settings, err := config.Load(config.Input{
		Flags: map[string]string{"source": f.SourceURL, "target": f.TargetURL, "name": f.Database},
		Env:   func(string) (string, bool) { return "", false },
	})
	harness.Must(t, err)
	application, err := f.Open(f.Source).Conn(t.Context())
	harness.Must(t, err)
	defer application.Close()
	contract.Run(t, &realServers{ctx: t.Context(), database: f.Database, settings: settings, application: application, reader: f.Open(f.Target)})
}

// realServers is contract.World on real servers.
type realServers struct {
	ctx         context.Context
	database    string
	settings    config.Config
	application *sql.Conn // one session, because an XA transaction belongs to the session that began it
	reader      *sql.DB
}

func (w *realServers) Database() string          { return w.database }
func (w *realServers) Instance() session.Servers { return &backend.Servers{Config: &w.settings} }
func (w *realServers) DDL(sql string) error      { return w.run(sql) }

func (w *realServers) run(statements ...string) error {
	for _, statement := range statements {
		if _, err := w.application.ExecContext(w.ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

func insertStatement(table string, rows ...[]int) string {
	var values []string
	for _, row := range rows {
		values = append(values, fmt.Sprintf("(%d, %d)", row[0], row[1]))
	}
	return fmt.Sprintf("INSERT INTO `%s` VALUES %s", table, strings.Join(values, ", "))
}

func (w *realServers) Insert(table string, rows ...[]int) error {
	return w.run(insertStatement(table, rows...))
}

func (w *realServers) Delete(table string, key int) error {
	return w.run(fmt.Sprintf("DELETE FROM `%s` WHERE id = %d", table, key))
}

const xid = "X'01',X'',1"

func (w *realServers) PrepareXA(table string, row []int) error {
	return w.run("XA START "+xid, insertStatement(table, row), "XA END "+xid, "XA PREPARE "+xid)
}

func (w *realServers) CommitXA() error { return w.run("XA COMMIT " + xid) }

func (w *realServers) RestoreOlderState() error {
	_, err := w.reader.ExecContext(w.ctx, fmt.Sprintf("UPDATE `%s`.replicatord_pipelines SET serial=serial-1 WHERE pipeline='%s'", w.settings.StateDatabase, w.settings.Name))
	return err
}

func (w *realServers) TargetRows(table string) (all [][]int, err error) {
	rows, err := w.reader.QueryContext(w.ctx, fmt.Sprintf("SELECT * FROM `%s` ORDER BY id", table))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		row := make([]int, 2)
		if err := rows.Scan(&row[0], &row[1]); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}
