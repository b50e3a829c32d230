package target

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// The record of a cutover is stored as the ledger of withheld data is, and so outlasts a reset too. Its column copied_rows counts its versions.
var cutoverRow = schema.Name{Table: "cutover"}

func (c Config) cutoverSQL() string {
	return "SELECT plan, copied_rows version FROM " + c.table(tablesTable) + c.record(cutoverRow)
}

// Cutover returns the server's record. It is the zero Record if there is none.
func (s *Store) Cutover(ctx context.Context) (cutoverstate.Record, error) {
	record, _, err := s.versionedCutover(ctx)
	return record, err
}

func (s *Store) versionedCutover(ctx context.Context) (record cutoverstate.Record, version int64, err error) {
	rows, err := server.Records(ctx, s.Conn.Conn, "SELECT f.version format, c.* FROM "+s.table(formatTable)+" f LEFT JOIN ("+s.cutoverSQL()+") c ON TRUE")
	if err != nil && !server.Absent(err) && !fault.IsTransient(err) {
		_, newer := s.Exists(ctx) // A newer format may have other tables.
		err = cmp.Or(newer, err)
	}
	if server.Absent(err) {
		err = nil
	}
	if len(rows) == 0 {
		return record, 0, err
	}
	format, _ := strconv.ParseInt(rows[0]["format"], 10, 64)
	_, err = s.checkFormat(format, nil)
	err = cmp.Or(err, decode(rows[0]["plan"], &record), decode(rows[0]["version"], &version))
	return record, version, err
}

// AmendCutover changes the record, and tries again if someone else has changed it meanwhile. It holds no lock between its statements,
// so a frozen caller keeps no one waiting.
func (s *Store) AmendCutover(ctx context.Context, amend func(*cutoverstate.Record) error) error {
	for {
		if stored, err := s.tryAmend(ctx, amend); stored || err != nil {
			return err
		}
	}
}

func (s *Store) tryAmend(ctx context.Context, amend func(*cutoverstate.Record) error) (stored bool, err error) {
	record, version, err := s.versionedCutover(ctx)
	if err == nil {
		err = amend(&record)
	}
	if err != nil {
		return false, err
	}
	statement := fmt.Sprintf("UPDATE %s SET plan=%s, copied_rows=copied_rows+1%s AND copied_rows=%d", s.table(tablesTable), encode(&record), s.record(cutoverRow), version)
	if version == 0 {
		statement = fmt.Sprintf("INSERT IGNORE INTO %s VALUES (%s, '', %s, '', '', NULL, %s, NULL, 1, FALSE, %s, NULL)",
			s.table(tablesTable), server.String(s.Pipeline), server.String(cutoverRow.Table), server.String(string(tablestate.PhaseDetached)), encode(&record))
	}
	result, err := s.ExecContext(ctx, statement)
	if err != nil {
		return false, server.Explain(err)
	}
	rows, err := result.RowsAffected()
	return rows == 1, server.Explain(err)
}

// amendWith changes the record and runs some work, in one transaction.
func (s *Store) amendWith(ctx context.Context, amend func(*cutoverstate.Record) error, work func() error) (err error) {
	for stored := false; !stored && err == nil; {
		if err = s.Exec(ctx, "ROLLBACK", "BEGIN"); err == nil {
			stored, err = s.tryAmend(ctx, amend)
		}
	}
	if err == nil {
		err = work()
	}
	if err != nil {
		_ = s.Exec(ctx, "ROLLBACK") // If this fails, the session has ended.
		return err
	}
	return s.Exec(ctx, "COMMIT")
}

// checkNoSwitch fails if the server is, or may be about to be, the primary.
func (s *Store) checkNoSwitch(ctx context.Context) error {
	record, err := s.Cutover(ctx)
	record.Watch = cutoverstate.Watch{}
	return cmp.Or(err, record.CheckReceives(record.LastID()))
}

// forgetTablesSQL deletes the records of the pipeline's tables and objects.
func (c Config) forgetTablesSQL() string {
	return "DELETE FROM " + c.table(tablesTable) + c.mine() + " AND (target_database<>'' OR target_table NOT IN ('', " + server.String(cutoverRow.Table) + "))"
}

// forgetProgressSQL deletes the position, and all that goes with it.
func (c Config) forgetProgressSQL() (statements []string) {
	for _, table := range []string{pipelinesTable, preparedTable, requestsTable, verificationsTable} {
		statements = append(statements, "DELETE FROM "+c.table(table)+c.mine())
	}
	return statements
}

// StageWayBack stores the records with which the pipeline will write to this server after a switch. They have no position yet.
func (s *Store) StageWayBack(ctx context.Context, planned cutoverstate.Switch, records Update) error {
	if err := s.ensureFormat(ctx); err != nil {
		return err
	}
	return s.amendWith(ctx, func(r *cutoverstate.Record) error {
		return r.Propose(planned, cutoverstate.Staged, planned.Plan.OldLast)
	}, func() error {
		if err := s.Exec(ctx, s.forgetTablesSQL()); err != nil {
			return err
		}
		return s.store(ctx, records)
	})
}

// Unstage ends the old primary's part in a switch that will not commit.
func (s *Store) Unstage(ctx context.Context, id string) error {
	var unused bool
	return s.amendWith(ctx, func(r *cutoverstate.Record) error {
		// Where there is a way back, the records keep other pipelines off the primary's tables.
		unused = r.In(id, cutoverstate.Staged, cutoverstate.Fencing) && (r.Last == nil || r.Ended())
		return r.Withdraw(id, nil)
	}, func() error {
		if !unused {
			return nil
		}
		return s.Exec(ctx, s.forgetTablesSQL(), "DELETE FROM "+s.table(tablesTable)+s.record(schema.Name{}))
	})
}

// BecomeReplica ends the old primary's part in a switch that has committed, and gives the way back its position.
func (s *Store) BecomeReplica(ctx context.Context, done cutoverstate.Switch, start position.Position) error {
	return s.amendWith(ctx, func(r *cutoverstate.Record) error { return r.BecomeReplica(done) }, func() error {
		statements := append(s.forgetProgressSQL(), fmt.Sprintf("INSERT INTO %s SET pipeline=%s, holder='', token='', paused=FALSE ON DUPLICATE KEY UPDATE token='', paused=FALSE",
			s.table(leasesTable), server.String(s.Pipeline)))
		if done.WayBack {
			collations := Update{Collations: done.Plan.Collations}.storedCollations()
			statements = append(statements, fmt.Sprintf("INSERT INTO %s SET pipeline=%s, serial=1, position=%s, source_micros=%d, lag_seconds=%f, measured_at=NOW(6), collations=%s",
				s.table(pipelinesTable), server.String(s.Pipeline), encode(&start), done.FencedAt.UnixMicro(), done.Stopped.Seconds(), encode(&collations)))
		}
		return s.Exec(ctx, statements...)
	})
}

// AmendEnding is AmendCutover for a change that may end the pipeline. If it does, no leader commits here any more, and the tables are
// free for other pipelines.
func (s *Store) AmendEnding(ctx context.Context, amend func(*cutoverstate.Record) error) error {
	var ended bool
	return s.amendWith(ctx, func(r *cutoverstate.Record) error {
		err := amend(r)
		ended = r.Ended()
		return err
	}, func() error {
		if !ended {
			return nil
		}
		return s.Exec(ctx, "UPDATE "+s.table(leasesTable)+" SET token='', paused=FALSE"+s.mine(), s.forgetTablesSQL())
	})
}
