package server

import (
	"context"
	"fmt"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
)

// GrantMissing returns the error for missing privileges, with the GRANT that fixes it. Side is "source" or
// "target". The database "" stands for all databases.
//
// Of an account's grants that match a database, only the closest counts. So the fix
// names the database exactly, and must list all that the account needs there.
func GrantMissing(ctx context.Context, conn *Conn, side, message, privileges, database string) error {
	account, err := Value[string](ctx, conn.Conn, "SELECT CURRENT_USER()")
	if err != nil {
		return fault.At(side, err)
	}
	v, err := Variables(ctx, conn.Conn, "partial_revokes")
	if err != nil {
		return fault.At(side, err)
	}
	if v["partial_revokes"] != "ON" {
		database = strings.NewReplacer(`\`, `\\`, "_", `\_`, "%", `\%`).Replace(database)
	}
	on, at := Ident(database), strings.LastIndex(account, "@")
	if database == "" {
		on = "*"
	}
	grant := fmt.Sprintf("GRANT %s ON %s.* TO %s@%s", privileges, on, Ident(account[:at]), Ident(account[at+1:]))
	return fault.New(fault.GrantMissing, message, "grant it, directly or through a default role").With(fault.Fix{Server: side, SQL: grant})
}
