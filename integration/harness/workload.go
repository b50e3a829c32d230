package harness

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/go-sql-driver/mysql"

	"github.com/replicatord/replicatord/integration/servers"
)

// Repeat runs steps over and over, each on its own connection.
func Repeat(f *Fixture, s *servers.Server, count int, newStep func(n int) func(*sql.Conn) error) (stop func()) {
	ctx, cancel := context.WithTimeout(f.Context(), 5*Patience)
	var running sync.WaitGroup
	db := f.Open(s)
	for n := range count {
		conn, err := db.Conn(ctx)
		Must(f.T, err)
		step := newStep(n)
		running.Go(func() {
			defer conn.Close()
			for ctx.Err() == nil {
				if err := step(conn); err != nil && f.Context().Err() == nil {
					f.Error(err)
					return
				}
			}
		})
	}
	stop = func() {
		cancel()
		running.Wait()
	}
	f.Cleanup(stop)
	return stop
}

// Counters is a busy table whose rows never number other than 2000.
func Counters(f *Fixture) (stop func()) {
	f.Write("CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL, KEY (n)); INSERT INTO t SELECT n, 0 FROM " + Numbers(2000))
	f.Start()
	f.Wait()
	stopWriters := Repeat(f, f.Source, 2, func(n int) func(*sql.Conn) error {
		r := rand.New(rand.NewPCG(1, uint64(n)))
		return func(conn *sql.Conn) error {
			_, err := conn.ExecContext(f.Context(), "UPDATE t SET n=n+1 WHERE id=?; DO SLEEP(0.003)", r.IntN(2000))
			return unlessDeadlock(err)
		}
	})
	stopReader := WatchCount(f, "t", 2000)
	return func() {
		stopWriters()
		f.Wait()
		stopReader()
	}
}

func unlessDeadlock(err error) error {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok && e.Number == 1213 {
		return nil
	}
	return err
}

// WatchCount fails if a reader on the target ever counts other rows, or finds no table.
func WatchCount(f *Fixture, table string, want int) (stop func()) {
	return Repeat(f, f.Target, 1, func(int) func(*sql.Conn) error {
		return func(conn *sql.Conn) error {
			var rows int
			if err := conn.QueryRowContext(f.Context(), "SELECT COUNT(*) FROM "+table).Scan(&rows); err != nil || rows != want {
				return fmt.Errorf("a reader saw %d rows of %s: %w", rows, table, err)
			}
			_, err := conn.ExecContext(f.Context(), "DO SLEEP(0.003)")
			return err
		}
	})
}
