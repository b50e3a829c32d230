package server

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
)

// Info is what does not change while a server runs.
type Info struct {
	MariaDB bool
	// Version is written as in version comments: 8.4.2 is 80402.
	Version int
	// Identity is the server_uuid, or on MariaDB the server_id.
	Identity string
	// Instance tells apart servers that share an Identity, as clones and those with the default server_id do.
	Instance string
	// FoldsNames is set when table and database names ignore letter case.
	FoldsNames bool
	Service    Service
	// Relay is set for a relay of replicatord. All else then describes the server whose binlog it keeps.
	Relay bool
	// Profiles is set if the server has SHOW PROFILES.
	Profiles bool
	// snapshotIsolation is MariaDB's innodb_snapshot_isolation, which is on by default from 11.6.
	snapshotIsolation bool
}

// RelayVariable is the global variable that only a relay has.
const RelayVariable = "replicatord_relay"

// Describe asks a server what it is.
func Describe(ctx context.Context, conn *sql.Conn) (Info, error) {
	v, err := Show(ctx, conn, describeSQL())
	if err != nil {
		return Info{}, err
	}
	return infoOf(v)
}

func describeSQL() string {
	return variablesSQL("version", "server_uuid", "server_id", "lower_case_table_names", "innodb_snapshot_isolation",
		"have_profiling", "hostname", "port", "server_uid", "basedir", "aurora_version", "aad_auth_only", "cloudsql_iam_authentication", RelayVariable)
}

// infoOf reads the result of describeSQL.
func infoOf(v Record) (Info, error) {
	var major, minor, patch int
	_, err := fmt.Sscanf(v["version"], "%d.%d.%d", &major, &minor, &patch)
	info := Info{
		MariaDB:    strings.Contains(v["version"], "MariaDB"),
		Version:    major*10000 + minor*100 + patch,
		Identity:   cmp.Or(v["server_uuid"], "server_id "+v["server_id"]),
		FoldsNames: v["lower_case_table_names"] != "0",
		Service:    serviceOf(v),
		Profiles:   v["have_profiling"] == "YES",
		Relay:      v[RelayVariable] != "",

		snapshotIsolation: v["innodb_snapshot_isolation"] == "ON",
	}
	info.Instance = strings.Join([]string{info.Identity, v["server_uid"], v["hostname"], v["port"]}, " ")
	if err != nil || !info.MySQL(50700) && (!info.MariaDB || info.Version < 100600) {
		return Info{}, fault.New(fault.Unsupported, fmt.Sprintf("the server's version is %q", v["version"]),
			"use MySQL 5.7 or later, or MariaDB 10.6 or later")
	}
	return info, nil
}

// MySQL reports whether this is MySQL of at least that version.
func (i Info) MySQL(version int) bool { return !i.MariaDB && i.Version >= version }

func (i Info) String() string {
	name := "MySQL"
	if i.MariaDB {
		name = "MariaDB"
	}
	return fmt.Sprintf("%s %d.%d.%d", name, i.Version/10000, i.Version/100%100, i.Version%100)
}

// SessionSQL overrides each server default that could change or cut short what
// a session reads or writes. None of it needs a privilege. Messages are in
// English because warnings and binlog errors are told apart by their text.
func (i Info) SessionSQL() string {
	s := "SET NAMES utf8mb4, time_zone='+00:00', sql_mode='" + SQLMode + "', autocommit=1, completion_type=0," +
		" sql_select_limit=18446744073709551615, max_join_size=18446744073709551615, sql_safe_updates=0," +
		" sql_auto_is_null=0, sql_quote_show_create=1, sql_notes=1, foreign_key_checks=0, unique_checks=1, lc_messages='en_US'"
	if i.snapshotIsolation { // else of two chunks that count up one table's progress, the second fails
		s += ", innodb_snapshot_isolation=0"
	}
	if i.MariaDB {
		return s + ", max_statement_time=0, check_constraint_checks=0, in_predicate_conversion_threshold=0, system_versioning_asof=DEFAULT," +
			" idle_transaction_timeout=0, idle_readonly_transaction_timeout=0, idle_write_transaction_timeout=0"
	}
	s += ", max_execution_time=0, range_optimizer_max_mem_size=0"
	if i.MySQL(80030) {
		s += ", show_gipk_in_create_table_and_information_schema=1"
	}
	return s
}

// BinlogStatusSQL shows the end of the binlog and its filters.
func (i Info) BinlogStatusSQL() string {
	if i.MySQL(80200) {
		return "SHOW BINARY LOG STATUS"
	}
	return "SHOW MASTER STATUS"
}

// ReplicaStatusSQL shows one row for each channel that the server replicates.
func (i Info) ReplicaStatusSQL() string {
	switch {
	case i.MariaDB:
		return "SHOW ALL SLAVES STATUS"
	case i.MySQL(80022):
		return "SHOW REPLICA STATUS"
	}
	return "SHOW SLAVE STATUS"
}

// explainSessionSQL takes a session's number.
func (i Info) explainSessionSQL() string {
	if i.MariaDB {
		return "SHOW EXPLAIN FOR "
	}
	return "EXPLAIN FOR CONNECTION "
}

// CollationsSQL lists the collations as id, n (the name) and c (the character set).
func (i Info) CollationsSQL() string {
	if i.MariaDB && i.Version >= 101000 { // its other table lacks those that several character sets share
		return "SELECT id id, full_collation_name n, character_set_name c FROM information_schema.collation_character_set_applicability"
	}
	return "SELECT id id, collation_name n, character_set_name c FROM information_schema.collations"
}

// FlagsExplicitDefaults reports whether a query event's flags hold explicit_defaults_for_timestamp.
func (i Info) FlagsExplicitDefaults() bool {
	since := map[int]int{1006: 100609, 1007: 100705, 1008: 100804}
	return i.MariaDB && i.Version >= since[i.Version/100]
}

// KeyNamesPerTable reports whether the tables of one database may have foreign keys of one name.
func (i Info) KeyNamesPerTable() bool { return i.MariaDB && i.Version >= 120100 }

// SystemDatabase reports whether the server itself owns this database.
func SystemDatabase(name string) bool {
	switch strings.ToLower(name) {
	case "mysql", "sys", "information_schema", "performance_schema":
		return true
	}
	return false
}

// Collation is a collation's name in the spelling of newer servers.
func Collation(name string) string { return strings.Replace(name, "utf8_", "utf8mb3_", 1) }
