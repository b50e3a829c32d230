package checksum

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/internal/encoding/keyrange"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// rowsPerLookup is how many keys one query asks the target for.
const rowsPerLookup = 1000

// Subset is some rows of a source table, all of which an incremental load should have brought to the target.
// The target may hold any number of other rows, and several with one key.
type Subset struct {
	table *Table
	// key refers to the source's columns. It is the configured one where the source has none.
	key    []schema.Part
	cursor string
	// Sparse is set where an index finds the few rows, so that looking each up costs less than checksums of the table.
	Sparse bool
}

// NewSubset describes the source's rows that meet a condition. Where rows are only appended, the target
// keeps the first version that it saw of each key and cursor value, so only those columns are compared.
func NewSubset(p *transform.Projection, where, cursor string, target *schema.Table, servers translate.Servers) *Subset {
	s := &Subset{cursor: cursor}
	for _, part := range p.Table.Key.Parts {
		if part.Column < len(p.SourceColumns) { // the others name the shard
			part.Column = p.SourceColumns[part.Column]
			s.key = append(s.key, part)
		}
	}
	s.table = withoutMasked(p, where, target, servers)
	copied := s.table.sides[Target].table
	copied.Query = "" // the target holds the query's result in a table
	if p.AppendTable == nil {
		return s
	}
	compared := []int{p.Source.Column(cursor)}
	for _, part := range s.key {
		compared = append(compared, part.Column)
	}
	paddings := [2][]string{make([]string, len(p.Source.Columns)), make([]string, len(p.Source.Columns))}
	for _, i := range compared {
		paddings[Source][i] = cell.Padding(p.Source.Columns[i], target.Columns[target.Column(p.TargetColumn(p.Source.Columns[i].Name))])
	}
	for on := range s.table.sides {
		side := &s.table.sides[on]
		side.digits = rowChecksum(side.table, compared, paddings[on], servers)
	}
	return s
}

// Missing reports the cursor value of each row of the subset that the target lacks, or holds with other
// values. NULL is reported as "". Rows are compared one by one only where checksums differ.
func (s *Scanner) Missing(ctx context.Context, subset *Subset, report func(cursor string)) (err error) {
	if subset.Sparse {
		return s.lookUp(ctx, subset, keyrange.Query{AnyIndex: true}, report)
	}
	t := subset.table
	for q := (keyrange.Query{}); ; q.After = q.UpTo {
		start := time.Now()
		if t.ByKey {
			if q.UpTo, err = s.bound(ctx, t, Source, q.After, s.longestRange(t)); err != nil {
				return err
			}
		}
		totals, err := s.totals(ctx, t, q)
		if err == nil && totals[Source] != totals[Target] {
			err = s.searchRange(ctx, subset, q, report)
		}
		if err == nil {
			err = s.Compared(Range{Rows: totals[Source].rows, End: q.UpTo, Took: time.Since(start)})
		}
		if err != nil || q.UpTo == nil {
			return err
		}
	}
}

// searchRange narrows a range whose checksums differ to some buckets, and then compares their rows.
func (s *Scanner) searchRange(ctx context.Context, subset *Subset, q keyrange.Query, report func(cursor string)) error {
	t := subset.table
	found, err := s.differingBuckets(ctx, t, [2]selection{{Query: q}, {Query: q}}, firstBuckets)
	differing, targetRows := slices.DeleteFunc(found.differing, func(b bucket) bool { return b.rows[Source] == 0 }), 0
	if err != nil || len(differing) == 0 {
		return err
	}
	for _, b := range differing {
		targetRows += b.rows[Target]
	}
	candidates := t.inBuckets(q, firstBuckets, differing)
	if targetRows > listedRows { // too many digests to hold
		return s.lookUp(ctx, subset, candidates[Source].Query, report)
	}
	held, err := s.targetDigests(ctx, t, candidates[Target].Query)
	if err != nil {
		return err
	}
	query := t.query(Source, candidates[Source].Query).Select(server.Ident(subset.cursor) + ", " + t.sides[Source].digits)
	return fault.At("source", s.Sessions[Source].Select(ctx, t.sides[Source].table, query, 2, func(row change.Row) {
		if cells := row.Cells(nil); !held[string(cells[1])] {
			report(string(cells[0]))
		}
	}))
}

func (s *Scanner) targetDigests(ctx context.Context, t *Table, q keyrange.Query) (map[string]bool, error) {
	held, query := map[string]bool{}, t.query(Target, q).Select(t.sides[Target].digits)
	err := s.Sessions[Target].Select(ctx, t.sides[Target].table, query, 1, func(row change.Row) {
		digest, _ := row.Next()
		held[string(digest)] = true
	})
	return held, fault.At("target", err)
}

// candidate is a source row that the target may lack.
type candidate struct {
	cursor, digest string
	key            ID
}

// lookUp streams some of the source's rows, and asks the target for them by key.
func (s *Scanner) lookUp(ctx context.Context, subset *Subset, q keyrange.Query, report func(cursor string)) error {
	source := subset.table.sides[Source]
	keyed := *source.table
	keyed.Key.Parts = subset.key
	query := subset.table.query(Source, q).Select(server.Ident(subset.cursor) + ", " + source.digits + ", " + keyList(&keyed))
	var waiting []candidate
	var failure error
	err := s.Sessions[Source].Select(ctx, source.table, query, 2+len(subset.key), func(row change.Row) {
		if failure != nil {
			return
		}
		cursor, rest := row.Next()
		digest, key := rest.Next()
		waiting = append(waiting, candidate{cursor: string(cursor), digest: string(digest), key: ID(key)})
		if len(waiting) == rowsPerLookup {
			failure = s.reportAbsent(ctx, subset, waiting, report)
			waiting = waiting[:0]
		}
	})
	if err := cmp.Or(failure, fault.At("source", err)); err != nil || len(waiting) == 0 {
		return err
	}
	return s.reportAbsent(ctx, subset, waiting, report)
}

func (s *Scanner) reportAbsent(ctx context.Context, subset *Subset, candidates []candidate, report func(cursor string)) error {
	target, terms := subset.table.sides[Target], make([]string, len(candidates))
	for n, c := range candidates {
		var equals []string
		for i, value := range change.Row(c.key).Cells(nil) {
			part := subset.key[i]
			equals = append(equals, string(cell.AppendEqual(nil, &target.table.Columns[part.Column], part, value, true)))
		}
		terms[n] = strings.Join(equals, " AND ")
	}
	held, err := s.targetDigests(ctx, subset.table, keyrange.Query{Where: strings.Join(terms, " OR "), AnyIndex: true})
	if err != nil {
		return err
	}
	for _, c := range candidates {
		if !held[c.digest] {
			report(c.cursor)
		}
	}
	return nil
}
