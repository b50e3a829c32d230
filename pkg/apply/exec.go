package apply

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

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
	if t.computes { // a generated column that rounds leaves a note for each row, as it did on the source
		w.script.Exec("SET sql_notes=0")
		defer w.script.Exec("SET sql_notes=1")
	}
	if invariant.Enabled {
		invariant.Assert(rowStatement.Match(statement), "a Writer sends rows only in statements that do not commit")
	}
	w.script.ExecBytes(statement)
	w.unchecked++
	w.statements++
	t.lastWrite.Store(w.statements)
	counts := "SELECT ROW_COUNT()"
	var listed server.Result
	if expected != nil { // unlike a SELECT, these two leave the warnings as they are
		w.script.Exec("GET DIAGNOSTICS @rows=ROW_COUNT")
		w.script.Try("SHOW WARNINGS", func(r server.Result, err error) error {
			listed = r
			return t.at(t.explain(err))
		})
		counts = "SELECT @rows, @@warning_count"
	}
	w.script.Try(counts, func(r server.Result, err error) error {
		if err == nil && expected != nil {
			err = t.checkWarnings(listed.Records(), int(r.Int(1)), expected())
		}
		w.unchecked--
		done(int(r.Int(0)))
		return t.at(t.explain(err))
	})
	return nil
}

// explain turns a duplicate key error into its cause, since the row was no duplicate on the source.
func (t *Target) explain(err error) error {
	switch {
	case server.Number(err) != server.ErrDuplicateKey:
		return err
	case t.collides:
		return errCollision(1)
	}
	return drift("the target already has a row with a unique value that the source has just written")
}

// then adds a check that follows the statements which are queued.
func (w *Writer) then(t *Target, check func() error) {
	w.script.Then(func() error { return t.at(check()) })
}

// flush runs what is queued. Whatever uses the session directly must come after it.
func (w *Writer) flush(ctx context.Context) error {
	defer w.abandon()
	err := w.script.Run(ctx)
	invariant.Assert(err != nil || w.unchecked == 0, "the counts of every statement are checked")
	return err
}

// abandon drops what is queued.
func (w *Writer) abandon() {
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

// errUnlisted is the cause when there were more warnings than the server keeps.
var errUnlisted = errors.New("not all warnings are listed")

// checkWarnings fails unless the warnings about written values are as many as expected. It ignores other warnings.
func (t *Target) checkWarnings(listed []server.Record, total, expected int) error {
	if total == expected {
		return nil
	}
	count, example := total, ""
	for _, warning := range listed {
		column := t.columnIn(warning["Message"])
		switch code := warning["Code"]; {
		case code == "1592" || code == "1287" || code == "3719": // about the statement's form
			count--
		case t.computes && column == "" && evaluationWarning(code):
			count--
		case column != "":
			example = fmt.Sprintf("; one is %s on column %s", code, column)
		case example == "":
			example = "; one is " + code
		}
	}
	if count == expected {
		return nil
	}
	failure := rejected(fmt.Sprintf("the server gave %d warnings where %d were expected%s", count, expected, example))
	if len(listed) < total {
		failure.Cause = errUnlisted
	}
	return failure
}

// evaluationWarning reports whether computing an expression can give this warning.
func evaluationWarning(code string) bool {
	switch code {
	case "1264", "1265", "1292", "1365", "1366", "1411", "1441", "3020", "3156":
		return true
	}
	return false
}

// columnIn returns the written column that a server's message names. The message itself may quote a value, so it must
// not be passed on.
func (t *Target) columnIn(message string) string {
	for _, c := range t.written {
		if strings.Contains(message, "olumn '"+c.Name+"'") || strings.Contains(message, ".`"+c.Name+"`") {
			return c.Name
		}
	}
	return ""
}

func rejected(what string) *fault.Error {
	return fault.New(fault.WriteRejected, what, "nothing was committed; compare the table's definition on both servers")
}
