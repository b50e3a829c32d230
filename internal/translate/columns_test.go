package translate

import (
	"strings"
	"testing"

	"github.com/replicatord/replicatord/internal/ddl"
)

func TestDefinedColumnsAndTheirDefaults(t *testing.T) {
	for _, c := range []struct{ sql, columns, redacted string }{
		{"CREATE TABLE t (id INT DEFAULT 1, `Pin` DECIMAL(4,1) DEFAULT -1.5 NOT NULL, KEY pin (id))", "id pin", "CREATE TABLE t (id INT DEFAULT 1, `Pin` DECIMAL(4,1)  NOT NULL, KEY pin (id))"},
		{"ALTER TABLE t ADD COLUMN IF NOT EXISTS pin TEXT DEFAULT _utf8'a' 'b' AFTER id", "pin", "ALTER TABLE t ADD COLUMN IF NOT EXISTS pin TEXT  AFTER id"},
		{"ALTER TABLE t ADD (a INT, pin INT DEFAULT (1 IS NOT NULL)), ADD INDEX (a)", "a pin", "ALTER TABLE t ADD (a INT, pin INT ), ADD INDEX (a)"},
		{"ALTER TABLE t CHANGE old pin INT DEFAULT 5, MODIFY b INT DEFAULT 6", "b pin", "ALTER TABLE t CHANGE old pin INT , MODIFY b INT DEFAULT 6"},
		{"ALTER TABLE t ALTER COLUMN pin SET DEFAULT 5, ALTER b SET DEFAULT 6", "", "ALTER TABLE t ALTER COLUMN pin DROP DEFAULT, ALTER b SET DEFAULT 6"},
		{"ALTER TABLE t ADD pin INT DEFAULT NULL", "pin", "ALTER TABLE t ADD pin INT DEFAULT NULL"},
		{"ALTER TABLE t ADD pin TIMESTAMP COMMENT 'a' DEFAULT '2020-02-02' FIRST", "pin", "ALTER TABLE t ADD pin TIMESTAMP  DEFAULT '2001-01-01 12:00:00' FIRST"},
		{"CREATE TABLE t (LIKE pin)", "", "CREATE TABLE t (LIKE pin)"},
		{"CREATE TABLE t (", "", "CREATE TABLE t ("},
	} {
		d := DDL{Statement: ddl.Parse(c.sql, ddl.Dialect{}), Text: c.sql}
		if got := strings.Join(d.DefinedColumns(), " "); got != c.columns {
			t.Errorf("%s defines %q, want %q", c.sql, got, c.columns)
		}
		if got := d.WithoutDefaults(func(column string) bool { return strings.EqualFold(column, "pin") }, nil); got != c.redacted {
			t.Errorf("got  %s\nwant %s", got, c.redacted)
		}
	}
}
