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
	// LoggedDatabases and IgnoredDatabases are the binlog's filters.
	LoggedDatabases  string `json:"logged_databases,omitempty"`
	IgnoredDatabases string `json:"ignored_databases,omitempty"`
	// Collations holds each collation by its number.
	Collations map[uint16]Collation `json:"collations"`
	// CharsetDefaults holds the collation that each character set stands for, also under the name utf8.
	CharsetDefaults map[string]string `json:"charset_defaults"`
	// SingleByteCharsets holds the 256 characters of each character set that has one byte for each.
	SingleByteCharsets map[string]string `json:"single_byte_charsets"`
	// EncryptedDatabases holds MySQL's default_encryption of each database that the account sees.
	EncryptedDatabases map[string]bool `json:"encrypted_databases"`
}

// factVariables must hold every variable that this package, package server, or a native replica asks a source for.
var factVariables = []string{
	"version", "server_id", "server_uuid", "server_uid", "hostname", "port", "lower_case_table_names",
	"gtid_mode", "gtid_domain_id", "log_bin", "binlog_checksum", "binlog_format", "binlog_row_image", "log_slave_updates", "log_replica_updates",
	"default_storage_engine", "system_time_zone", "time_zone", "collation_server", "explicit_defaults_for_timestamp", "innodb_native_foreign_keys",
	"sync_binlog", "innodb_flush_log_at_trx_commit", "max_binlog_size", "binlog_encryption", "encrypt_binlog",
	"default_table_encryption", "innodb_encrypt_tables", "aria_encrypt_tables",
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
	status, err := s.BinlogStatus(ctx)
	if err != nil {
		return f, err
	}
	f.LoggedDatabases, f.IgnoredDatabases = status["Binlog_Do_DB"], status["Binlog_Ignore_DB"]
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
	if err == nil {
		f.SingleByteCharsets, err = s.singleByteCharsets(ctx)
	}
	if err == nil && s.Info.MySQL(80016) {
		f.EncryptedDatabases, err = s.encryptedDatabases(ctx)
	}
	return f, err
}

func (d *Dictionary) singleByteCharsets(ctx context.Context) (map[string]string, error) {
	charsets, err := d.records(ctx, "SELECT character_set_name c FROM information_schema.character_sets WHERE maxlen=1 AND character_set_name<>'binary'")
	if len(charsets) == 0 {
		return nil, err
	}
	var all [256]byte
	for i := range all {
		all[i] = byte(i)
	}
	rows, err := d.records(ctx, "SELECT "+server.List(charsets, func(r server.Record) string {
		return fmt.Sprintf("CONVERT(CONVERT(b USING %s) USING utf8mb4) AS %[1]s", server.Ident(r["c"]))
	})+" FROM (SELECT "+server.Hex(all[:])+" b) bytes")
	if len(rows) == 0 {
		return nil, err
	}
	return rows[0], err
}

func (d *Dictionary) encryptedDatabases(ctx context.Context) (map[string]bool, error) {
	rows, err := d.records(ctx, "SELECT schema_name n, default_encryption e FROM information_schema.schemata")
	encrypted := map[string]bool{}
	for _, r := range rows {
		encrypted[r["n"]] = r["e"] == "YES"
	}
	return encrypted, err
}

// EncryptsBinlog reports whether the server keeps its binlog encrypted. It sends the events decrypted all the same.
func (f Facts) EncryptsBinlog() bool {
	return f.Variables["binlog_encryption"] == "ON" || f.Variables["encrypt_binlog"] == "ON"
}
