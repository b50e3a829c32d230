package source

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
)

// Facts is what a relay remembers of a server, so that its binlog can be read and replayed while that server is down.
// The relay stores it as JSON.
type Facts struct {
	// Variables holds the global variables that readers of a binlog ask for.
	Variables server.Record `json:"variables"`
	// Collations holds each collation by its number.
	Collations map[uint16]Collation `json:"collations"`
	// CharsetDefaults holds the collation that each character set stands for, also under the name utf8.
	CharsetDefaults map[string]string `json:"charset_defaults"`
}

// factVariables must hold every variable that this package, package server, or a native replica asks a source for.
var factVariables = []string{
	"version", "server_id", "server_uuid", "server_uid", "hostname", "port", "lower_case_table_names",
	"gtid_mode", "gtid_domain_id", "log_bin", "binlog_checksum", "binlog_format", "binlog_row_image", "log_slave_updates", "log_replica_updates",
	"default_storage_engine", "system_time_zone", "time_zone", "collation_server", "explicit_defaults_for_timestamp", "innodb_native_foreign_keys",
	"sync_binlog", "innodb_flush_log_at_trx_commit", "max_binlog_size", "binlog_encryption", "encrypt_binlog",
}

// Facts asks a server, or a relay for what it remembers.
func (s *Source) Facts(ctx context.Context) (f Facts, err error) {
	if s.Info.Relay {
		text, err := s.text(ctx, "SHOW RELAY FACTS")
		if err == nil && json.Unmarshal([]byte(text), &f) != nil {
			err = fault.New(fault.Unsupported, "the relay's facts about its source cannot be read", "run the same release of replicatord on both sides")
		}
		return f, err
	}
	if f.Variables, err = server.Variables(ctx, s.Conn.Conn, factVariables...); err != nil {
		return f, fault.At("source", err)
	}
	rows, err := s.records(ctx, s.Info.CollationsSQL())
	if err != nil {
		return f, err
	}
	f.Collations, f.CharsetDefaults = map[uint16]Collation{}, map[string]string{"utf8": ""}
	for _, r := range rows {
		id, _ := strconv.ParseUint(r["id"], 10, 16)
		f.Collations[uint16(id)], f.CharsetDefaults[r["c"]] = Collation{Name: r["n"], Charset: r["c"]}, ""
	}
	var defaults []string
	for charset := range f.CharsetDefaults {
		defaults = append(defaults, fmt.Sprintf("COLLATION(CONVERT('' USING %s)) AS %[1]s", server.Ident(charset)))
	}
	if rows, err = s.records(ctx, "SELECT "+strings.Join(defaults, ", ")); len(rows) > 0 {
		f.CharsetDefaults = rows[0]
	}
	return f, err
}

// EncryptsBinlog reports whether the server keeps its binlog encrypted. It sends the events decrypted all the same.
func (f Facts) EncryptsBinlog() bool {
	return f.Variables["binlog_encryption"] == "ON" || f.Variables["encrypt_binlog"] == "ON"
}
