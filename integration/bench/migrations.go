package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
)

const (
	migrationStatements = 500
	// keptTables is how many of the newest tables have not been dropped, so that the comparison has some to look at.
	keptTables = 10
)

// migrations times a backlog of DDL with rows between the statements.
func (b *bench) migrations(ctx context.Context) error {
	source, target, err := b.startPair(ctx)
	if err != nil {
		return err
	}
	durable, err := b.replica(ctx, "native replica, durable", source)
	if err != nil {
		return err
	}
	var script migrationScript
	write := func(statements int) error {
		return cmp.Or(rotate(ctx, source), source.Script(ctx, database, script.next(statements)))
	}
	if err := tune(ctx, func() error { return write(migrationStatements / 10) }, durable); err != nil {
		return err
	}
	peer, ours := durable.contender(), b.replicatord("replicatord", source, target)
	err = prime(ctx, peer, ours)
	for n := 0; n < b.rounds && err == nil; n++ {
		if err = write(migrationStatements); err == nil {
			err = b.round(ctx, n, source, peer, ours)
		}
	}
	if err != nil {
		return err
	}
	s := b.report.section("Migrations: 500 DDL statements, with rows between", peer, ours)
	s.atLeast(ours.speed(peer), 0.7, "times the durable replica")
	s.fits(ours)
	return nil
}

// migrationScript creates a table, adds a column to it and drops an older one, again and again. No two tables are alike, so
// nothing that is learned from one statement serves for another.
type migrationScript struct {
	statements int
}

// next returns so many more DDL statements, each followed by a transaction.
func (m *migrationScript) next(statements int) string {
	var script []string
	for end := m.statements + statements; m.statements < end; m.statements++ {
		switch n := m.statements / 3; {
		case m.statements%3 == 0:
			script = append(script,
				fmt.Sprintf("CREATE TABLE t%d (id INT PRIMARY KEY, k%[1]d INT NOT NULL, note VARCHAR(%d), KEY (k%[1]d))", n, 20+n%100),
				fmt.Sprintf("INSERT INTO t%d VALUES (1, 10, 'one'), (2, 20, 'two'), (3, 30, NULL)", n))
		case m.statements%3 == 1 || n < keptTables:
			script = append(script,
				fmt.Sprintf("ALTER TABLE t%d ADD COLUMN c%d INT NOT NULL DEFAULT %[1]d", n, m.statements),
				fmt.Sprintf("UPDATE t%d SET c%d=id WHERE id<3", n, m.statements))
		default:
			script = append(script, fmt.Sprintf("DROP TABLE t%d", n-keptTables), fmt.Sprintf("DELETE FROM t%d WHERE id=2", n))
		}
	}
	return strings.Join(script, "; ")
}
