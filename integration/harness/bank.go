package harness

import (
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"
)

// Bank is a workload in which every transaction keeps one sum at zero, over
// tables with awkward keys. A reader that sees another sum saw half a transaction.
type Bank struct {
	*Fixture
	// Writers rest once Commits reaches Allowed, so that the backlog is bounded
	// however slow the machine is.
	commits, Allowed atomic.Int64
}

const (
	accounts = 1500
	bankSum  = `SELECT (SELECT SUM(balance) FROM accounts) + (SELECT COALESCE(SUM(amount),0) FROM entries) + (SELECT SUM(balance) FROM names)`
)

// NewBank makes the bank's tables on the source.
func NewBank(f *Fixture) *Bank {
	f.Write(`CREATE TABLE accounts (id BIGINT PRIMARY KEY, balance INT NOT NULL, seat INT NOT NULL UNIQUE, note VARCHAR(2000), KEY (balance));
		CREATE TABLE entries (kind ENUM('z','a','m') NOT NULL, tag VARBINARY(8) NOT NULL, amount INT NOT NULL, PRIMARY KEY (kind, tag), KEY (amount));
		CREATE TABLE names (name VARCHAR(20) CHARSET utf8mb4 COLLATE utf8mb4_general_ci NOT NULL, balance INT NOT NULL, UNIQUE KEY (name));
		INSERT INTO accounts SELECT n*n, 0, n, NULL FROM ` + Numbers(accounts) + `;
		INSERT INTO entries SELECT 1+n%3, UNHEX(HEX(n*7)), 0 FROM ` + Numbers(900) + `;
		INSERT INTO names SELECT CONCAT('Name', n), 0 FROM ` + Numbers(300))
	return &Bank{Fixture: f}
}

// transaction returns random statements that keep the sum.
func (*Bank) transaction(r *rand.Rand) (statements []string) {
	add := func(statement string) { statements = append(statements, statement) }
	account := func() int { n := r.IntN(accounts); return n * n }
	for range 1 + r.IntN(4) {
		amount, id, name := 1+r.IntN(100), account(), fmt.Sprintf("name%d", r.IntN(300))
		entry := fmt.Sprintf("kind=%d AND tag=UNHEX(HEX(%d))", 1+r.IntN(3), r.IntN(6000))
		switch r.IntN(9) {
		case 0, 1:
			add(fmt.Sprintf("UPDATE accounts SET balance=balance-%d WHERE id=%d", amount, id))
			add(fmt.Sprintf("UPDATE names SET balance=balance+%d WHERE name='%s'", amount, name))
		case 2:
			add(fmt.Sprintf("UPDATE accounts SET balance=balance-%d, note=REPEAT('n',%d) WHERE id=%d", amount, r.IntN(2000), id))
			add(fmt.Sprintf("INSERT INTO entries VALUES (%d, UNHEX(HEX(%d)), %d) ON DUPLICATE KEY UPDATE amount=amount+%[3]d", 1+r.IntN(3), r.IntN(6000), amount))
		case 3:
			add("SET @a=0; SELECT amount INTO @a FROM entries WHERE " + entry + " FOR UPDATE; DELETE FROM entries WHERE " + entry)
			add(fmt.Sprintf("UPDATE accounts SET balance=balance+@a WHERE id=%d", id))
		case 4: // the key moves
			add(fmt.Sprintf("UPDATE IGNORE entries SET kind=%d WHERE %s", 1+r.IntN(3), entry))
		case 5: // the key changes in bytes only
			add(fmt.Sprintf("UPDATE names SET name=%s(name) WHERE name='%s'", []string{"UPPER", "LOWER"}[r.IntN(2)], name))
		case 6: // unique values change places
			other := account()
			add(fmt.Sprintf("SELECT seat INTO @a FROM accounts WHERE id=%d FOR UPDATE; SELECT seat INTO @b FROM accounts WHERE id=%d FOR UPDATE", id, other))
			add(fmt.Sprintf("UPDATE accounts SET seat=-1-@a WHERE id=%d; UPDATE accounts SET seat=@a WHERE id=%d; UPDATE accounts SET seat=@b WHERE id=%[1]d", id, other))
		case 7:
			add(fmt.Sprintf("SAVEPOINT s; DELETE FROM accounts WHERE id=%d; ROLLBACK TO s", id))
		case 8: // larger than a small batch
			add(fmt.Sprintf("UPDATE accounts SET balance=balance+1 WHERE id>=%d ORDER BY id LIMIT 60; SET @a=ROW_COUNT()", id))
			add(fmt.Sprintf("UPDATE names SET balance=balance-@a WHERE name='%s'", name))
		}
	}
	return statements
}

// Work writes from several connections until the returned function is called.
func (b *Bank) Work(seed uint64, writers int) (stop func()) {
	return Repeat(b.Fixture, b.Source, writers, func(n int) func(*sql.Conn) error {
		r := rand.New(rand.NewPCG(seed, uint64(n)))
		return func(conn *sql.Conn) error {
			if b.commits.Load() >= b.Allowed.Load() {
				time.Sleep(5 * time.Millisecond)
				return nil
			}
			_, err := conn.ExecContext(b.Context(), "BEGIN; "+strings.Join(b.transaction(r), "; ")+"; COMMIT; DO SLEEP(0.002)")
			if e, ok := errors.AsType[*mysql.MySQLError](err); ok && e.Number == 1213 {
				return nil // a deadlock has rolled it all back
			}
			b.commits.Add(1)
			return err
		}
	})
}

// WorkAllowed is Work until all the commits that are allowed have been made.
func (b *Bank) WorkAllowed(seed uint64, writers int) {
	defer b.Work(seed, writers)()
	b.Eventually("the backlog is written", func() bool { return b.commits.Load() >= b.Allowed.Load() })
}

// Watch reads the target until the returned function is called. The tables must be live.
func (b *Bank) Watch() (stop func()) {
	return Repeat(b.Fixture, b.Target, 1, func(int) func(*sql.Conn) error {
		return func(conn *sql.Conn) error {
			var sum, slept int
			if err := conn.QueryRowContext(b.Context(), bankSum+", SLEEP(0.003)").Scan(&sum, &slept); err != nil || sum == 0 {
				return err
			}
			return fmt.Errorf("torn read: the sum is %d", sum)
		}
	})
}

// Crash runs the daemon until it dies at a point, or at no point in particular
// once the workload has made some commits.
func (b *Bank) Crash(r *rand.Rand, points ...string) {
	b.Env = []string{
		fmt.Sprintf("REPLICATORD_BATCH_BYTES=%d", 1<<(10+r.IntN(10))), fmt.Sprintf("REPLICATORD_CHUNK_BYTES=%d", 1<<(10+r.IntN(6))),
		fmt.Sprintf("REPLICATORD_COPY_WORKERS=%d", 1+r.IntN(4)),
	}
	point := points[r.IntN(len(points))]
	p := b.Hooked(point, 1+r.IntN(8), "kill")
	until := b.commits.Load() + int64(r.IntN(200))
	if point != "anywhere" {
		until += 200
	}
	b.Allowed.Store(until)
	b.Eventually("a crash", func() bool { return Exited(p) || b.commits.Load() >= until })
	p.Kill()
	if p.Wait() != -1 || strings.Contains(p.Stderr.String(), "blocked") {
		b.Fatal("the daemon failed by itself")
	}
}
