package apply

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
)

// exec runs a statement that holds rows, checks its warnings against the number
// that they must cause, and returns the affected rows. Expected is nil for a
// statement that stores no value for good.
func (w *Writer) exec(ctx context.Context, t *Target, statement string, expected func() int) (int, error) {
	if t.computes { // a generated column that rounds leaves a note for each row, as it did on the source
		if _, err := w.conn.ExecContext(ctx, "SET sql_notes=0"); err != nil {
			return 0, server.Explain(err)
		}
	}
	result, err := w.conn.ExecContext(ctx, statement)
	if err != nil {
		return 0, server.ExplainData(err)
	}
	affected, err := result.RowsAffected()
	if err != nil {
		return 0, server.Explain(err)
	}
	if expected != nil {
		err = w.checkWarnings(ctx, t, expected())
	}
	if err == nil && t.computes {
		_, err = w.conn.ExecContext(ctx, "SET sql_notes=1")
	}
	return int(affected), server.Explain(err)
}

// errUnlisted is the cause when there were more warnings than the server keeps.
var errUnlisted = errors.New("not all warnings are listed")

// checkWarnings lets pass what is not about a written value.
func (w *Writer) checkWarnings(ctx context.Context, t *Target, expected int) error {
	total, err := server.Value[int64](ctx, w.conn, "SHOW COUNT(*) WARNINGS")
	if err != nil || int(total) == expected {
		return err
	}
	listed, err := server.Records(ctx, w.conn, "SHOW WARNINGS")
	if err != nil {
		return err
	}
	count, example := int(total), ""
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
	failure := rejected(fmt.Sprintf("the server gave %d warnings where %d were due%s", count, expected, example))
	if len(listed) < int(total) {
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

// columnIn finds the written column that a message names. The message itself
// may quote a value, and goes no further.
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
