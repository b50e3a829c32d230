package main

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
	"golang.org/x/sync/errgroup"

	"github.com/replicatord/replicatord/integration/compare"
	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/servers"
)

// A floor is the target's own time for input that is already decoded, collapsed
// and sorted. Its tables have one integer column, the first, as their key.

// patch turns a target's table into the source's.
type patch struct {
	table, columns string
	deletes        []string
	file           []byte
	rows           int
}

var escaper = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`)

// eachLine reads a table as LOAD DATA takes it, and returns the clause that names its columns.
func eachLine(ctx context.Context, s *servers.Server, table string, visit func(key, line string)) (columns string, err error) {
	rows, err := s.Root.QueryContext(ctx, "SELECT * FROM "+database+"."+table+" ORDER BY 1")
	if err != nil {
		return "", err
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	if err != nil {
		return "", err
	}
	cells, pointers, texts := make([]sql.NullString, len(types)), make([]any, len(types)), make([]string, len(types))
	set := ""
	for i, t := range types {
		if pointers[i], texts[i] = &cells[i], t.Name(); t.DatabaseTypeName() == "JSON" { // at most one
			texts[i], set = "@document", " SET "+t.Name()+"=CONVERT(@document USING utf8mb4)"
		}
	}
	columns = "(" + strings.Join(texts, ",") + ")" + set
	for rows.Next() {
		if err := rows.Scan(pointers...); err != nil {
			return "", err
		}
		for i, c := range cells {
			if texts[i] = `\N`; c.Valid {
				texts[i] = escaper.Replace(c.String)
			}
		}
		visit(texts[0], strings.Join(texts, "\t")+"\n")
	}
	return columns, rows.Err()
}

// patches compares the tables. Without a target, all rows are new.
func patches(ctx context.Context, source, target *servers.Server) (list []patch, err error) {
	tables, err := compare.Database{DB: source.Root, Name: database}.Tables(ctx)
	for _, table := range tables {
		p, old := patch{table: database + "." + table}, map[string]string{}
		if target != nil && err == nil {
			_, err = eachLine(ctx, target, table, func(key, line string) { old[key] = line })
		}
		if err == nil {
			p.columns, err = eachLine(ctx, source, table, func(key, line string) {
				if old[key] != line {
					p.file, p.rows = append(p.file, line...), p.rows+1
				}
				delete(old, key)
			})
		}
		p.deletes = slices.SortedFunc(maps.Keys(old), func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
		list = append(list, p)
	}
	return list, err
}

// write runs patches in one transaction.
func write(ctx context.Context, target *servers.Server, list ...patch) error {
	conn, err := target.Root.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	statements := []string{"SET foreign_key_checks=0; BEGIN"}
	for _, p := range list {
		for keys := range slices.Chunk(p.deletes, 1000) {
			statements = append(statements, "DELETE FROM "+p.table+" WHERE id IN ("+strings.Join(keys, ",")+")")
		}
		if p.rows > 0 {
			mysql.RegisterReaderHandler(p.table, func() io.Reader { return bytes.NewReader(p.file) })
			defer mysql.DeregisterReaderHandler(p.table)
			statements = append(statements, fmt.Sprintf("LOAD DATA LOCAL INFILE 'Reader::%s' REPLACE INTO TABLE %[1]s CHARACTER SET binary %s", p.table, p.columns))
		}
	}
	for _, statement := range append(statements, "COMMIT") {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// catchUpFloor writes a whole backlog's net effect on one connection.
func catchUpFloor(source, target *servers.Server) *contender {
	var list []patch
	return &contender{
		name: "floor: LOAD DATA of the net effect", target: target,
		before: func(ctx context.Context) (err error) {
			list, err = patches(ctx, source, target)
			return err
		},
		run: func(ctx context.Context) (*daemon.Process, error) { return nil, write(ctx, target, list...) },
	}
}

var plainIndex = regexp.MustCompile(",\n  KEY .*\\)")

// copyFloor loads sysbench's tables on two connections, and builds each one's index afterwards.
func copyFloor(source, target *servers.Server) *contender {
	var list []patch
	c := &contender{name: "floor: LOAD DATA on 2 connections, then the index", target: target}
	c.before = func(ctx context.Context) (err error) {
		if list == nil {
			list, err = patches(ctx, source, nil)
		}
		return err
	}
	fill := func(ctx context.Context, p patch) error {
		var create string
		if err := source.Root.QueryRowContext(ctx, "SHOW CREATE TABLE "+p.table).Scan(new(string), &create); err != nil {
			return err
		}
		_, err := target.Root.ExecContext(ctx, "CREATE DATABASE IF NOT EXISTS "+database+"; USE "+database+"; "+plainIndex.ReplaceAllString(create, ""))
		if err == nil {
			err = write(ctx, target, p)
		}
		if err == nil {
			_, err = target.Root.ExecContext(ctx, "ALTER TABLE "+p.table+" ADD "+plainIndex.FindString(create)[1:])
		}
		return err
	}
	c.run = func(ctx context.Context) (*daemon.Process, error) {
		var loads errgroup.Group
		loads.SetLimit(2)
		for _, p := range list {
			loads.Go(func() error { return fill(ctx, p) })
		}
		return nil, loads.Wait()
	}
	return c
}
