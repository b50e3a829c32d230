package serve

import (
	"maps"
	"strconv"
	"time"

	"github.com/replicatord/replicatord/internal/relay/store"
	"github.com/replicatord/replicatord/internal/server"
)

// purgedVariable is the one variable for which a file must be read, and so that is done only when it is asked for.
const purgedVariable = "gtid_purged"

// globals returns the global variables that are wanted: the source's as last seen, and the relay's own that describe its files.
func (q *statement) globals(wanted func(name string) bool) (map[string]string, error) {
	g, s := q.scope.newest(), q.session.server
	globals := map[string]string{
		server.RelayVariable:          "ON",
		"replicatord_relay_staleness": strconv.FormatInt(s.stalenessOf(g).Microseconds(), 10),
		"version_comment":             "replicatord relay",
		"read_only":                   "ON",
		"max_allowed_packet":          strconv.Itoa(maxCommand),
		"binlog_expire_logs_seconds":  strconv.Itoa(int(s.Store.Limits.Retention.Seconds())),
		"max_binlog_total_size":       strconv.FormatUint(s.Store.Limits.MaxSize, 10),
	}
	maps.Copy(globals, g.Facts.Variables)
	if executed := g.PositionOf(g.GTIDs); g.MariaDB() {
		maps.Copy(globals, map[string]string{"gtid_binlog_pos": executed, "gtid_current_pos": executed, "gtid_binlog_state": g.GTIDs, "gtid_slave_pos": g.Applied})
	} else {
		maps.Copy(globals, map[string]string{"gtid_executed": executed, "gtid_owned": ""})
	}
	if oldest := q.scope.generations[0]; !g.MariaDB() && wanted(purgedVariable) {
		head, err := s.Store.FileHeader(oldest, oldest.At(0))
		if err != nil {
			return nil, err
		}
		globals[purgedVariable] = oldest.PositionOf(head.GTIDs)
	}
	maps.DeleteFunc(globals, func(name, _ string) bool { return !wanted(name) })
	return globals, nil
}

// stalenessOf is that of the relay for its current generation. One that has ended misses all since then.
func (s *Server) stalenessOf(g *store.Generation) time.Duration {
	if g.Open == nil {
		return max(time.Since(g.Last().Received), time.Second)
	}
	return s.Staleness()
}
