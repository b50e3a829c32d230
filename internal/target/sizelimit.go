package target

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
)

const groupSizeLimit = "group_replication_transaction_size_limit"

// explainCommit is given the result of a script that ends with COMMIT.
//
// Group Replication has one error for a transaction that is too large, which no retry fixes, and for a member that cannot
// commit just now. They are told apart by whether the group takes a small transaction right afterwards.
func (s *Store) explainCommit(ctx context.Context, err error) error {
	if server.Number(err) != server.ErrReplicationHook {
		return at(err)
	}
	variables, _ := server.Variables(ctx, s.Conn.Conn, groupSizeLimit) // Without an answer, the error counts as transient.
	limit := variables[groupSizeLimit]
	if limit == "" || limit == "0" || !s.takesSmallTransaction(ctx) {
		return at(err)
	}
	return at(&fault.Error{
		Code: fault.ServerLimit, Cause: err,
		Message: fmt.Sprintf("a transaction exceeds the %s of %s bytes", groupSizeLimit, limit),
		Remedy:  "raise " + groupSizeLimit + " on each member of the group, or set it to 0",
	})
}

// takesSmallTransaction commits a transaction that is logged, and yet leaves every row as it was. So it needs no lease.
func (s *Store) takesSmallTransaction(ctx context.Context) bool {
	xid := "probe " + rand.Text()
	return s.Exec(ctx, "ROLLBACK", "BEGIN",
		fmt.Sprintf("INSERT INTO %s VALUES (%s, %s, 0, 0, '')", s.table(preparedTable), server.String(s.Pipeline), server.String(xid)),
		"DELETE FROM "+s.ofXA(xid), "COMMIT") == nil
}
