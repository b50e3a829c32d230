package serve

import (
	"strconv"
	"time"

	"github.com/replicatord/replicatord/internal/relay/store"
	"github.com/replicatord/replicatord/internal/server"
)

// globals returns the global variables: the source's as last seen, and in their place the relay's own where they describe the
// files. Each is a function, since some must read a file.
func (q *statement) globals() map[string]func() (string, error) {
	g, s := q.scope.newest(), q.session.server
	globals := map[string]func() (string, error){}
	set := func(name, value string) { globals[name] = func() (string, error) { return value, nil } }
	for name, value := range g.Facts.Variables {
		set(name, value)
	}
	set(server.RelayVariable, "ON")
	set("version_comment", "replicatord relay")
	set("read_only", "ON")
	set("max_allowed_packet", strconv.Itoa(maxCommand))
	set("binlog_expire_logs_seconds", strconv.Itoa(int(s.Store.Limits.Retention.Seconds())))
	set("max_binlog_total_size", strconv.FormatUint(s.Store.Limits.MaxSize, 10))
	globals["replicatord_relay_staleness"] = func() (string, error) { return strconv.FormatInt(s.stalenessOf(g).Microseconds(), 10), nil }
	executed := func() (string, error) { return g.PositionOf(g.GTIDs), nil }
	if g.MariaDB() {
		globals["gtid_binlog_pos"], globals["gtid_current_pos"] = executed, executed
		set("gtid_binlog_state", g.GTIDs)
		set("gtid_slave_pos", g.Unlogged)
		return globals
	}
	set("gtid_owned", "")
	globals["gtid_executed"] = executed
	globals["gtid_purged"] = func() (string, error) {
		oldest := q.scope.generations[0]
		head, err := s.Store.Head(oldest, oldest.At(0))
		return oldest.PositionOf(head.GTIDs), err
	}
	return globals
}

// stalenessOf is that of the relay for its current generation. One that has ended misses all since then.
func (s *Server) stalenessOf(g *store.Generation) time.Duration {
	if g.Open == nil {
		return max(time.Since(g.Last().Received), time.Second)
	}
	return s.Staleness()
}
