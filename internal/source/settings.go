package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
)

// CheckBinlog fails unless the source logs every change as whole rows.
func CheckBinlog(ctx context.Context, s *Source) error {
	if s.SnapshotOnly {
		return nil
	}
	v, err := server.Variables(ctx, s.Conn.Conn, "log_bin", "binlog_format", "binlog_row_image", "binlog_storage_engine",
		"log_slave_updates", "log_replica_updates", "wsrep_on")
	if err != nil {
		return fault.At("source", err)
	}
	_, err = s.BinlogStatus(ctx)
	errs := []error{Denied(ctx, s.Conn, err, "REPLICATION CLIENT", "")}
	if v["log_bin"] == "OFF" && !fault.Is(err, fault.BinlogDisabled) {
		errs = append(errs, s.Info.Service.NoBinlog())
	}
	if strings.EqualFold(v["binlog_storage_engine"], "InnoDB") { // from MariaDB 12.3
		errs = append(errs, fault.New(fault.Unsupported, "the source keeps its binlog in InnoDB, where no reader can start at a file and offset",
			"restart it without binlog_storage_engine"))
	}
	for _, want := range []struct {
		code            fault.Code
		variable, value string
	}{{fault.BinlogFormat, "binlog_format", "ROW"}, {fault.BinlogRowImage, "binlog_row_image", "FULL"}} {
		if v[want.variable] != want.value {
			f := s.Info.Service.Wanting(want.code, fmt.Sprintf("the source's %s is %s", want.variable, v[want.variable]), server.Setting{Server: "source", Variable: want.variable, Value: want.value})
			f.Remedy += "; then reconnect its writers"
			errs = append(errs, f)
		}
	}
	if updates := cmp.Or(v["log_replica_updates"], v["log_slave_updates"]); updates != "ON" && err == nil {
		errs = append(errs, appliesNothing(ctx, s, v["wsrep_on"] == "ON"))
	}
	return errors.Join(errs...)
}

// appliesNothing fails for a source that takes other servers' changes, which it does not log.
func appliesNothing(ctx context.Context, s *Source, galera bool) error {
	want := server.Setting{Server: "source", Variable: "log_slave_updates", Value: "ON", Restart: true}
	if s.Info.MySQL(80026) {
		want.Variable = "log_replica_updates"
	}
	if galera {
		return s.Info.Service.Wanting(fault.BinlogIncomplete, "the source is a Galera node that does not log what the other nodes write", want)
	}
	channels, err := server.Records(ctx, s.Conn.Conn, s.Info.ReplicaStatusSQL())
	if fault.Is(err, fault.GrantMissing) { // MariaDB wants SLAVE MONITOR, but shows this to all
		var applied string
		if applied, err = server.Value[string](ctx, s.Conn.Conn, "SELECT @@global.gtid_slave_pos"); applied != "" {
			channels = []server.Record{{}}
		}
	}
	if len(channels) == 0 {
		return fault.At("source", err)
	}
	f := s.Info.Service.Wanting(fault.BinlogIncomplete, "the source is a replica that does not log what it applies", want)
	f.Remedy += ", or use its primary"
	return f
}

// Denied adds the GRANT that fixes it to an error about a missing privilege. It returns any other error unchanged.
func Denied(ctx context.Context, conn *server.Conn, err error, privilege, database string) error {
	if !fault.Is(err, fault.GrantMissing) {
		return err
	}
	return server.GrantMissing(ctx, conn, "source", fmt.Sprintf("the source account lacks %s: %s", privilege, strings.TrimPrefix(fault.From(err).Message, "source: ")), privilege, database)
}
