package target

import (
	"context"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
)

// depose ends the work of the stored token's leader, and calls overwrite to
// replace that token. It waits for as long as that leader's DDL or rollback takes.
func (s *Store) depose(ctx context.Context, overwrite func() error) error {
	for locked := false; ; {
		err := s.evict(ctx)
		if err == nil && !locked {
			locked, err = server.Value[bool](ctx, s.Conn.Conn, "SELECT GET_LOCK("+s.lock("ddl")+", 1)")
		}
		if err != nil {
			return err
		}
		if !locked {
			continue
		}
		if err = overwrite(); err == nil {
			return s.Exec(ctx, "DO RELEASE_LOCK("+s.lock("ddl")+")")
		}
		if !server.Contended(err) {
			return err
		}
	}
}

// evict kills the stored token's connections, which may be in long statements.
// That only saves time: safety rests on the token. A schema change of the
// source's is let finish, since it would have to run again before any row.
func (s *Store) evict(ctx context.Context) error {
	records, err := server.Records(ctx, s.Conn.Conn, "SELECT token, intent IS NOT NULL altering FROM "+
		s.table(leasesTable)+" LEFT JOIN "+s.table(pipelinesTable)+" USING (pipeline)"+s.mine())
	if len(records) == 0 {
		return err
	}
	var holders []string
	for n := range firstLoaderSlot + MaxLoaders {
		if n != definerSlot || records[0]["altering"] == "0" {
			holders = append(holders, "IS_USED_LOCK("+slot(records[0]["token"], n)+")")
		}
	}
	ids, err := server.Value[string](ctx, s.Conn.Conn, "SELECT CONCAT_WS(' ', "+strings.Join(holders, ", ")+")")
	for id := range strings.FieldsSeq(ids) {
		// It may be gone by now, or another account's.
		if err := s.Exec(ctx, "KILL "+id); fault.Is(err, fault.ConnectionFailed) {
			return err
		}
	}
	return err
}
