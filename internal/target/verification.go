package target

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Verification is one comparison of source and target, which the leader makes.
type Verification struct {
	ID int64 `json:"-"`
	// Tables is nil for all.
	Tables []schema.Name `json:"tables,omitempty"`
	Repair bool          `json:"repair,omitempty"`
	// Mirrors leaves out the tables that cannot be compared by their nature.
	Mirrors bool `json:"mirrors,omitempty"`
	// Background is set when no one waits for it.
	Background bool `json:"background,omitempty"`

	Tally Tally `json:"-"`
	// Finished is by the target's clock, Age ago; zero until then.
	Finished time.Time     `json:"-"`
	Age      time.Duration `json:"-"`
}

// Tally sums up a verification. Its JSON names are a compatibility promise, as are Result's.
type Tally struct {
	Rows          int64 `json:"rows"`
	EstimatedRows int64 `json:"rows_estimated"`
	Differences   int64 `json:"differences"`
	Repaired      int64 `json:"repaired"`
	// Uncompared counts the tables that were not compared whole.
	Uncompared int64 `json:"uncompared"`
}

// Result is a verification's for one table.
type Result struct {
	Table       string `json:"source"`
	Target      string `json:"target"`
	Rows        int64  `json:"rows"`
	Differences int64  `json:"differences"`
	Repaired    int64  `json:"repaired"`
	// Uncompared says why some rows have no verdict.
	Uncompared string `json:"uncompared,omitempty"`
	// Examples are the first of the differences.
	Examples []Difference `json:"examples,omitempty"`
}

// Kind is how a row or a table of the target differs from the source's.
type Kind string

// The kinds of difference.
const (
	Missing Kind = "missing"
	Extra   Kind = "extra"
	Changed Kind = "changed"
	// OtherDefinition and OtherTables are about a whole table: its definition differs, or only one server has it.
	OtherDefinition Kind = "definition"
	OtherTables     Kind = "table"
	// OtherObject is a view, a routine, a trigger, an event or an account that the target cannot take.
	OtherObject Kind = "object"
)

// Difference is one row, or a whole table. It holds row content.
type Difference struct {
	Kind  Kind   `json:"kind"`
	Where string `json:"where"`
}

// RequestVerification stores a request for a verification, and gives it its ID. Unless that is one
// for the background, it lapses when this Store closes.
func (s *Store) RequestVerification(ctx context.Context, v *Verification) error {
	asker := "NULL"
	if !v.Background {
		asker = server.String("replicatord " + rand.Text())
		if err := s.Exec(ctx, "SET wait_timeout=31536000", "DO GET_LOCK("+asker+", 0)"); err != nil {
			return at(err)
		}
	}
	result, err := s.ExecContext(ctx, fmt.Sprintf("INSERT INTO %s (pipeline, whole, asker, request) VALUES (%s, %t, %s, %s)",
		s.table(verificationsTable), server.String(s.Pipeline), v.Tables == nil, asker, encode(v)))
	if err == nil {
		v.ID, err = result.LastInsertId()
	}
	return at(server.Explain(err))
}

const wanted = "IF(asker IS NULL, TRUE, NOT IS_FREE_LOCK(asker))"

func (s *Store) askVerifications(script *server.Script, work *Work) {
	query := "SELECT id, request, tally, FLOOR(UNIX_TIMESTAMP(finished_at)) finished, TIMESTAMPDIFF(MICROSECOND, finished_at, NOW(6)) age FROM " +
		s.table(verificationsTable) + s.mine() + " AND IF(finished_at IS NULL, " + wanted + ", whole) ORDER BY finished_at, id"
	script.Ask(query, func(result server.Result) error {
		for _, r := range result.Records() {
			v, finished := &Verification{}, int64(0)
			if err := cmp.Or(decode(r["request"], v), decode(r["id"], &v.ID), decode(r["tally"], &v.Tally), decode(r["finished"], &finished), decode(r["age"], &v.Age)); err != nil {
				return err
			}
			if finished == 0 {
				work.Verifying = append(work.Verifying, v)
			} else {
				work.Verified, v.Finished, v.Age = v, time.Unix(finished, 0), v.Age*time.Microsecond
			}
		}
		return nil
	})
}

// Results returns those of a finished verification; nil if there is no such one.
func (s *Store) Results(ctx context.Context, id int64) (results []Result, err error) {
	text, err := server.Value[string](ctx, s.Conn.Conn, fmt.Sprintf("SELECT results FROM %s WHERE id=%d", s.table(verificationsTable), id))
	return results, cmp.Or(at(err), decode(text, &results))
}

// StoreTally stores how far a verification is, in the open transaction.
func (l *Leader) StoreTally(ctx context.Context, v *Verification) error {
	return l.change(ctx, fmt.Sprintf("UPDATE %s SET tally=%s WHERE id=%d", l.session.table(verificationsTable), encode(&v.Tally), v.ID))
}

// FinishVerification finishes a verification, in the open transaction. It removes those
// that this one outdates, unless their verbs have yet to read them.
func (l *Leader) FinishVerification(ctx context.Context, v *Verification, results []Result) error {
	s := l.session
	return l.change(ctx,
		fmt.Sprintf("DELETE FROM %s%s AND id<>%d AND (asker IS NULL AND finished_at IS NOT NULL OR NOT %s) AND (%t OR NOT whole OR finished_at IS NULL)",
			s.table(verificationsTable), s.mine(), v.ID, wanted, v.Tables == nil),
		fmt.Sprintf("UPDATE %s SET tally=%s, results=%s, finished_at=NOW(6) WHERE id=%d", s.table(verificationsTable), encode(&v.Tally), encode(&results), v.ID))
}
