package checksum

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/replicatord/replicatord/internal/encoding/keyrange"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
)

const (
	// A range starts small, and grows while it takes less than this.
	rangeTime            = 200 * time.Millisecond
	firstRange, maxRange = 1000, 64_000
	// A table without ranges is summed up in buckets, and listed in runs of about this many rows.
	buckets, listedRows = 4096, 100_000
)

// Scanner compares tables on a connection to each server.
type Scanner struct {
	Conns [2]*server.Conn
	// MaxRows limits a range, unless it is 0.
	MaxRows int
	// Compared is told of each piece of work, and may hold up the next.
	Compared func(rows int, took time.Duration) error
	// Differs is given the rows that differed.
	Differs func([]ID) error
}

// both asks the two servers at once, so that they answer for nearly the same moment.
func both[T any](ask func(Side) (T, error)) (answers [2]T, err error) {
	var errs [2]error
	var asking sync.WaitGroup
	for side := range answers {
		asking.Go(func() { answers[side], errs[side] = ask(Side(side)) })
	}
	asking.Wait()
	return answers, cmp.Or(fault.At("source", errs[Source]), fault.At("target", errs[Target]))
}

// sum stands for some rows, whatever their order.
type sum struct {
	rows  int
	total string
}

// sums returns one for each bucket, or without those one for all under "".
func (s *Scanner) sums(ctx context.Context, t *Table, q keyrange.Query, bucketed bool) ([2]map[string]sum, error) {
	return both(func(side Side) (map[string]sum, error) {
		q, totals := t.query(side, q), ", COUNT(*), SUM("+t.sides[side].checksum+")"
		query := string(q.Select("''" + totals))
		if bucketed {
			query = string(q.Select(t.bucket(side)+totals)) + " GROUP BY 1"
		}
		sums := map[string]sum{}
		return sums, server.Rows(ctx, s.Conns[side].Conn, query, 3, func(cells []sql.RawBytes) {
			rows, _ := strconv.Atoi(string(cells[1]))
			sums[string(cells[0])] = sum{rows, string(cells[2])}
		})
	})
}

func (t *Table) bucket(on Side) string { return fmt.Sprint(t.sides[on].checksum, "%", buckets) }

// narrow lists some rows on both servers, and passes on those that differ.
func (s *Scanner) narrow(ctx context.Context, t *Table, q keyrange.Query, inBuckets ...string) error {
	marks, err := both(func(side Side) (Marks, error) {
		q := q
		if len(inBuckets) > 0 {
			q.Where = t.bucket(side) + " IN (" + strings.Join(inBuckets, ",") + ")"
		}
		return t.list(ctx, s.Conns[side], side, q, "")
	})
	var ids []ID
	for side, mine := range marks {
		for id, mark := range mine {
			if theirs, found := marks[1-side][id]; mark != theirs && (Side(side) == Source || !found) {
				ids = append(ids, id)
			}
		}
	}
	if slices.Sort(ids); err != nil || len(ids) == 0 {
		return err
	}
	return s.Differs(ids)
}

// Scan compares a whole table.
func (s *Scanner) Scan(ctx context.Context, t *Table) (err error) {
	if !t.ByKey {
		return s.scanBuckets(ctx, t)
	}
	size, limit := firstRange, min(maxRange, cmp.Or(s.MaxRows, maxRange))
	for q := (keyrange.Query{}); ; q.After = q.UpTo {
		start := time.Now()
		size = min(size, limit)
		if q.UpTo, err = s.bound(ctx, t, Source, q.After, size); err != nil {
			return err
		}
		sums, err := s.sums(ctx, t, q, false)
		if err == nil && sums[Target][""].rows > 2*maxRange { // too many to list: the target must say where the range ends
			if q.UpTo, err = s.bound(ctx, t, Target, q.After, maxRange); err == nil {
				sums, err = s.sums(ctx, t, q, false)
			}
		}
		if took := time.Since(start); took < rangeTime/2 {
			size *= 2
		} else if took > rangeTime {
			size = max(1, size/2)
		}
		if err == nil && sums[Source][""] != sums[Target][""] {
			err = s.narrow(ctx, t, q)
		}
		if err == nil {
			err = s.Compared(sums[Source][""].rows, time.Since(start))
		}
		if err != nil || q.UpTo == nil {
			return err
		}
	}
}

// bound returns the key that ends a range of this many rows; nil if there are fewer.
func (s *Scanner) bound(ctx context.Context, t *Table, side Side, after change.Row, rows int) (key change.Row, err error) {
	query := fmt.Appendf(t.query(side, keyrange.Query{After: after}).Ordered(keyList(t.sides[side].table)), " LIMIT 1 OFFSET %d", rows-1)
	err = server.Rows(ctx, s.Conns[side].Conn, string(query), len(t.sides[side].table.Key.Parts), func(cells []sql.RawBytes) { key = change.Row(idOf(cells)) })
	return key, err
}

func (s *Scanner) scanBuckets(ctx context.Context, t *Table) error {
	start := time.Now()
	sums, err := s.sums(ctx, t, keyrange.Query{}, true)
	var differing []string
	compared, listed := 0, 0
	for n := 0; n < buckets && err == nil; n++ {
		name := strconv.Itoa(n)
		ours, theirs := sums[Source][name], sums[Target][name]
		if compared += ours.rows; ours != theirs {
			differing, listed = append(differing, name), listed+max(ours.rows, theirs.rows)
		}
		if listed >= listedRows || n == buckets-1 && listed > 0 {
			err = s.narrow(ctx, t, keyrange.Query{}, differing...)
			differing, listed = nil, 0
		}
	}
	if err != nil {
		return err
	}
	return s.Compared(compared, time.Since(start))
}
