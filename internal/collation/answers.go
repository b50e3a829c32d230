package collation

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/pkg/change"
)

const (
	// One query holds up to so many values, or about so many bytes of them.
	valuesPerQuery, bytesPerQuery = 2000, 1 << 20
	// rememberedBytes bounds the answers that outlast their batch.
	rememberedBytes = 4 << 20
	// answerOverhead is about what a map spends on an entry.
	answerOverhead = 64
)

// Question is an SQL expression about one value, or two. It refers to them as First and Second, which are binary strings.
type Question string

// The names that a Question has for its values.
const (
	First  = "v0"
	Second = "v1"
)

// Source answers questions. Any goroutine may use it.
type Source interface {
	// Evaluate runs a query of two columns that reads no table, and calls visit for each row. NULL is nil.
	Evaluate(ctx context.Context, query string, visit func(first, second []byte)) error
}

// ErrInvalidText says that the source cannot read one of its own values as text.
var ErrInvalidText = errors.New("a value is not valid in its character set")

// Answers holds what the source has said about values, and what it has yet to be asked. The zero value is empty. It is for one
// goroutine.
type Answers struct {
	// known and open are keyed by the values, as the cells of a row.
	known map[Question]map[string][]byte
	open  map[Question]map[string]bool
	bytes int
	key   change.Row
}

// Lookup returns the answer about some values. If there is none yet, it notes the question and returns nil.
func (a *Answers) Lookup(q Question, values ...[]byte) []byte {
	a.key = a.key[:0]
	for _, value := range values {
		a.key = a.key.Append(value)
	}
	if answer, found := a.known[q][string(a.key)]; found {
		return answer
	}
	if a.open == nil {
		a.open = map[Question]map[string]bool{}
	}
	if a.open[q] == nil {
		a.open[q] = map[string]bool{}
	}
	a.open[q][string(a.key)] = true
	return nil
}

// Complete reports whether every Lookup so far has found its answer, or has got it since.
func (a *Answers) Complete() bool { return len(a.open) == 0 }

// Settle calls look, which looks up all that a batch needs, and asks the source until nothing is missing. An answer can raise a
// further question, so look may be called several times. The answers last until the next Settle.
func (a *Answers) Settle(ctx context.Context, source Source, look func()) error {
	if a.known == nil || a.bytes > rememberedBytes {
		a.known, a.bytes = map[Question]map[string][]byte{}, 0
	}
	for a.open = nil; ; a.open = nil {
		if look(); a.Complete() {
			return nil
		}
		for _, q := range slices.Sorted(maps.Keys(a.open)) {
			for keys := slices.Sorted(maps.Keys(a.open[q])); len(keys) > 0; {
				asked, err := a.ask(ctx, source, q, keys)
				if err != nil {
					return err
				}
				keys = keys[asked:]
			}
		}
	}
}

// ask puts a question about the first of some keys, and returns how many those were.
func (a *Answers) ask(ctx context.Context, source Source, q Question, keys []string) (asked int, err error) {
	var values []byte
	for ; asked < min(len(keys), valuesPerQuery) && (asked == 0 || len(values)+len(keys[asked]) < bytesPerQuery); asked++ {
		values = append(strconv.AppendInt(append(values, " UNION ALL SELECT "...), int64(asked), 10), " n"...)
		for i, value := range change.Row(keys[asked]).Cells(nil) {
			values = append(cell.AppendBinary(append(values, ','), value), " "+[]string{First, Second}[i]...)
		}
	}
	if a.known[q] == nil {
		a.known[q] = map[string][]byte{}
	}
	answered := 0
	err = source.Evaluate(ctx, "SELECT n, "+string(q)+" FROM ("+strings.TrimPrefix(string(values), " UNION ALL ")+") q", func(number, answer []byte) {
		if n, err := strconv.Atoi(string(number)); err == nil && n >= 0 && n < asked && answer != nil {
			a.known[q][keys[n]] = append([]byte{}, answer...)
			a.bytes += len(keys[n]) + len(answer) + answerOverhead
			answered++
		}
	})
	if err == nil && answered != asked { // No value is NULL, so only a failed conversion gives that.
		err = ErrInvalidText
	}
	return asked, err
}
