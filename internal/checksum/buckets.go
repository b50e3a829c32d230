package checksum

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/replicatord/replicatord/internal/encoding/keyrange"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
)

// A table without ranges is summed up in buckets: a row's bucket is its checksum modulo their number. The buckets that
// differ are split by further passes until they hold few enough rows to be listed.

const (
	firstBuckets = 4096
	// maxSums bounds the buckets that one pass returns, and listedRows the rows that one lists.
	maxSums, listedRows = 1 << 16, 100_000
)

// ErrTooMany says that a table without ranges differs in so many rows that a copy costs less than finding them.
var ErrTooMany = errors.New("too many of its rows differ to find them without a key")

// bucket is one whose sums differ.
type bucket struct {
	number uint64
	rows   [2]int
}

// bucketPass is the result of one pass.
type bucketPass struct {
	modulus   uint64
	differing []bucket
	// rows counts those of each server that the pass has summed up.
	rows [2]int
}

func (t *Table) bucketSQL(on Side, modulus uint64) string {
	return fmt.Sprint(t.sides[on].number(), "%", modulus)
}

// inBuckets narrows a range to some buckets, which are in order, on each server.
func (t *Table) inBuckets(q keyrange.Query, modulus uint64, buckets []bucket) (narrowed [2]selection) {
	numbers := server.List(buckets, func(b bucket) string { return strconv.FormatUint(b.number, 10) })
	for on := range narrowed {
		if narrowed[on].Query = q; t.maskingOn(Side(on)) == nil {
			narrowed[on].Where = t.bucketSQL(Side(on), modulus) + " IN (" + numbers + ")"
			continue
		}
		narrowed[on].keeps = func(checksum uint64) bool {
			_, found := slices.BinarySearchFunc(buckets, checksum%modulus, func(b bucket, number uint64) int { return cmp.Compare(b.number, number) })
			return found
		}
	}
	return narrowed
}

func (s *Scanner) differingBuckets(ctx context.Context, t *Table, rows [2]selection, modulus uint64) (bucketPass, error) {
	sums, err := both(func(on Side) (map[uint64]sum, error) {
		if t.maskingOn(on) != nil {
			return t.maskedSums(ctx, s.Sessions[on], rows[on], modulus)
		}
		side, sums := t.sides[on], map[uint64]sum{}
		query := append(t.query(on, rows[on].Query).Select(t.bucketSQL(on, modulus)+", "+side.sumSQL()), " GROUP BY 1"...)
		return sums, s.Sessions[on].Select(ctx, side.table, query, 3, func(row change.Row) {
			digits, rest := row.Next()
			number, _ := strconv.ParseUint(string(digits), 10, 64)
			sums[number] = sumOf(rest)
		})
	})
	pass := bucketPass{modulus: modulus}
	for on, own := range sums {
		for number, sum := range own {
			pass.rows[on] += sum.rows
			if _, onSource := sums[Source][number]; sum != sums[1-on][number] && (Side(on) == Source || !onSource) {
				pass.differing = append(pass.differing, bucket{number: number, rows: [2]int{sums[Source][number].rows, sums[Target][number].rows}})
			}
		}
	}
	slices.SortFunc(pass.differing, func(a, b bucket) int { return cmp.Compare(a.number, b.number) })
	return pass, err
}

// runs splits the buckets that differ into runs of about listedRows. Equal rows are listed once, so a bucket counts for no
// more than twice its share of the table.
func (p bucketPass) runs(tableRows int) (runs [][]bucket) {
	start, listed := 0, 0
	for i, b := range p.differing {
		listed += min(max(b.rows[Source], b.rows[Target]), 1+int(2*uint64(tableRows)/p.modulus))
		if listed >= listedRows || i == len(p.differing)-1 {
			runs, start, listed = append(runs, p.differing[start:i+1]), i+1, 0
		}
	}
	return runs
}

func (s *Scanner) scanBuckets(ctx context.Context, t *Table) error {
	start := time.Now()
	pass, err := s.differingBuckets(ctx, t, [2]selection{}, firstBuckets)
	compared, tableRows := pass.rows[Source], max(pass.rows[Source], pass.rows[Target])
	for err == nil && len(pass.runs(tableRows)) > 1 && 2*len(pass.differing) <= maxSums {
		finer := pass.modulus * uint64(maxSums/len(pass.differing))
		pass, err = s.differingBuckets(ctx, t, t.inBuckets(keyrange.Query{}, pass.modulus, pass.differing), finer)
	}
	if err != nil {
		return err
	}
	runs := pass.runs(tableRows)
	if s.FailsIfTooMany && len(runs) > 2 {
		return ErrTooMany
	}
	for _, run := range runs {
		if err := s.listBuckets(ctx, t, t.inBuckets(keyrange.Query{}, pass.modulus, run)); err != nil {
			return err
		}
	}
	return s.Compared(Range{Rows: compared, Took: time.Since(start)})
}

// listBuckets counts the copies of some rows on both servers, and passes on those that differ.
func (s *Scanner) listBuckets(ctx context.Context, t *Table, rows [2]selection) error {
	marks, err := both(func(on Side) (Marks, error) { return t.marks(ctx, s.Sessions[on], on, rows[on]) })
	if err != nil {
		return err
	}
	ids := slices.AppendSeq(slices.Collect(maps.Keys(marks[Source])), maps.Keys(marks[Target]))
	ids = slices.DeleteFunc(ids, func(id ID) bool { return marks[Source][id] == marks[Target][id] })
	if len(ids) == 0 {
		return nil
	}
	slices.Sort(ids)
	return s.Differs(slices.Compact(ids), marks[Source])
}
