package harness

import (
	"context"
	"database/sql"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/replicatord/replicatord/integration/compare"
)

// Ledger is the workload of the chaos and soak tests. Every transfer keeps the
// sum over two keyed tables and a keyless one at zero. Upserts can hide a
// transaction that came twice or never; the keyless table cannot.
type Ledger struct {
	*Fixture
	db                 *sql.DB
	Commits, Changes   atomic.Int64
	Reads, Torn, marks atomic.Int64
	StopWork           func()
}

const holders = 300

// NewLedger makes the ledger's tables on the source.
func NewLedger(f *Fixture) *Ledger {
	f.Write(`CREATE TABLE accounts (id INT PRIMARY KEY, balance INT NOT NULL); CREATE TABLE savings LIKE accounts;
		CREATE TABLE ledger (serial BIGINT NOT NULL, amount INT NOT NULL, KEY (serial)); CREATE TABLE marks (n INT PRIMARY KEY);
		INSERT INTO accounts SELECT n, 0 FROM ` + Numbers(holders) + "; INSERT INTO savings SELECT * FROM accounts")
	return &Ledger{Fixture: f, db: f.Open(f.Source)}
}

// Work writes to the source and reads the target until StopWork is called. Their servers may crash meanwhile.
func (l *Ledger) Work(seed uint64) {
	ctx, cancel := context.WithCancel(l.Context())
	var running sync.WaitGroup
	every := func(d time.Duration, step func()) {
		running.Go(func() {
			for tick := time.Tick(d); ctx.Err() == nil; <-tick {
				step()
			}
		})
	}
	for writer := range uint64(2) {
		r := rand.New(rand.NewPCG(seed, writer))
		every(20*time.Millisecond, func() { l.transfer(r) })
	}
	every(1500*time.Millisecond, l.alter)
	target := l.Open(l.Target)
	every(30*time.Millisecond, func() { l.read(target) })
	l.StopWork = func() {
		cancel()
		running.Wait()
	}
	l.Cleanup(l.StopWork)
}

func (l *Ledger) transfer(r *rand.Rand) {
	out, in, count := 1+r.IntN(100), 1+r.IntN(100), 1
	if r.IntN(20) == 0 { // enough for LOAD DATA, and for more than a small batch
		count = 60
	}
	first := r.IntN(holders - count)
	tx, err := l.db.BeginTx(l.Context(), nil)
	if err != nil {
		return
	}
	_, err = tx.ExecContext(l.Context(), `UPDATE accounts SET balance=balance-? WHERE id BETWEEN ? AND ?;
		UPDATE savings SET balance=balance+? WHERE id=?; INSERT INTO ledger (serial, amount) VALUES (?, ?)`,
		out, first, first+count-1, in, r.IntN(holders), r.Int64(), out*count-in)
	if err != nil {
		_ = tx.Rollback()
	} else if tx.Commit() == nil {
		l.Commits.Add(1)
	}
}

func (l *Ledger) alter() {
	changes := []string{"accounts ADD note INT DEFAULT 1 FIRST", "ledger ADD note INT", "savings ADD KEY (balance)",
		"accounts DROP note", "ledger DROP note", "savings DROP KEY balance"}
	_, _ = l.db.ExecContext(l.Context(), "ALTER TABLE "+changes[l.Changes.Add(1)%int64(len(changes))])
}

// read checks the sum, in one snapshot with the proof that all tables are live.
func (l *Ledger) read(target *sql.DB) {
	var sum, live int
	err := target.QueryRowContext(l.Context(), `SELECT (SELECT SUM(balance) FROM accounts) + (SELECT SUM(balance) FROM savings) + (SELECT COALESCE(SUM(amount), 0) FROM ledger),
		(SELECT MIN(phase='live') FROM _replicatord.replicatord_tables WHERE pipeline=DATABASE())`).Scan(&sum, &live)
	if err != nil || live == 0 {
		return
	}
	if l.Reads.Add(1); sum != 0 {
		l.Torn.Add(1)
	}
}

// Flows reports whether a new row reaches the target before Patience ends, or giveUp holds.
func (l *Ledger) Flows(giveUp func() bool) bool {
	n := l.marks.Add(1)
	for deadline := time.Now().Add(Patience); time.Now().Before(deadline) && !giveUp(); time.Sleep(20 * time.Millisecond) {
		_, _ = l.db.ExecContext(l.Context(), "INSERT IGNORE INTO marks VALUES (?)", n)
		if l.Target.Root.QueryRowContext(l.Context(), "SELECT n FROM "+l.Database+".marks WHERE n=?", n).Scan(new(int)) == nil {
			return true
		}
	}
	return false
}

// Audit counts the entries that the target lacks, and those that it has too often.
func (l *Ledger) Audit() (lost, doubled int) {
	counts := map[string]int{}
	source, target := l.Sides()
	for side, sign := range map[compare.Database]int{source: 1, target: -1} {
		entries, err := side.Lines(l.Context(), "SELECT serial, amount FROM "+l.Database+".ledger")
		Must(l.T, err)
		for _, entry := range entries {
			counts[entry] += sign
		}
	}
	for _, n := range counts {
		lost, doubled = lost+max(n, 0), doubled+max(-n, 0)
	}
	return lost, doubled
}

// GoesOn returns once more transfers are made, and read on the target.
func (l *Ledger) GoesOn() {
	l.Helper()
	commits, reads := l.Commits.Load(), l.Reads.Load()
	l.Eventually("more transfers and reads", func() bool { return l.Commits.Load() > commits+10 && l.Reads.Load() > reads })
	if !l.Flows(func() bool { return false }) {
		l.Fatal("no row reaches the target")
	}
}

// Balances ends the work, and demands all of it on the target, once and in whole transactions.
func (l *Ledger) Balances() {
	l.Helper()
	l.StopWork()
	l.Wait()
	if lost, doubled := l.Audit(); lost+doubled > 0 || l.Torn.Load() > 0 {
		l.Fatalf("%d lost, %d doubled, %d torn reads", lost, doubled, l.Torn.Load())
	}
	l.Equal()
}
