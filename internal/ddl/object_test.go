package ddl

import "testing"

func TestConcernsObject(t *testing.T) {
	for sql, want := range map[string]bool{
		"CREATE ALGORITHM=UNDEFINED DEFINER=`a`@`%` SQL SECURITY DEFINER VIEW v AS SELECT 1": true,
		"CREATE DEFINER=server@localhost PROCEDURE p() CREATE TABLE t (a INT)":               true,

		"DROP FUNCTION f": true, "ALTER EVENT e DISABLE": true, "DROP TRIGGER IF EXISTS t": true, "CREATE OR REPLACE PACKAGE p AS END": true,
		"CREATE USER u": true, "RENAME USER u TO v": true, "DROP ROLE r": true, "GRANT r TO u": true, "REVOKE SELECT ON *.* FROM u": true,
		"SET PASSWORD FOR u='x'": true, "SET DEFAULT ROLE r TO u": true, "FLUSH PRIVILEGES": true,

		"FLUSH TABLES": false, "ANALYZE TABLE event": false, "CREATE TABLE user (a INT)": false, "DROP TEMPORARY TABLE role": false,
		"CREATE SEQUENCE event": false, "RENAME TABLE a TO b": false, "CREATE SERVER s FOREIGN DATA WRAPPER mysql OPTIONS (USER 'u')": false,
	} {
		if s := Parse(sql, Dialect{}); s.ConcernsObject() != want {
			t.Errorf("%s: got %t", sql, !want)
		}
	}
}
