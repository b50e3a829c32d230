package harness

import (
	"fmt"
	"strings"
)

// Poisoned leaves a backlog in which one transaction among hundreds deletes a row that the target lacks.
func Poisoned(f *Fixture) {
	f.Write(TwoTables + "CREATE TABLE c (id INT PRIMARY KEY); INSERT INTO a VALUES (2,2)")
	f.CatchUp()
	f.Meddle("DELETE FROM a WHERE id=2")
	var script strings.Builder
	for n := range 300 {
		if n == 170 {
			script.WriteString("BEGIN; INSERT INTO c VALUES (1); DELETE FROM a WHERE id=2; COMMIT;")
		}
		fmt.Fprintf(&script, "BEGIN; UPDATE a SET v=%d WHERE id=1; UPDATE b SET v=%[1]d; COMMIT;", n+2)
	}
	f.Write(script.String())
}

// Numbers is a derived table with the column n, from 0 up to below count.
func Numbers(count int) string {
	const digit = "(SELECT 0 d UNION ALL SELECT 1 UNION ALL SELECT 2 UNION ALL SELECT 3 UNION ALL SELECT 4" +
		" UNION ALL SELECT 5 UNION ALL SELECT 6 UNION ALL SELECT 7 UNION ALL SELECT 8 UNION ALL SELECT 9)"
	var terms, tables []string
	for place := 1; place < count; place *= 10 {
		terms, tables = append(terms, fmt.Sprintf("p%d.d*%[1]d", place)), append(tables, fmt.Sprintf("%s p%d", digit, place))
	}
	return fmt.Sprintf("(SELECT * FROM (SELECT %s n FROM %s) all_numbers WHERE n<%d) numbers", strings.Join(terms, "+"), strings.Join(tables, ", "), count)
}

// Shop is TwoTables with a cascade from a to b, and a table without a key.
const Shop = TwoTables + `ALTER TABLE b ADD KEY (v), ADD CONSTRAINT up FOREIGN KEY (v) REFERENCES a (id) ON DELETE CASCADE;
	CREATE TABLE bare (n INT, note VARCHAR(9) DEFAULT ';\\\\''é'); INSERT INTO bare (n) VALUES (1),(1);`

// RowsOfA lists the rows of the table a.
const RowsOfA = "SELECT GROUP_CONCAT(id, v ORDER BY id) FROM {db}.a"

// TwoTables makes the tables a and b, with one row each.
const TwoTables = "CREATE TABLE a (id INT PRIMARY KEY, v INT); CREATE TABLE b (id INT PRIMARY KEY, v INT); INSERT INTO a VALUES (1,1); INSERT INTO b VALUES (1,1);"

// Thousands makes a table of rows of 100 bytes, from the Numbers that follow it.
const Thousands = "CREATE TABLE t (id INT PRIMARY KEY, pad CHAR(100)); INSERT INTO t SELECT n, REPEAT('x', 100) FROM "
