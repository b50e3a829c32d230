package target

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/support/invariant"
	"github.com/replicatord/replicatord/pkg/schema"
)

// DDLSession runs DDL. It holds a lock that a new leader must get, so while it
// is open its token stays good.
type DDLSession struct {
	session
	// fenced is set while it holds the lock, and has found its token to be the stored one.
	fenced bool
	// settled is the statement that gives it back the settings of Settle.
	settled string
}

// Define runs work with a DDLSession, after waiting for any other that Define has opened. It is for one goroutine.
func (l *Leader) Define(ctx context.Context, work func(*DDLSession) error) error {
	err := l.defineOnSpare(ctx, l.lockPatience.wait(time.Now()), work)
	if server.Contended(err) {
		l.lockPatience.timedOut(time.Now())
	}
	return err
}

func (l *Leader) defineOnSpare(ctx context.Context, lockWait time.Duration, work func(*DDLSession) error) (err error) {
	d := l.spare.take(l.session.longestRest())
	if d == nil {
		if d, err = l.connectDDL(ctx); err != nil {
			return err
		}
	}
	if err := l.define(ctx, d, statementLane, lockWait, work); err != nil {
		d.Close()
		return err
	}
	l.spare.put(d)
	return nil
}

// Build is Define for work that runs beside replay, and so beside the sessions of Define. Its statements wait for a metadata
// lock for lockWait.
func (l *Leader) Build(ctx context.Context, lockWait time.Duration, work func(*DDLSession) error) error {
	d, err := l.connectDDL(ctx)
	if err != nil {
		return err
	}
	defer d.Close()
	return l.define(ctx, d, buildLane, lockWait, work)
}

func (l *Leader) connectDDL(ctx context.Context) (*DDLSession, error) {
	s, err := l.session.sibling(ctx, server.Connect)
	if err != nil {
		return nil, err
	}
	settings, err := s.Settle(ctx)
	if err != nil {
		s.Close()
		return nil, at(err)
	}
	assignments := server.List(settings, func(statement string) string { return strings.TrimPrefix(statement, "SET ") })
	return &DDLSession{session: s, settled: "SET " + assignments}, nil
}

func (l *Leader) define(ctx context.Context, d *DDLSession, in lane, lockWait time.Duration, work func(*DDLSession) error) error {
	if err := d.fence(ctx, in, lockWait, l.serial.Load()); err != nil {
		return at(err)
	}
	if err := work(d); err != nil {
		return err
	}
	d.fenced = false
	return at(d.Exec(ctx, "DO RELEASE_LOCK("+d.slot(in.slot)+"), RELEASE_LOCK("+d.lock(in.lock)+")"))
}

// fence takes a lane's lock, and then checks the token and the serial that the leader has committed.
func (d *DDLSession) fence(ctx context.Context, in lane, lockWait time.Duration, committed int64) error {
	if err := d.await(ctx, d.lock(in.lock)); err != nil {
		return err
	}
	if err := d.Exec(ctx, fmt.Sprintf("SET @slot=GET_LOCK(%s, 1), lock_wait_timeout=%d", d.slot(in.slot), lockWait/time.Second)); err != nil {
		return err
	}
	verdict, err := server.Value[string](ctx, d.Conn.Conn, d.fenceSQL())
	if err = cmp.Or(err, d.checkFence(verdict)); err != nil {
		return err
	}
	// A backup that was restored has the same token, and DDL that was planned for the later state could spoil its tables.
	// An index build runs beside commits, so the stored serial may be the higher one.
	stored, err := server.Value[int64](ctx, d.Conn.Conn, d.serialSQL())
	if err == nil && stored < committed {
		err = errReplaced()
	}
	d.fenced = err == nil
	return err
}

// Settle makes CREATE TABLE mean just what it says, and returns the statements that did so.
func (s *Store) Settle(ctx context.Context) (ran []string, err error) {
	ran = []string{s.Info.SessionSQL()}
	v, err := server.Variables(ctx, s.Conn.Conn, "sql_generate_invisible_primary_key", "innodb_strict_mode")
	if err = cmp.Or(err, s.Exec(ctx, ran...)); err != nil {
		return nil, err
	}
	// MySQL 5.7 may want SUPER for this. Without it, a TIMESTAMP NOT NULL that
	// has no default gets one; the rows are the same.
	wishes := []string{"SET explicit_defaults_for_timestamp=ON"}
	if s.Info.MySQL(80400) { // the source has accepted these keys
		wishes = append(wishes, "SET restrict_fk_on_non_standard_key=OFF")
	}
	// Strict mode refuses a table whose widest possible row is too wide, though the source holds its real ones. Where one of
	// these must stay on, check.Demands says so.
	for _, variable := range []string{"sql_generate_invisible_primary_key", "innodb_strict_mode"} {
		if v[variable] == "ON" {
			wishes = append(wishes, "SET "+variable+"=OFF")
		}
	}
	for _, wish := range wishes {
		if err := s.Exec(ctx, wish); err == nil {
			ran = append(ran, wish)
		} else if !fault.Is(err, fault.GrantMissing) {
			return nil, err
		}
	}
	return ran, nil
}

// Run runs statements in order.
func (d *DDLSession) Run(ctx context.Context, statements ...string) error {
	invariant.Assert(d.fenced, "target 2: DDL runs only under its lock, and after a check of the token")
	for _, statement := range statements {
		d.Hook.At("before-ddl")
		if _, err := d.ExecContext(ctx, d.ddlTag+statement); err != nil {
			return at(server.ExplainDDL(err))
		}
		d.Hook.At("after-ddl")
	}
	return nil
}

// HasTriggers tells whether a table has any, which an account without the TRIGGER privilege cannot list. A server refuses
// to move such a table to another database. The second half of the statement always fails, so nothing is moved or logged.
func (d *DDLSession) HasTriggers(ctx context.Context, table schema.Name) (bool, error) {
	_, err := d.ExecContext(ctx, "RENAME TABLE "+table.SQL()+" TO "+d.elsewhere("probe", table)+", "+d.elsewhere("absent", table)+" TO "+d.elsewhere("never", table))
	if err = at(server.ExplainDDL(err)); err != nil && fault.From(err).Code.Transient() {
		return false, err
	}
	return server.Number(err) == server.ErrTriggerInOtherDatabase, nil
}

// refusesSetting reports whether a SET has failed for a privilege, or for an option such as secure_timestamp. The error for that
// option is also the one for read_only, which keeps no session from setting its variables.
func refusesSetting(err error) bool { return fault.Is(err, fault.GrantMissing) || server.ReadOnly(err) }

// MaySetClock reports whether the session may set its timestamp.
func (d *DDLSession) MaySetClock(ctx context.Context) (bool, error) {
	if !d.Info.MariaDB {
		return true, nil
	}
	err := d.Exec(ctx, "SET timestamp=1, timestamp=DEFAULT")
	if refusesSetting(err) {
		return false, nil
	}
	return err == nil, at(err)
}

// Replay runs a statement under the source's settings. A setting that the target
// refuses is a ServerError, like a statement that it refuses.
func (d *DDLSession) Replay(ctx context.Context, settings, statement string) error {
	err := d.Exec(ctx, "SET "+settings)
	if refusesSetting(err) {
		err = fault.New(fault.ServerError, "the target account may not take the settings of the source's session", "")
	}
	if err == nil {
		err = d.Run(ctx, statement)
	}
	if err != nil && !fault.Is(err, fault.ServerError) {
		return err
	}
	if err := d.Exec(ctx, "SET timestamp=DEFAULT"); err != nil && !refusesSetting(err) {
		return at(err)
	}
	return cmp.Or(at(d.Exec(ctx, d.settled)), err)
}

// Scratch is where Try works. All pipelines share it, one at a time, because the
// names of constraints are unique in a database.
func (c Config) Scratch() schema.Name {
	return schema.Name{Database: c.StateDatabase, Table: "replicatord_scratch"}
}

// Trial is a statement for the scratch table.
type Trial struct {
	// Create makes that table first. It is "" if the statement does.
	Create, Settings, Statement string
	// ReadsBefore asks for the definition before the statement too.
	ReadsBefore bool
}

// Try lets the server interpret a statement on an empty table. It returns the definitions before and after.
func (d *DDLSession) Try(ctx context.Context, t Trial) (before, after *schema.Table, err error) {
	lock := Config{StateDatabase: d.StateDatabase}.lock("scratch")
	if err := d.await(ctx, lock); err != nil {
		return nil, nil, at(err)
	}
	quiet := *d // what happens here needs no recovery, and so no hooks
	quiet.Store = &Store{Config: d.Config, Conn: d.Conn}
	quiet.Hook = nil
	drop := "DROP TABLE IF EXISTS " + d.Scratch().SQL()
	if err = d.Exec(ctx, "SHOW CREATE TABLE "+d.Scratch().SQL()); server.Absent(err) {
		err = nil
	} else { // A crash has left it behind. Only then is it dropped, since even a DROP of nothing is logged and synced.
		err = quiet.Run(ctx, drop)
	}
	if err == nil && t.Create != "" {
		if err = quiet.Run(ctx, t.Create); err == nil && t.ReadsBefore {
			before, err = Definition(ctx, d.Conn, d.Scratch())
		}
	}
	if err == nil {
		err = quiet.Replay(ctx, t.Settings, t.Statement)
	}
	if err == nil {
		after, err = Definition(ctx, d.Conn, d.Scratch())
	}
	return before, after, cmp.Or(quiet.Run(ctx, drop, "DO RELEASE_LOCK("+lock+")"), err)
}
