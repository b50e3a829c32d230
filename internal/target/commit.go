package target

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/withheld"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Update is a change of state that commits at once.
type Update struct {
	// Position is nil when it stays.
	Position *position.Position `json:"position,omitempty"`
	Lag      time.Duration      `json:"lag,omitempty"`
	Time     time.Time          `json:"time,omitzero"`
	// Transactions and Rows are what led to the position from the stored one.
	Transactions int64 `json:"transactions,omitempty"`
	Rows         int64 `json:"rows,omitempty"`
	// Stuck keeps the stored error, because the transaction at fault is still next.
	Stuck bool `json:"stuck,omitempty"`
	// Forget holds slots, and goes before Tables.
	Forget []schema.Name       `json:"forget,omitempty"`
	Tables []*tablestate.Table `json:"tables,omitempty"`
	// Collations is nil when they stay, and so does the listing then.
	Collations map[string]string `json:"collations,omitzero"`
	Listing    Listing           `json:"listing,omitzero"`
	// Withheld is nil when it stays.
	Withheld *withheld.Ledger `json:"withheld,omitempty"`
	// Objects is nil when it stays.
	Objects *objectstate.Ledger `json:"objects,omitempty"`
	// Served are the requests that this carries out.
	Served []int64 `json:"served,omitempty"`
	// Writes tells of the rows that commit with it.
	Writes Writes `json:"-"`
}

// SchemaCheck is a last look at the definitions of the tables that a transaction has written.
type SchemaCheck struct {
	Tables []schema.Name
	// Approve gets their fingerprints. Its error keeps the commit from happening.
	Approve func(fingerprints []string) error
}

// Commit commits an update together with all that was applied. It stores the intent, or with nil clears the stored one.
//
// After Apply, the checks are answered already. All that is left to check then is the serial, which the server does itself. So
// the checkpoint and COMMIT share one round trip.
func (l *Leader) Commit(ctx context.Context, u Update, intent *Intent, check *SchemaCheck) error {
	var fingerprints []string
	err := l.withSession(func(r *rowSession) error {
		return r.script(ctx, func(script *server.Script) {
			if check != nil {
				fingerprints = r.look(script, check.Tables)
			}
			r.triggers.ask(script)
		})
	})
	if err == nil && check != nil {
		err = check.Approve(fingerprints)
	}
	if err != nil {
		return err
	}
	return l.withSession(func(r *rowSession) error {
		if err := r.store(ctx, u); err != nil {
			return at(err)
		}
		script := r.Script()
		script.Exec(l.advanceSQL(u, intent), "SET @advanced="+failsUnless("ROW_COUNT()=1"))
		switch err := r.commit(ctx, script, u.Writes, "commit"); {
		case server.Number(err) == server.ErrOutOfRange:
			return at(errReplaced())
		case err != nil:
			return err
		}
		l.serial.Add(1)
		l.current.Store(&l.own)
		r.Hook.At("after-commit")
		return nil
	})
}

// look returns a list that holds the tables' fingerprints once the script has run.
func (r *rowSession) look(script *server.Script, tables []schema.Name) []string {
	fingerprints := make([]string, len(tables))
	for i, table := range tables {
		if fingerprints[i] = r.writer.Seen(table); fingerprints[i] == "" {
			askShown(script, table, func(shown string) { fingerprints[i] = FingerprintOf(shown) })
		}
	}
	return fingerprints
}

// advanceSQL writes the pipeline's row, if that is as this leader has left it.
func (l *Leader) advanceSQL(u Update, intent *Intent) string {
	s := l.session
	set := fmt.Sprintf(" SET serial=%d, intent=%s", l.serial.Load()+1, encode(intent))
	if u.Position != nil {
		set += fmt.Sprintf(", position=%s, source_micros=%d, lag_seconds=%f, measured_at=NOW(6)", encode(u.Position), u.Time.UnixMicro(), u.Lag.Seconds())
		set += fmt.Sprintf(", transactions=transactions+%d, changed_rows=changed_rows+%d", u.Transactions, u.Rows)
		if !u.Stuck {
			set += ", error=NULL"
		}
	}
	if u.Collations != nil {
		set += ", collations=" + encode(new(u.storedCollations()))
	}
	if l.serial.Load() == 0 {
		return "INSERT INTO " + s.table(pipelinesTable) + set + ", pipeline=" + server.String(s.Pipeline)
	}
	return fmt.Sprintf("UPDATE %s%s%s AND serial=%d", s.table(pipelinesTable), set, s.mine(), l.serial.Load())
}

// store writes the rest of an update.
func (s *Store) store(ctx context.Context, u Update) error {
	if err := s.noteStaleness(ctx, u); err != nil {
		return err
	}
	var statements []string
	for _, id := range u.Served {
		statements = append(statements, fmt.Sprintf("DELETE FROM %s WHERE id=%d", s.table(requestsTable), id))
	}
	if u.Withheld != nil {
		statements = append(statements, s.ledgerSQL(u.Withheld))
	}
	if u.Objects != nil {
		statements = append(statements, s.objectsSQL(u.Objects)...)
	}
	forget := slices.Clone(u.Forget)
	for _, t := range u.Tables {
		forget = append(forget, t.Slot())
	}
	for _, name := range forget {
		statements = append(statements, "DELETE FROM "+s.table(tablesTable)+s.record(name))
	}
	if err := s.Exec(ctx, statements...); err != nil {
		return err
	}
	for _, t := range u.Tables {
		if err := s.insert(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

const clockMicros = "FLOOR(UNIX_TIMESTAMP(NOW(6))*1000000)"

// noteStaleness keeps Plan.StaleSince in step with the states of the tables that are about to be stored.
func (s *Store) noteStaleness(ctx context.Context, u Update) error {
	var since time.Time
	for _, t := range u.Tables {
		if !t.Stalled() {
			t.Plan.StaleSince = time.Time{}
		}
		if !t.Stalled() || !t.Plan.StaleSince.IsZero() {
			continue
		}
		if since.IsZero() {
			now, err := server.Value[int64](ctx, s.Conn.Conn, "SELECT "+clockMicros)
			if err != nil {
				return err
			}
			since = time.UnixMicro(now).Add(-u.Lag).UTC()
		}
		t.Plan.StaleSince = since
	}
	return nil
}

func (s *Store) insert(ctx context.Context, t *tablestate.Table) error {
	claim, stored := "TRUE", t.Stored()
	if t.State() == tablestate.Detached || t.Plan.Mapping.Merge {
		claim = "NULL"
	}
	_, err := s.ExecContext(ctx, "INSERT INTO "+s.table(tablesTable)+" VALUES ("+strings.Join([]string{
		server.List([]string{s.Pipeline, t.Target.Database, t.Slot().Table, t.Source.Database, t.Source.Table}, server.String),
		claim, server.String(string(stored.Phase)), server.Hex(stored.Cursor), fmt.Sprintf("%d, %t", stored.Rows, stored.Copied), encode(&stored.Plan), encode(t.Definition),
	}, ", ")+")")
	if server.Number(err) == server.ErrDuplicateKey {
		return fault.New(fault.TableClaimed, fmt.Sprintf("another pipeline writes %s", t.Target), "exclude it from one of the two")
	}
	return server.ExplainData(err)
}
