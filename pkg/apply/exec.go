package apply

import (
	"bytes"
	"context"
	"fmt"
	"regexp"

	"github.com/go-sql-driver/mysql"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/support/invariant"
)

var rowStatement = regexp.MustCompile(`^(INSERT|REPLACE|UPDATE|DELETE|LOAD DATA) `)

// queue adds a statement that holds rows to the next round trip. Once the statement has run, its warnings are checked
// against the number that expected returns, and done gets the number of affected rows. Expected is nil for a statement
// that stores no value for good, such as a DELETE.
func (w *Writer) queue(ctx context.Context, t *Target, statement []byte, expected func() int, done func(affected int)) error {
	if w.script.Size()+len(statement) > w.statementBytes() {
		if err := w.flush(ctx); err != nil {
			return err
		}
	}
	w.setChecks(w.wantsChecks)
	if t.computes() { // a generated column that rounds leaves a note for each row, as it did on the source
		w.script.Exec("SET sql_notes=0")
		defer w.script.Exec("SET sql_notes=1")
	}
	if invariant.Enabled {
		invariant.Assert(rowStatement.Match(statement), "a Writer sends rows only in statements that do not commit")
	}
	w.script.ExecBytes(statement)
	w.unchecked++
	w.statements++
	w.written[t.name] = w.statements
	held := w.unexplained
	check := func(outcome server.Outcome, listed server.Result, err error) error {
		if err == nil && expected != nil {
			err = t.checkWarnings(listed.Records(), outcome.Warnings, expected(), held)
		}
		w.unchecked--
		done(outcome.Affected)
		return t.at(t.explain(err))
	}
	// The OK packet's count of warnings has an upper limit, so it serves only where no row may cause one. LOAD DATA learns how many
	// are due only as it sends its rows.
	if w.outcome != nil && !t.evaluates() && !bytes.HasPrefix(statement, []byte("LOAD DATA")) && (expected == nil || expected() == 0) {
		w.script.Try("SHOW WARNINGS", func(listed server.Result, err error) error {
			outcome := *w.outcome
			outcome.Warnings = max(outcome.Warnings, len(listed.Rows)) // a proxy may not pass the count on
			return check(outcome, listed, err)
		})
		return nil
	}
	var listed server.Result
	counts := "SELECT ROW_COUNT()"
	if expected != nil { // unlike a SELECT, these two leave the warnings as they are
		w.script.Exec("GET DIAGNOSTICS @rows=ROW_COUNT")
		w.script.Try("SHOW WARNINGS", func(r server.Result, err error) error {
			listed = r
			return t.at(t.explain(err))
		})
		counts = "SELECT @rows, @@warning_count"
	}
	w.script.Try(counts, func(r server.Result, err error) error {
		return check(server.Outcome{Affected: int(r.Int(0)), Warnings: int(r.Int(1))}, listed, err)
	})
	return nil
}

// keyChecks is a value of foreign_key_checks.
type keyChecks uint8

const (
	checksOff keyChecks = iota
	checksOn
	// checksUnknown follows statements of which only some may have run.
	checksUnknown
)

// setChecks queues a change of foreign_key_checks, if that is one.
func (w *Writer) setChecks(to keyChecks) {
	if to != w.checks {
		w.script.Exec(fmt.Sprintf("SET foreign_key_checks=%d", to))
		w.checks = to
	}
}

// explain turns an error into its cause, where the source has taken the same row without it.
func (t *Target) explain(err error) error {
	switch number := server.Number(err); {
	case number == server.ErrDuplicateKey && t.collides:
		return t.errCollision(1)
	case number == server.ErrDuplicateKey:
		return drift("the target already has a row with a unique value that the source has just written")
	case number == 1300 || number == 3854: // a key that cannot even be searched for
		return errInvalidText("a row holds text that is invalid in its character set")
	case t.computes() && (number == 1690 || number == 3140 || number == 3141): // an overflow, or text that is no JSON
		return fault.New(fault.WriteRejected, fmt.Sprintf("the target cannot compute a generated column for one of the rows (error %d)", number),
			"a virtual column that was added later can fail for older rows; correct those on the source and run `replicatord refresh` on the table, or leave the column out with exclude_columns")
	}
	return err
}

// then adds a check that follows the statements which are queued.
func (w *Writer) then(t *Target, check func() error) {
	w.script.Then(func() error { return t.at(check()) })
}

// flush runs what is queued. Whatever uses the session directly must come after it.
func (w *Writer) flush(ctx context.Context) error {
	defer w.abandon()
	w.setChecks(checksOff)
	err := w.script.Run(ctx)
	if err != nil {
		w.checks = checksUnknown
	}
	invariant.Assert(err != nil || w.unchecked == 0, "the counts of every statement are checked")
	return err
}

// abandon drops what is queued.
func (w *Writer) abandon() {
	if w.script.Size() > 0 {
		w.checks = checksUnknown
	}
	w.script.Reset()
	w.unchecked = 0
	for _, name := range w.files {
		mysql.DeregisterReaderHandler(name)
	}
	w.files = w.files[:0]
}

// exec is queue and flush, and returns the affected rows.
func (w *Writer) exec(ctx context.Context, t *Target, statement string, expected func() int) (affected int, err error) {
	if err = w.queue(ctx, t, []byte(statement), expected, func(n int) { affected = n }); err == nil {
		err = w.flush(ctx)
	}
	return affected, err
}
