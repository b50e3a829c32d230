package target

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/change"
)

// Write runs moves in the open transaction. It fails if one changes a value.
func (l *Leader) Write(ctx context.Context, moves ...transform.RowStatement) error {
	return l.inTransaction(ctx, func(s *Store) (err error) {
		for i := 0; i < len(moves) && err == nil; i++ {
			err = s.move(ctx, moves[i])
		}
		return err
	})
}

func (s *Store) move(ctx context.Context, m transform.RowStatement) error {
	_, err := s.moveRows(ctx, m)
	if m.OnDuplicate == nil || !fault.Is(err, fault.KeyCollision) {
		return err
	}
	rows, err := server.Value[int64](ctx, s.Conn.Conn, m.OnDuplicate.CountSQL)
	if err != nil {
		return at(err)
	}
	switch affected, err := s.moveRows(ctx, m.OnDuplicate.RowStatement); {
	case err != nil:
		return err
	case affected != 2*rows:
		return errRowsCollide()
	}
	_, err = s.moveRows(ctx, m)
	return err
}

func errRowsCollide() error {
	return fault.New(fault.KeyCollision, "rows that differ on the source are equal in a unique index of the target's", "nothing was merged; drop that index, or change the rows")
}

func (s *Store) moveRows(ctx context.Context, m transform.RowStatement) (affected int64, err error) {
	var due int64
	if m.ExpectedWarningsSQL != "" {
		if due, err = server.Value[int64](ctx, s.Conn.Conn, m.ExpectedWarningsSQL); err != nil {
			return 0, at(err)
		}
	}
	result, err := s.ExecContext(ctx, m.SQL)
	if server.Number(err) == server.ErrDuplicateKey {
		return 0, errRowsCollide()
	}
	if err == nil {
		affected, err = result.RowsAffected()
	}
	if err != nil {
		return 0, at(server.ExplainData(err))
	}
	warnings, err := server.Value[int64](ctx, s.Conn.Conn, "SHOW COUNT(*) WARNINGS")
	if err == nil && warnings != due && !m.IgnoresWarnings && !strings.HasPrefix(m.SQL, "DELETE") {
		return 0, fault.New(fault.WriteRejected, fmt.Sprintf("the target gave %d warnings as it took staged rows, where %d were due", warnings, due),
			"nothing was committed; compare the table's definition on both servers")
	}
	return affected, at(err)
}

// Select calls visit with each row of a query in the open transaction. The row is visit's to keep.
func (l *Leader) Select(ctx context.Context, query string, columns int, visit func(change.Row)) error {
	return l.inTransaction(ctx, func(s *Store) error {
		return at(server.Rows(ctx, s.Conn.Conn, query, columns, func(cells []sql.RawBytes) {
			var row change.Row
			for _, cell := range cells {
				row = row.Append(cell)
			}
			visit(row)
		}))
	})
}

// Repair runs a statement that removes rows, unless that is "", and then has
// write put others into the open transaction. Neither waits long for a lock.
func (l *Leader) Repair(ctx context.Context, remove string, write func() error) error {
	if err := l.change(ctx, "SET innodb_lock_wait_timeout=1"); err != nil {
		return err
	}
	err := l.Use(func(s *Store) (err error) {
		if remove != "" {
			_, err = s.ExecContext(ctx, remove)
		}
		return at(server.ExplainData(err))
	})
	if err == nil {
		err = write()
	}
	return errors.Join(err, l.Use(func(s *Store) error { return at(s.limit(ctx, s.LeaseTimeout)) }))
}
