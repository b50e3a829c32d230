package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// A warning is how the server says that it has changed a value. But an expression that it evaluates for a row may warn too, as it
// did on the source, and the two cannot always be told apart: MariaDB names the column that the expression read. So in a table
// with expressions, the rows that may have warned are read back and compared.

// errUnlisted is the cause when there were more warnings than the server keeps, and those that it lists are harmless.
var errUnlisted = errors.New("not all warnings are listed")

// putCheckingWarnings is put for a table of any kind.
func (w *Writer) putCheckingWarnings(ctx context.Context, t *Target, v writeMode, rows []change.Row, evicted *int) error {
	put := func() error { return w.put(ctx, t, v, rows, evicted) }
	if !t.computes() && (!t.evaluates() || len(rows) < loadRows) { // A few rows are not worth a round trip of their own.
		return put()
	}
	// Without a key, reading rows back takes a scan. It is cheaper to write them again in parts whose warnings are all listed.
	splits, before := !t.findsRows() && len(rows) > 1, *evicted
	if splits {
		w.script.Exec("SAVEPOINT upsert")
	}
	unexplained, err := w.holdingWarnings(ctx, put)
	if err != nil {
		return err
	}
	if !splits || !errors.Is(unexplained, errUnlisted) {
		return w.confirm(ctx, t, rows, unexplained)
	}
	w.script.Exec("ROLLBACK TO upsert")
	*evicted = before
	for part := range slices.Chunk(rows, (len(rows)+15)/16) {
		if err := w.putCheckingWarnings(ctx, t, v, part, evicted); err != nil {
			return err
		}
	}
	return nil
}

// findsRows reports whether a row that was written can be found by its key.
func (t *Target) findsRows() bool { return t.source.Keyed() && !t.Append }

// holdingWarnings runs the statements that write queues. It returns apart the failure that their warnings would have been.
func (w *Writer) holdingWarnings(ctx context.Context, write func() error) (unexplained, err error) {
	w.unexplained = &unexplained
	err = write()
	w.unexplained = nil
	if err == nil {
		err = w.flush(ctx)
	}
	return unexplained, err
}

// confirm returns the failure for some warnings, unless the table holds these rows exactly. In a table without a key an older
// row may be found in place of a new one, but that shows just as well that the columns can hold its values.
func (w *Writer) confirm(ctx context.Context, t *Target, rows []change.Row, unexplained error) error {
	if unexplained == nil || !t.evaluates() || t.Append {
		return unexplained
	}
	held, err := w.holds(ctx, &Target{source: t.source, name: t.name, written: t.written}, rows)
	if held || err != nil && !fault.Is(err, fault.ServerError) { // A value that was not stored may not be fit to search by either.
		return err
	}
	return unexplained
}

// checkWarnings fails unless the warnings that may be about written values are as many as expected. Held is where to put that
// failure in place of returning it, or nil.
func (t *Target) checkWarnings(listed []server.Record, total, expected int, held *error) error {
	if total == expected {
		return nil
	}
	// Where rows are easy to read back, no warning is judged by its text.
	byText := t.evaluates() && (held == nil || !t.findsRows())
	suspect := slices.DeleteFunc(slices.Clone(listed), func(warning server.Record) bool {
		return aboutForm(warning) || byText && t.aboutExpression(warning)
	})
	count := total - len(listed) + len(suspect)
	if count == expected {
		return nil
	}
	failure := t.warned(suspect, count, expected)
	if len(listed) < total && len(suspect) <= expected {
		failure.Cause = errUnlisted
	}
	if held == nil {
		return failure
	}
	if *held == nil || errors.Is(*held, errUnlisted) {
		*held = failure
	}
	return nil
}

// aboutForm reports whether a warning is about the statement, and not about a row.
func aboutForm(warning server.Record) bool {
	return slices.Contains([]string{"1592", "1287", "3719"}, warning["Code"])
}

// aboutExpression reports whether a warning's text shows that an expression has caused it.
func (t *Target) aboutExpression(warning server.Record) bool {
	c := t.columnIn(warning["Message"])
	switch warning["Code"] {
	case "3751", "3752": // a functional index
		return true
	case "1292": // only an expression reads these kinds as a time or a number
		if c != nil {
			return c.Kind == schema.Integer || c.Kind == schema.Text
		}
	case "1048", "1264", "1265", "1365", "1366", "1411", "1441", "3020", "3156":
	default:
		return false
	}
	return c == nil && warning["Message"] != "" // A server without its file of messages names no column.
}

// columnIn returns the written column that a server's message names, or nil. The message itself may quote a value, so it must
// not be passed on.
func (t *Target) columnIn(message string) *column {
	message = strings.ToLower(message)
	for i := range t.written {
		if name := strings.ToLower(t.written[i].Name); strings.Contains(message, "olumn '"+name+"'") || strings.Contains(message, ".`"+name+"`") {
			return &t.written[i]
		}
	}
	return nil
}

// warned returns the failure for warnings that may be about written values.
func (t *Target) warned(suspect []server.Record, count, expected int) *fault.Error {
	example := ""
	for _, warning := range suspect {
		switch code, c := warning["Code"], t.columnIn(warning["Message"]); {
		case code == "1366" && c != nil && c.Kind == schema.Text:
			return errInvalidText("column " + c.Name + " holds text that is invalid in the character set " + c.Charset)
		case code == "1300" && !t.evaluates():
			return errInvalidText("a row holds text that is invalid in its character set")
		case c != nil:
			example = fmt.Sprintf("; one is %s on column %s", code, c.Name)
		case example == "":
			example = "; one is " + code
		}
	}
	return rejected(fmt.Sprintf("the server gave %d warnings where %d were expected%s", count, expected, example))
}

func errInvalidText(what string) *fault.Error {
	return fault.New(fault.WriteRejected, what+", such as a surrogate or a byte above 127 in ascii, and the target cannot store it",
		"nothing was committed; correct the values on the source and run `replicatord refresh` on the table, or leave the column out with exclude_columns")
}

func rejected(what string) *fault.Error {
	return fault.New(fault.WriteRejected, what, "nothing was committed; compare the table's definition on both servers")
}
