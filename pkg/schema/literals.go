package schema

import (
	"context"
	"database/sql"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
)

// correctLiterals writes in hex those strings in expressions that the server has printed with a "?" for some byte. MySQL prints
// a string such as _latin1'é' in its own character set, and then converts the whole text as if it were utf8mb3.
func correctLiterals(ctx context.Context, conn *sql.Conn, name Name, create *ddl.Create) error {
	isGarbled := func(literal ddl.Token) bool { return garbled(literal.Text) }
	if !slices.ContainsFunc(create.Items, func(item ddl.Item) bool { return slices.ContainsFunc(introducedLiterals(item), isGarbled) }) {
		return nil
	}
	shown, err := showCreateUnconverted(ctx, conn, name)
	if err != nil {
		return err
	}
	unconverted, _ := ddl.ParseCreate(shown)
	if !slices.EqualFunc(create.Items, unconverted.Items, func(a, b ddl.Item) bool { return len(introducedLiterals(a)) == len(introducedLiterals(b)) }) {
		return errChangedWhileRead()
	}
	for i, item := range create.Items {
		var edits []ddl.Edit
		exact := introducedLiterals(unconverted.Items[i])
		for n, literal := range introducedLiterals(item) {
			if literal.Text != exact[n].Text {
				edits = append(edits, ddl.Edit{Start: literal.Start, End: literal.End, Text: " x'" + hex.EncodeToString([]byte(exact[n].Text)) + "'"})
			}
		}
		create.Items[i].SQL = ddl.Rewrite(item.SQL, edits)
	}
	return nil
}

// introducedLiterals returns the strings of an item that follow the name of a character set.
func introducedLiterals(item ddl.Item) (literals []ddl.Token) {
	tokens := item.Tokens()
	for i := 1; i < len(tokens); i++ {
		if before := tokens[i-1]; tokens[i].Kind == ddl.String && before.Kind == ddl.Word && strings.HasPrefix(before.Text, "_") {
			literals = append(literals, tokens[i])
		}
	}
	return literals
}

func showCreateUnconverted(ctx context.Context, conn *sql.Conn, name Name) (string, error) {
	if _, err := conn.ExecContext(ctx, "SET @replicatord_results=@@character_set_results, character_set_results=binary"); err != nil {
		return "", server.Explain(err)
	}
	shown, err := showCreate(ctx, conn, name)
	// The connection is the caller's, and may outlive ctx.
	if _, restoring := conn.ExecContext(context.WithoutCancel(ctx), "SET character_set_results=@replicatord_results"); restoring != nil {
		return "", server.Explain(restoring)
	}
	return shown, err
}

func errChangedWhileRead() error {
	return fault.New(fault.ServerBusy, "its definition changed while it was read", "replicatord retries by itself")
}
