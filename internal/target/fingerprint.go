package target

import (
	"context"
	"maps"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Absent is the fingerprint of a table that does not exist.
const Absent = "absent"

// FingerprintOf takes what SHOW CREATE TABLE printed, or "".
func FingerprintOf(shown string) string {
	if shown == "" {
		return Absent
	}
	return ddl.Fingerprint(shown)
}

// askShown adds SHOW CREATE TABLE to a script. An absent table reads as "".
func askShown(script *server.Script, table schema.Name, read func(shown string)) {
	script.Try("SHOW CREATE TABLE "+table.SQL(), func(r server.Result, err error) error {
		if read(r.Text(1)); server.Absent(err) {
			return nil
		}
		return err
	})
}

// Fingerprint changes when a table's definition does.
func Fingerprint(ctx context.Context, conn *server.Conn, table schema.Name) (string, error) {
	list, err := Fingerprints(ctx, conn, table)
	return list[0], err
}

// Fingerprints takes one round trip for all.
func Fingerprints(ctx context.Context, conn *server.Conn, tables ...schema.Name) ([]string, error) {
	script, fingerprints := conn.Script(), make([]string, len(tables))
	for i, table := range tables {
		askShown(script, table, func(shown string) { fingerprints[i] = FingerprintOf(shown) })
	}
	return fingerprints, at(script.Run(ctx))
}

// ShowTables returns, in one round trip, SHOW CREATE TABLE for tables of one database, and
// each character set's default collation. All tables are "" if any of them has a trigger.
func ShowTables(ctx context.Context, conn *server.Conn, tables []schema.Name) (shown []string, defaults map[string]string, err error) {
	script := conn.Script()
	shown, defaults = make([]string, len(tables)), map[string]string{}
	for i, table := range tables {
		askShown(script, table, func(text string) { shown[i] = text })
	}
	script.Ask("SELECT character_set_name, default_collate_name FROM information_schema.character_sets", func(r server.Result) error {
		maps.Insert(defaults, r.Pairs())
		return nil
	})
	script.Ask("SELECT COUNT(*) FROM information_schema.triggers WHERE event_object_schema="+server.String(tables[0].Database)+
		" AND event_object_table IN ("+server.List(tables, func(n schema.Name) string { return server.String(n.Table) })+")", func(r server.Result) error {
		if r.Int(0) > 0 {
			clear(shown)
		}
		return nil
	})
	return shown, defaults, at(script.Run(ctx))
}
