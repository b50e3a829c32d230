package checksum

import (
	"context"
	"fmt"
	"strconv"

	"github.com/replicatord/replicatord/internal/encoding/keyrange"
	"github.com/replicatord/replicatord/pkg/change"
)

// sum stands for some rows, whatever their order.
type sum struct {
	rows  int
	total string
}

func (s side) sumSQL() string { return "COUNT(*), SUM(" + s.number() + ")" }

// sumOf reads the two cells of sumSQL.
func sumOf(row change.Row) sum {
	count, rest := row.Next()
	total, _ := rest.Next()
	rows, _ := strconv.Atoi(string(count))
	return sum{rows: rows, total: string(total)}
}

func (t *Table) sum(ctx context.Context, session Session, on Side, q keyrange.Query) (all sum, err error) {
	if t.maskingOn(on) != nil {
		sums, err := t.maskedSums(ctx, session, selection{Query: q}, 1)
		return sums[0], err
	}
	s := t.sides[on]
	err = session.Select(ctx, s.table, t.query(on, q).Select(s.sumSQL()), 2, func(row change.Row) { all = sumOf(row) })
	return all, err
}

// totals sums up a range on both servers.
func (s *Scanner) totals(ctx context.Context, t *Table, q keyrange.Query) ([2]sum, error) {
	return both(func(on Side) (sum, error) { return t.sum(ctx, s.Sessions[on], on, q) })
}

// Total returns the number of one server's rows and the sum of their checksums, as one text.
func (t *Table) Total(ctx context.Context, session Session, on Side) (string, error) {
	all, err := t.sum(ctx, session, on, keyrange.Query{})
	return fmt.Sprint(all.rows, " ", all.total), err
}
