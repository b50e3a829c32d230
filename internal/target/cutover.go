package target

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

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
		return s.write(ctx, records)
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

// LockSwitch takes the lock without which no step of a switch may change this server. It kills the session that holds it, and
// waits until that session's statement has ended.
func (s *Store) LockSwitch(ctx context.Context) error {
	for seconds := 0; ; seconds = 1 {
		got, err := server.Value[bool](ctx, s.Conn.Conn, fmt.Sprintf("SELECT GET_LOCK(%s, %d)", s.lock("switch"), seconds))
		if got || err != nil {
			return err
		}
		holder, err := server.Value[int64](ctx, s.Conn.Conn, "SELECT IS_USED_LOCK("+s.lock("switch")+")")
		if holder != 0 {
			err = s.Exec(ctx, fmt.Sprintf("KILL %d", holder))
		}
		if err != nil && !server.NoSuchSession(err) {
			return err
		}
	}
}

// Duty is a part in a cutover that one session has at a time.
type Duty string

// The duties.
const (
	// Switching is the lock of LockSwitch.
	Switching Duty = "switch"
	// Asking is the command's. Its request lapses when its session ends.
	Asking Duty = "switch request"
	// Watching is that of the instance which searches the fenced server's binlog.
	Watching Duty = "fence watch"
)

// TakeDuty reports whether the duty was free, or this session's.
func (s *Store) TakeDuty(ctx context.Context, duty Duty) (bool, error) {
	lock := s.lock(string(duty))
	return server.Value[bool](ctx, s.Conn.Conn, "SELECT IF(IS_USED_LOCK("+lock+")=CONNECTION_ID(), TRUE, GET_LOCK("+lock+", 0))")
}

// LeaveDuty gives a duty up.
func (s *Store) LeaveDuty(ctx context.Context, duty Duty) error {
	return s.Exec(ctx, "DO RELEASE_LOCK("+s.lock(string(duty))+")")
}

// DutyTaken reports whether any session has a duty.
func (s *Store) DutyTaken(ctx context.Context, duty Duty) (bool, error) {
	return server.Value[bool](ctx, s.Conn.Conn, "SELECT NOT IS_FREE_LOCK("+s.lock(string(duty))+")")
}

// LimitIdleTime makes the server drop this session, and with it its duties, if we freeze.
func (s *Store) LimitIdleTime(ctx context.Context, idle time.Duration) error {
	return s.Exec(ctx, fmt.Sprintf("SET wait_timeout=%d", idle/time.Second))
}
