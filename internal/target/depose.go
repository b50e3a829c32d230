package target

import (
	"context"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
)

// depose ends the work of the stored token's leader, and calls overwrite to replace that token
// and then run releaseDDL. It waits for as long as that leader's DDL or rollback takes.
func (s *Store) depose(ctx context.Context, overwrite func(holder string) error) error {
	for awaited := lanes; ; {
		holder, err := s.evict(ctx)
		for locked := true; err == nil && locked && len(awaited) > 0; {
			if locked, err = server.Value[bool](ctx, s.Conn.Conn, "SELECT GET_LOCK("+s.lock(awaited[0].lock)+", 1)"); locked {
				awaited = awaited[1:]
			}
		}
		if err != nil {
			return err
		}
		if len(awaited) > 0 {
			continue
		}
		if err = overwrite(holder); !server.Contended(err) {
			return err
		}
	}
}

// evict kills the stored token's connections, which may be in long statements.
// That only saves time: safety rests on the token. A schema change of the
// source's is let finish, since it would have to run again before any row.
func (s *Store) evict(ctx context.Context) (holder string, err error) {
	users := make([]string, slots)
	for n := range users {
		users[n] = "IS_USED_LOCK(" + slot("token", n) + ")"
	}
	users[ddlSlot] = "IF(intent IS NULL, " + users[ddlSlot] + ", NULL)"
	records, err := server.Records(ctx, s.Conn.Conn, "SELECT holder, CONCAT_WS(' ', "+strings.Join(users, ", ")+") ids FROM "+
		s.table(leasesTable)+" LEFT JOIN "+s.table(pipelinesTable)+" USING (pipeline)"+s.mine())
	if len(records) == 0 {
		return "", err
	}
	for id := range strings.FieldsSeq(records[0]["ids"]) {
		// It may be gone by now, or another account's.
		if err := s.Exec(ctx, "KILL "+id); fault.Is(err, fault.ConnectionFailed) {
			return "", err
		}
	}
	return records[0]["holder"], nil
}
