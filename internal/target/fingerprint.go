package target

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Absent is the fingerprint of a table that does not exist.
const Absent = "absent"

var autoIncrement = regexp.MustCompile(` AUTO_INCREMENT=\d+`)

// FingerprintOf takes what SHOW CREATE TABLE printed, or "".
func FingerprintOf(shown string) string {
	if shown == "" {
		return Absent
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(autoIncrement.ReplaceAllString(shown, ""))))
}

func fingerprints(shown []string) []string {
	list := make([]string, len(shown))
	for i := range shown {
		list[i] = FingerprintOf(shown[i])
	}
	return list
}

// askShown returns a list that the script fills with SHOW CREATE TABLE; "" for an absent table.
func askShown(script *server.Script, tables []schema.Name) []string {
	shown := make([]string, len(tables))
	for i, table := range tables {
		script.Try("SHOW CREATE TABLE "+table.SQL(), func(r server.Result, err error) error {
			if shown[i] = r.Text(1); server.Absent(err) {
				return nil
			}
			return err
		})
	}
	return shown
}

// Fingerprint changes when a table's definition does.
func Fingerprint(ctx context.Context, conn *server.Conn, table schema.Name) (string, error) {
	list, err := Fingerprints(ctx, conn, table)
	return list[0], err
}

// Fingerprints takes one round trip for all.
func Fingerprints(ctx context.Context, conn *server.Conn, tables ...schema.Name) ([]string, error) {
	script := conn.Script()
	shown := askShown(script, tables)
	err := script.Run(ctx)
	return fingerprints(shown), at(err)
}

// Glance returns, in one round trip, SHOW CREATE TABLE for tables of one database, and
// each character set's default collation. All tables are "" if any of them has a trigger.
func Glance(ctx context.Context, conn *server.Conn, tables []schema.Name) (shown []string, defaults map[string]string, err error) {
	script := conn.Script()
	shown, defaults = askShown(script, tables), map[string]string{}
	script.Ask("SELECT character_set_name, default_collate_name FROM information_schema.character_sets", func(r server.Result) error {
		for _, row := range r.Rows {
			defaults[row[0]] = row[1]
		}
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
