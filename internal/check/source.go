// Package check finds what would stop a pipeline, before anything is written.
// It changes neither server.
package check

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
)

// Binlog fails unless the source logs every change as whole rows.
func Binlog(ctx context.Context, s *source.Source) error {
	if _, err := s.BinlogStatus(ctx); err != nil {
		return err
	}
	v, err := server.Variables(ctx, s.Conn.Conn, "binlog_format", "binlog_row_image", "log_slave_updates", "log_replica_updates")
	switch {
	case err != nil:
		return fault.At("source", err)
	case v["binlog_format"] != "ROW":
		return fault.New(fault.BinlogFormat, "the source's binlog_format is "+v["binlog_format"],
			"run SET GLOBAL binlog_format=ROW there, save it in the server's configuration, and reconnect its writers")
	case v["binlog_row_image"] != "FULL":
		return fault.New(fault.BinlogRowImage, "the source's binlog_row_image is "+v["binlog_row_image"],
			"run SET GLOBAL binlog_row_image=FULL there, save it in the server's configuration, and reconnect its writers")
	case cmp.Or(v["log_replica_updates"], v["log_slave_updates"]) == "ON":
		return nil
	}
	channels, err := server.Records(ctx, s.Conn.Conn, s.Info.ReplicaStatusSQL())
	if fault.Is(err, fault.GrantMissing) { // MariaDB wants SLAVE MONITOR, but shows this to all
		var applied string
		if applied, err = server.Value[string](ctx, s.Conn.Conn, "SELECT @@global.gtid_slave_pos"); applied != "" {
			channels = []server.Record{{}}
		}
	}
	if len(channels) > 0 {
		return fault.New(fault.BinlogIncomplete, "the source is a replica that does not log what it applies",
			"restart it with log_replica_updates=ON (log_slave_updates on MySQL 5.7 and MariaDB), or use its primary")
	}
	return fault.At("source", err)
}

// Logged fails if the source's binlog filters leave out one of these databases.
func Logged(ctx context.Context, s *source.Source, databases []string) error {
	status, err := s.BinlogStatus(ctx)
	if err != nil {
		return err
	}
	listed := func(list, database string) bool { return strings.Contains(","+status[list]+",", ","+database+",") }
	for _, d := range databases {
		if status["Binlog_Do_DB"] != "" && !listed("Binlog_Do_DB", d) || status["Binlog_Do_DB"] == "" && listed("Binlog_Ignore_DB", d) {
			return fault.New(fault.BinlogIncomplete, fmt.Sprintf("the source's binlog filters leave out database %s", d),
				"remove binlog-do-db and binlog-ignore-db from the source, or exclude the database")
		}
	}
	return nil
}

// SameServer reports whether two sessions are on one server. Addresses and ids
// cannot tell: a server has many addresses, and a clone has the same ids.
func SameServer(ctx context.Context, source, target *server.Conn) (bool, error) {
	lock := server.String("replicatord probe " + rand.Text())
	if err := target.Exec(ctx, "DO GET_LOCK("+lock+", 0)"); err != nil {
		return false, fault.At("target", err)
	}
	same, err := server.Value[bool](ctx, source.Conn, "SELECT IS_USED_LOCK("+lock+") IS NOT NULL")
	if err != nil {
		return false, fault.At("source", err)
	}
	return same, fault.At("target", target.Exec(ctx, "DO RELEASE_LOCK("+lock+")"))
}
