package checksum

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/encoding/keyrange"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/pkg/change"
)

// listing holds the checksum and the key of each row in a range, in the order of the keys.
type listing struct {
	cells []byte
	ends  []int
}

func (l *listing) add(row change.Row) {
	l.cells = append(l.cells, row...)
	l.ends = append(l.ends, len(l.cells))
}

func (l *listing) row(i int) change.Row {
	if i == 0 {
		return l.cells[:l.ends[0]]
	}
	return l.cells[l.ends[i-1]:l.ends[i]]
}

func (l *listing) checksum(i int) uint64 {
	var number [checksumBytes]byte
	mark, _ := l.row(i).Next()
	copy(number[:], mark)
	return binary.BigEndian.Uint64(number[:])
}

// listRange compares a range row by row. If either server has more than maxRows rows in it, the range ends early.
func (s *Scanner) listRange(ctx context.Context, t *Table, q keyrange.Query, maxRows int) (comparedRange, error) {
	list := func(on Side) (l listing, err error) {
		side := t.sides[on]
		query := func(checksum string) []byte {
			return fmt.Appendf(t.query(on, q).Ordered(checksum+", "+keyList(side.table)), " LIMIT %d", maxRows+1)
		}
		if m := t.maskingOn(on); m != nil {
			err = m.each(ctx, s.Sessions[on], query(m.list), len(side.table.Key.Parts), func(checksum uint64, key change.Row) {
				l.add(append(change.Row(nil).Append(binary.BigEndian.AppendUint64(nil, checksum)), key...))
			})
		} else {
			err = s.Sessions[on].Select(ctx, side.table, query(side.bytes()), 1+len(side.table.Key.Parts), l.add)
		}
		return l, err
	}
	lists, err := both(list)
	for err == nil {
		full := slices.IndexFunc(lists[:], func(l listing) bool { return len(l.ends) > maxRows })
		if full < 0 {
			break
		}
		other := 1 - full
		lists[full].ends = lists[full].ends[:maxRows]
		_, last := lists[full].row(maxRows - 1).Next()
		q.UpTo = slices.Clone(last)
		lists[other], err = list(Side(other))
		err = fault.At(Side(other).String(), err)
	}
	if err != nil {
		return comparedRange{}, err
	}
	ids, onSource := differences(&lists[Source], &lists[Target])
	return comparedRange{Range: Range{Rows: len(lists[Source].ends), End: q.UpTo}, ids: ids, onSource: onSource}, nil
}

// differences returns the IDs of the rows that are not alike in two listings, and the marks of those that the source has.
// Only a server knows the order of keys, so rows are paired by their checksums.
func differences(source, target *listing) (ids []ID, onSource Marks) {
	places, paired := make(map[uint64]int32, len(target.ends)), make([]bool, len(target.ends))
	for i := range target.ends {
		places[target.checksum(i)] = int32(i)
	}
	onSource = Marks{}
	for i := range source.ends {
		if at, found := places[source.checksum(i)]; found && bytes.Equal(source.row(i), target.row(int(at))) {
			paired[at] = true
			continue
		}
		mark, key := source.row(i).Next()
		id := ID(key)
		ids, onSource[id] = append(ids, id), string(mark)
	}
	for i := range target.ends {
		if paired[i] {
			continue
		}
		_, key := target.row(i).Next()
		if _, named := onSource[ID(key)]; !named {
			ids = append(ids, ID(key))
		}
	}
	return ids, onSource
}
