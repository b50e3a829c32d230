package checksum

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/big"
	"math/bits"
	"slices"
	"strconv"

	"github.com/replicatord/replicatord/internal/collation"
	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/change"
)

// Neither server can compute what the other holds of a masked column: the source must not get the key, and the target must not get
// a clear value. So the source sends those columns here, with a checksum of all others. They are masked as they would be for the
// target, and the row's checksum is completed here by the steps that the target takes in SQL.

// rowsPerAnswer is how many rows wait for the source's answers about their text, and bytesPerAnswer how large they are at most.
const rowsPerAnswer, bytesPerAnswer = 2000, 4 << 20

// masking completes the checksums of a source's rows.
type masking struct {
	projection *transform.Projection
	source     collation.Source
	// columns holds the indexes of the source's masked columns, and paddings what the target prints after their values.
	columns  []int
	paddings []string
	// list selects the checksum of the other columns, and then these.
	list string
}

// mask makes the checksums of a table cover its masked columns, which they leave out so far.
func (t *Table) mask(source collation.Source) {
	p := t.Projection
	m := &masking{projection: p, source: source, list: t.sides[Source].digits}
	onTarget := []string{t.sides[Target].digits}
	for at, i := range p.SourceColumns {
		masker := p.MaskerOf(i)
		if masker == nil {
			continue
		}
		value := "CAST(" + cell.Selected(p.Source.Columns[i]) + " AS BINARY)"
		if !masker.ReadsValue() {
			value = "IF(" + server.Ident(p.Source.Columns[i].Name) + " IS NULL,NULL,'')"
		}
		theirs := t.Copy.Columns[t.Copy.Column(p.Table.Columns[at].Name)]
		m.columns, m.paddings, m.list = append(m.columns, i), append(m.paddings, cell.Padding(masker.Column, theirs)), m.list+", "+value
		onTarget = append(onTarget, "IFNULL(SHA2(CAST("+cell.Selected(theirs)+" AS BINARY),256),'N')")
	}
	t.masking, t.sides[Target].digits = m, digitsOf(onTarget)
}

// maskingOn returns nil for a server that computes its own checksums.
func (t *Table) maskingOn(on Side) *masking {
	if on == Source {
		return t.masking
	}
	return nil
}

// each runs a query that selects the list and so many more columns. It calls visit with each row's checksum, and those columns.
func (m *masking) each(ctx context.Context, session Session, query []byte, more int, visit func(checksum uint64, more change.Row)) error {
	var projector transform.Projector
	var waiting change.Chunk
	var failure error
	complete := func() {
		if failure == nil {
			failure = m.complete(ctx, &projector, waiting.Rows, visit)
		}
		waiting.Reset()
	}
	err := session.Select(ctx, m.projection.Source, query, 1+len(m.columns)+more, func(row change.Row) {
		if waiting.Rows = append(waiting.Rows, waiting.Arena.Keep(append(waiting.Arena.Tail(), row...))); len(waiting.Rows) == rowsPerAnswer || waiting.Size() > bytesPerAnswer {
			complete()
		}
	})
	if err != nil {
		return err
	}
	complete()
	return failure
}

func (m *masking) complete(ctx context.Context, projector *transform.Projector, rows []change.Row, visit func(uint64, change.Row)) error {
	p := m.projection
	err := projector.PrepareCells(ctx, m.source, p, func(yield func(int, []byte) bool) {
		for _, row := range rows {
			_, row = row.Next()
			for _, column := range m.columns {
				var value []byte
				if value, row = row.Next(); !yield(column, value) {
					return
				}
			}
		}
	})
	if err != nil {
		return err
	}
	var text []byte
	for _, row := range rows {
		others, rest := row.Next()
		text = append(text[:0], others...)
		for n, column := range m.columns {
			var value []byte
			value, rest = rest.Next()
			if value = projector.Masked(p, column, value); value == nil {
				text = append(text, ",N"...)
			} else {
				sum := sha256.Sum256(append(slices.Clip(value), m.paddings[n]...))
				text = hex.AppendEncode(append(text, ','), sum[:])
			}
		}
		sum := sha256.Sum256(text)
		visit(binary.BigEndian.Uint64(sum[:]), rest)
	}
	return projector.CheckPrepared()
}

// maskedSum adds up checksums as SUM does.
type maskedSum struct {
	rows      int
	high, low uint64
}

func (s *maskedSum) add(checksum uint64) {
	low, carry := bits.Add64(s.low, checksum, 0)
	s.rows, s.high, s.low = s.rows+1, s.high+carry, low
}

func (s maskedSum) sum() sum {
	if s.rows == 0 {
		return sum{}
	}
	total := new(big.Int).Lsh(new(big.Int).SetUint64(s.high), 64)
	return sum{rows: s.rows, total: total.Add(total, new(big.Int).SetUint64(s.low)).String()}
}

// maskedSums sums up some of the source's rows in buckets.
func (t *Table) maskedSums(ctx context.Context, session Session, rows selection, modulus uint64) (map[uint64]sum, error) {
	adding := map[uint64]*maskedSum{}
	err := t.masking.each(ctx, session, t.query(Source, rows.Query).Select(t.masking.list), 0, func(checksum uint64, _ change.Row) {
		if number := checksum % modulus; rows.has(checksum) {
			if adding[number] == nil {
				adding[number] = &maskedSum{}
			}
			adding[number].add(checksum)
		}
	})
	sums := map[uint64]sum{}
	for number, s := range adding {
		sums[number] = s.sum()
	}
	return sums, err
}

// maskedMarks is marks for the source.
func (t *Table) maskedMarks(ctx context.Context, session Session, rows selection) (Marks, error) {
	m, q, marks := t.masking, t.query(Source, rows.Query), Marks{}
	if t.ByKey {
		return marks, m.each(ctx, session, q.Select(m.list+", "+keyList(q.Table)), len(q.Table.Key.Parts), func(checksum uint64, key change.Row) {
			marks[ID(key)] = string(binary.BigEndian.AppendUint64(nil, checksum))
		})
	}
	return marks, m.each(ctx, session, q.Select(m.list), 0, func(checksum uint64, _ change.Row) {
		if rows.has(checksum) {
			id := idOf(checksum)
			copies, _ := strconv.Atoi(marks[id])
			marks[id] = strconv.Itoa(copies + 1)
		}
	})
}

// idOf returns the ID of the rows with a checksum, in a table that is not ByKey.
func idOf(checksum uint64) ID { return ID(change.Row(nil).Append(fmt.Appendf(nil, "%016x", checksum))) }
