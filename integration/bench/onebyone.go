package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/replicatord/replicatord/integration/servers"
)

const oneByOneTransactions = 5000

// orderedBacklog is a workload whose changes cannot be collapsed.
type orderedBacklog struct {
	title string
	// settings is the configuration file, and onTarget makes the tables that a DBA has prepared there.
	settings, onTarget string
	// transaction returns the nth one's statements.
	transaction func(n int) string
}

const orderedTables = thousand + `
	CREATE TABLE accounts (id INT PRIMARY KEY, code INT NOT NULL UNIQUE, balance INT NOT NULL);
	CREATE TABLE cards (id INT PRIMARY KEY, account INT NOT NULL, FOREIGN KEY (account) REFERENCES accounts (code) ON UPDATE CASCADE);
	INSERT INTO accounts SELECT a.i*1000+b.i, a.i*1000+b.i, 0 FROM n a, n b WHERE a.i<10;
	INSERT INTO cards SELECT id, code FROM accounts;
	CREATE DATABASE IF NOT EXISTS other; CREATE TABLE IF NOT EXISTS other.visits (id INT AUTO_INCREMENT PRIMARY KEY)`

func orderedBacklogs() []orderedBacklog {
	account := func() int { return rand.IntN(10_000) }
	transfer := func(int) string {
		return fmt.Sprintf("BEGIN; UPDATE accounts SET balance=balance-1 WHERE id=%d; UPDATE accounts SET balance=balance+1 WHERE id=%d; COMMIT", account(), account())
	}
	return []orderedBacklog{
		{title: "cascading updates", transaction: func(int) string { return fmt.Sprint("UPDATE accounts SET code=code+10000 WHERE id=", account()) }},
		{title: "collapse: false", settings: "tables: [{from: " + database + ".*, collapse: false}]", transaction: transfer},
		{title: "a table with a column of its own", onTarget: "CREATE TABLE accounts (id INT PRIMARY KEY, code INT NOT NULL UNIQUE, balance INT NOT NULL, remark INT)", transaction: transfer},
		{title: "XA on a table that is not chosen", transaction: func(n int) string {
			return fmt.Sprintf("XA START '%d'; INSERT INTO other.visits VALUES (); XA END '%[1]d'; XA PREPARE '%[1]d'; XA COMMIT '%[1]d'", n)
		}},
	}
}

// oneByOne times the backlogs whose changes must keep their order.
func (b *bench) oneByOne(ctx context.Context) error {
	source, target, err := b.startPair(ctx)
	if err != nil {
		return err
	}
	durable, err := b.replica(ctx, "native replica, durable", source)
	if err != nil {
		return err
	}
	for _, l := range orderedBacklogs() {
		if err := b.raceInOrder(ctx, source, target, durable, l); err != nil {
			return fmt.Errorf("%s: %w", l.title, err)
		}
	}
	return nil
}

func (b *bench) raceInOrder(ctx context.Context, source, target *servers.Server, durable *replica, l orderedBacklog) error {
	write := func(transactions int) error {
		script := make([]string, transactions)
		for n := range script {
			script[n] = l.transaction(n)
		}
		return cmp.Or(rotate(ctx, source), source.Script(ctx, database, strings.Join(script, "; ")))
	}
	arguments := []string{"run", "--until", "caught-up"}
	if l.settings != "" {
		file := filepath.Join(b.scratch, "ordered.yaml")
		if err := os.WriteFile(file, []byte(l.settings), 0o600); err != nil {
			return err
		}
		arguments = append(arguments, "--config", file)
	}
	ours := &contender{name: "replicatord", target: target, run: b.verb(source, target.URL("apply", ""), nil, arguments...), check: sameAccounts}
	err := cmp.Or(recreate(ctx, source, orderedTables), target.Script(ctx, "", forget+"; CREATE DATABASE "+database+"; USE "+database+"; "+l.onTarget))
	if err == nil {
		err = cmp.Or(tune(ctx, func() error { return write(oneByOneTransactions / 20) }, durable), prime(ctx, ours))
	}
	peer := durable.contender()
	for n := 0; n < b.rounds && err == nil; n++ {
		if err = write(oneByOneTransactions); err == nil {
			err = b.round(ctx, n, source, peer, ours)
		}
	}
	if err == nil {
		b.report.section("One by one: 5,000 transactions, "+l.title, peer, ours).atLeast(ours.speed(peer), 1, "times the durable replica")
	}
	return err
}

// sameAccounts compares the source's columns, since the target may have more.
func sameAccounts(ctx context.Context, source, target *servers.Server) error {
	const sums = "SELECT (SELECT SUM(CRC32(CONCAT_WS(',', id, code, balance))) FROM " + database + ".accounts), SUM(CRC32(CONCAT_WS(',', id, account))) FROM " + database + ".cards"
	return sameLines(ctx, source, target, sums, sums)
}
