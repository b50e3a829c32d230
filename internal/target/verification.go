package target

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Verification is one comparison of source and target, which the leader makes.
type Verification struct {
	ID int64 `json:"-"`
	// Tables is nil for all.
	Tables []schema.Name `json:"tables,omitempty"`
	Repair bool          `json:"repair,omitempty"`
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
	EstimatedRows int64 `json:"estimated_rows"`
	Differences   int64 `json:"differences"`
	Repaired      int64 `json:"repaired"`
	// Uncompared counts the tables that were not compared whole.
	Uncompared int64 `json:"uncompared"`
}

// Result is a verification's for one table.
type Result struct {
	Table       string `json:"table"`
	Rows        int64  `json:"rows"`
	Differences int64  `json:"differences"`
	Repaired    int64  `json:"repaired"`
	// Uncompared says why some rows have no verdict.
	Uncompared string `json:"uncompared,omitempty"`
	// Examples are the first of the differences.
	Examples []Difference `json:"examples,omitempty"`
}

// Difference is one row. It holds row content.
type Difference struct {
	// Kind is missing, extra or changed, as seen from the source.
	Kind  string `json:"kind"`
	Where string `json:"where"`
}

// Ask stores a request for a verification, and gives it its ID.
func (s *Store) Ask(ctx context.Context, v *Verification) error {
	result, err := s.ExecContext(ctx, fmt.Sprintf("INSERT INTO %s (pipeline, whole, request) VALUES (%s, %t, %s)",
		s.table(verificationsTable), server.String(s.Pipeline), v.Tables == nil, encode(v)))
	if err == nil {
		v.ID, err = result.LastInsertId()
	}
	return at(server.Explain(err))
}

// Withdraw removes a request that has not finished.
func (s *Store) Withdraw(ctx context.Context, id int64) error {
	return at(s.Exec(ctx, fmt.Sprintf("DELETE FROM %s WHERE id=%d AND finished_at IS NULL", s.table(verificationsTable), id)))
}

// Verifications returns those that wait, oldest first, and the last that covered all tables or nil.
func (s *Store) Verifications(ctx context.Context) (waiting []*Verification, last *Verification, err error) {
	records, err := server.Records(ctx, s.Conn.Conn, "SELECT id, request, tally, FLOOR(UNIX_TIMESTAMP(finished_at)) finished, "+
		"TIMESTAMPDIFF(MICROSECOND, finished_at, NOW(6)) age FROM "+s.table(verificationsTable)+s.mine()+" AND (whole OR finished_at IS NULL) ORDER BY finished_at, id")
	for _, r := range records {
		v, finished := &Verification{}, int64(0)
		if err := cmp.Or(decode(r["request"], v), decode(r["id"], &v.ID), decode(r["tally"], &v.Tally), decode(r["finished"], &finished), decode(r["age"], &v.Age)); err != nil {
			return nil, nil, err
		}
		if finished == 0 {
			waiting = append(waiting, v)
		} else {
			last, v.Finished, v.Age = v, time.Unix(finished, 0), v.Age*time.Microsecond
		}
	}
	return waiting, last, at(err)
}

// Results returns those of a finished verification; nil if there is no such one.
func (s *Store) Results(ctx context.Context, id int64) (results []Result, err error) {
	text, err := server.Value[string](ctx, s.Conn.Conn, fmt.Sprintf("SELECT results FROM %s WHERE id=%d", s.table(verificationsTable), id))
	return results, cmp.Or(at(err), decode(text, &results))
}

// Count stores how far a verification is, in the open transaction.
func (l *Leader) Count(ctx context.Context, v *Verification) error {
	return l.change(ctx, fmt.Sprintf("UPDATE %s SET tally=%s WHERE id=%d", l.session.table(verificationsTable), encode(&v.Tally), v.ID))
}

// Conclude finishes a verification, in the open transaction. It removes those
// that this one outdates, once their verbs have had time to read them.
func (l *Leader) Conclude(ctx context.Context, v *Verification, results []Result) error {
	s := l.session
	return l.change(ctx,
		fmt.Sprintf("DELETE FROM %s%s AND finished_at<NOW()-INTERVAL 1 MINUTE AND (%t OR NOT whole)", s.table(verificationsTable), s.mine(), v.Tables == nil),
		fmt.Sprintf("UPDATE %s SET tally=%s, results=%s, finished_at=NOW(6) WHERE id=%d", s.table(verificationsTable), encode(&v.Tally), encode(&results), v.ID))
}

// Mend replaces the rows that meet a condition, in the open transaction.
func (l *Leader) Mend(ctx context.Context, table schema.Name, where string, to *apply.Target, rows *change.Chunk) error {
	return l.Use(func(s *Store) error {
		if err := l.begin(ctx); err != nil {
			return err
		}
		if _, err := s.ExecContext(ctx, "DELETE FROM "+table.SQL()+" WHERE "+where); err != nil {
			return at(server.ExplainData(err))
		}
		return l.writer.Load(ctx, to, rows)
	})
}
