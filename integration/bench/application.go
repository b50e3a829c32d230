package main

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/replicatord/replicatord/integration/servers"
)

const (
	// applicationRate counts the commits of a second. For each commitsPerRollback of them, one more transaction is rolled back.
	applicationRate    = 500
	commitsPerRollback = 10
	applicationWriters = 8
	retryPause         = 5 * time.Millisecond
)

// application inserts numbered rows into random tables. It knows nothing of a cutover: after any error it tries the other server.
type application struct {
	tables int
	serial atomic.Int64

	mu sync.Mutex
	// inserts holds each one that has been given an id, and acknowledged the time of each commit, in order.
	inserts      []insert
	acknowledged []time.Time
	// audited counts the inserts of earlier switches.
	audited int
}

// row is a row of one of the numbered tables.
type row struct {
	table      int
	id, serial int64
}

type insert struct {
	row
	server  *servers.Server
	outcome outcome
}

type outcome uint8

const (
	committed outcome = iota
	rolledBack
	// unknown is that of a COMMIT that has failed, since only its reply may be lost.
	unknown
)

func newApplication(tables int) *application { return &application{tables: tables} }

// start begins with the first server. The schedule is fixed, so what is due during a stop is written after it.
func (a *application) start(ctx context.Context, both ...*servers.Server) (stop func(), err error) {
	pools := make([]*sql.DB, len(both))
	for i, s := range both {
		c := mysql.NewConfig()
		c.User, c.Passwd, c.Net, c.Addr, c.DBName, c.Logger = "app", servers.Password, "tcp", s.Address(), database, &mysql.NopLogger{}
		connector, err := mysql.NewConnector(c)
		if err != nil {
			return nil, err
		}
		pools[i] = sql.OpenDB(connector)
		pools[i].SetMaxIdleConns(applicationWriters)
	}
	const interval = time.Second * commitsPerRollback / (applicationRate * (commitsPerRollback + 1))
	var writers sync.WaitGroup
	var due atomic.Int64
	running, cancel := context.WithCancel(ctx)
	began := time.Now()
	for range applicationWriters {
		writers.Go(func() {
			for at := 0; running.Err() == nil; {
				n := due.Add(1)
				time.Sleep(time.Until(began.Add(time.Duration(n) * interval)))
				for running.Err() == nil && !a.write(ctx, pools[at], both[at], n%(commitsPerRollback+1) != 0) {
					at = (at + 1) % len(both)
					time.Sleep(retryPause)
				}
			}
		})
	}
	return func() {
		cancel()
		writers.Wait()
		for _, pool := range pools {
			pool.Close()
		}
	}, nil
}

// write reports whether the server has done as it was asked.
func (a *application) write(ctx context.Context, db *sql.DB, server *servers.Server, commit bool) bool {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return false
	}
	defer func() { _ = tx.Rollback() }() // A session that is gone has been rolled back too.
	made := insert{row: row{table: rand.IntN(a.tables), serial: a.serial.Add(1)}, server: server, outcome: rolledBack}
	result, err := tx.ExecContext(ctx, fmt.Sprintf("INSERT INTO t%d (serial) VALUES (%d)", made.table, made.serial))
	if err != nil {
		return false
	}
	made.id, _ = result.LastInsertId() // This driver always has it.
	if commit {
		if made.outcome = committed; tx.Commit() != nil {
			made.outcome = unknown
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.inserts = append(a.inserts, made); made.outcome == committed {
		a.acknowledged = append(a.acknowledged, time.Now())
	}
	return made.outcome != unknown
}

func (a *application) acknowledgedBetween(from, to time.Time) []time.Time {
	return slices.DeleteFunc(slices.Clone(a.acknowledged), func(at time.Time) bool { return at.Before(from) || at.After(to) })
}

func (a *application) rate(from, to time.Time) float64 {
	return float64(len(a.acknowledgedBetween(from, to))) / to.Sub(from).Seconds()
}

// longestGap is the longest time between two moments in which no writer has had a commit acknowledged.
func (a *application) longestGap(from, to time.Time) (longest time.Duration) {
	for _, at := range append(a.acknowledgedBetween(from, to), to) {
		longest, from = max(longest, at.Sub(from)), at
	}
	return longest
}

// audit follows each switch, once the writers have stopped and the old primary has caught up.
func (a *application) audit(ctx context.Context, old, primary *servers.Server) error {
	onOld, err := a.auditRows(ctx, old)
	if err != nil {
		return fmt.Errorf("on the old primary: %w", err)
	}
	onNew, err := a.auditRows(ctx, primary)
	if err != nil {
		return fmt.Errorf("on the new primary: %w", err)
	}
	if !maps.Equal(onOld, onNew) {
		return fmt.Errorf("the old primary's %d rows are not the new one's %d", len(onOld), len(onNew))
	}
	return a.auditCounters(ctx, primary)
}

// auditRows demands each acknowledged write and its trigger's effect exactly once, and nothing that was rolled back. It returns the rows.
func (a *application) auditRows(ctx context.Context, s *servers.Server) (map[row]bool, error) {
	rows, effects := map[row]bool{}, map[int64]int64{}
	for table := range a.tables {
		err := eachPair(ctx, s, fmt.Sprintf("SELECT id, serial FROM %s.t%d", database, table), func(id, serial int64) { rows[row{table, id, serial}] = true })
		if err != nil {
			return nil, err
		}
	}
	err := eachPair(ctx, s, "SELECT serial, COUNT(*) FROM "+database+".effects GROUP BY serial", func(serial, count int64) { effects[serial] = count })
	if err != nil {
		return nil, err
	}
	explained, wantedEffects := 0, map[int64]int64{}
	for _, made := range a.inserts {
		switch there := rows[made.row]; {
		case made.outcome == committed && !there:
			return nil, fmt.Errorf("the acknowledged write %+v is lost", made.row)
		case made.outcome == rolledBack && there:
			return nil, fmt.Errorf("the write %+v is there, and was rolled back", made.row)
		case there:
			if explained++; made.table < tablesWithTriggers {
				wantedEffects[made.serial] = 1
			}
		}
	}
	switch {
	case explained != len(rows):
		return nil, fmt.Errorf("%d rows are none of the application's writes", len(rows)-explained)
	case !maps.Equal(effects, wantedEffects):
		return nil, fmt.Errorf("the effects of %d writes are not exactly one for each of the %d that have a trigger", len(effects), len(wantedEffects))
	}
	return rows, nil
}

// auditCounters demands that the new primary has given out, and will give out, only ids above all those from before the switch.
func (a *application) auditCounters(ctx context.Context, primary *servers.Server) error {
	spent, lowest := make([]int64, a.tables), make([]int64, a.tables)
	err := eachPair(ctx, primary, "SET information_schema_stats_expiry=0; SELECT SUBSTRING(table_name, 2), COALESCE(auto_increment, 1) FROM information_schema.tables"+
		" WHERE table_schema='"+database+"' AND table_name<>'effects'", func(table, next int64) { lowest[table] = next })
	if err != nil {
		return err
	}
	for n, made := range a.inserts {
		if n >= a.audited && made.server == primary {
			lowest[made.table] = min(lowest[made.table], made.id)
		} else {
			spent[made.table] = max(spent[made.table], made.id)
		}
	}
	a.audited = len(a.inserts)
	for table := range a.tables {
		if lowest[table] <= spent[table] {
			return fmt.Errorf("the counter of t%d has gone on from %d, and %d had been given out", table, lowest[table], spent[table])
		}
	}
	return nil
}

// eachPair runs a query for two numbers.
func eachPair(ctx context.Context, s *servers.Server, query string, take func(int64, int64)) error {
	rows, err := s.Root.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for err == nil && rows.Next() {
		var first, second int64
		if err = rows.Scan(&first, &second); err == nil {
			take(first, second)
		}
	}
	return cmp.Or(err, rows.Err())
}
