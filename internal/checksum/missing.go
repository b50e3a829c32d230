package checksum

import (
	"cmp"
	"context"
	"database/sql"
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
	s.table = NewTable(p, where, target, servers)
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
		side.digest = hash("SHA2(%s,256)", side.table, compared, paddings[on], servers)
		side.checksum = "CRC32(" + hash("CRC32(%s)", side.table, compared, paddings[on], servers) + ")"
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
			if q.UpTo, err = s.bound(ctx, t, Source, q.After, min(maxRange, cmp.Or(s.MaxRows, maxRange))); err != nil {
				return fault.At("source", err)
			}
		}
		totals, err := s.sums(ctx, t, q, false)
		if err == nil && totals[Source][""] != totals[Target][""] {
			err = s.searchRange(ctx, subset, q, report)
		}
		if err == nil {
			err = s.Compared(totals[Source][""].rows, time.Since(start))
		}
		if err != nil || q.UpTo == nil {
			return err
		}
	}
}

// searchRange narrows a range whose checksums differ to some buckets, and then compares their rows.
func (s *Scanner) searchRange(ctx context.Context, subset *Subset, q keyrange.Query, report func(cursor string)) error {
	t := subset.table
	sums, err := s.sums(ctx, t, q, true)
	differing, targetRows := differingBuckets(sums[Source], sums[Target])
	if err != nil || len(differing) == 0 {
		return err
	}
	candidates := [2]keyrange.Query{q, q}
	for on := range candidates {
		candidates[on].Where = t.bucket(Side(on)) + " IN (" + strings.Join(differing, ",") + ")"
	}
	if targetRows > listedRows { // too many digests to hold
		return s.lookUp(ctx, subset, candidates[Source], report)
	}
	held, err := s.targetDigests(ctx, t, candidates[Target])
	if err != nil {
		return err
	}
	query := t.query(Source, candidates[Source]).Select(server.Ident(subset.cursor) + ", " + t.sides[Source].digest)
	return fault.At("source", server.Rows(ctx, s.Conns[Source].Conn, string(query), 2, func(cells []sql.RawBytes) {
		if !held[string(cells[1])] {
			report(string(cells[0]))
		}
	}))
}

// differingBuckets returns the source's buckets that the target does not have alike, and how many rows the target has in them.
func differingBuckets(source, target map[string]sum) (differing []string, targetRows int) {
	for bucket, ours := range source {
		if theirs := target[bucket]; ours != theirs {
			differing = append(differing, bucket)
			targetRows += theirs.rows
		}
	}
	slices.Sort(differing)
	return differing, targetRows
}

func (s *Scanner) targetDigests(ctx context.Context, t *Table, q keyrange.Query) (map[string]bool, error) {
	held, query := map[string]bool{}, t.query(Target, q).Select(t.sides[Target].digest)
	err := server.Rows(ctx, s.Conns[Target].Conn, string(query), 1, func(cells []sql.RawBytes) { held[string(cells[0])] = true })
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
	query := subset.table.query(Source, q).Select(server.Ident(subset.cursor) + ", " + source.digest + ", " + keyList(&keyed))
	var waiting []candidate
	var failure error
	err := server.Rows(ctx, s.Conns[Source].Conn, string(query), 2+len(subset.key), func(cells []sql.RawBytes) {
		if failure != nil {
			return
		}
		waiting = append(waiting, candidate{cursor: string(cells[0]), digest: string(cells[1]), key: idOf(cells[2:])})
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
