// Package contract is one test of what the core may expect of session.Servers.
// It runs against both the simulator's model and real servers, so that the model cannot drift from them.
package contract

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// World is a source and a target, both without tables.
type World interface {
	// Database is the name of the source's database. The target has an empty one of that name.
	Database() string
	// Instance returns what a further instance of one pipeline sees of the servers.
	Instance() session.Servers

	// These are the source's application. Each is one transaction.
	DDL(sql string) error
	Insert(table string, rows ...[]int) error
	Delete(table string, key int) error
	PrepareXA(table string, row []int) error
	CommitXA() error

	// TargetRows returns what a reader of the target sees of a table, in order.
	TargetRows(table string) ([][]int, error)
	// RestoreOlderState takes the pipeline's row back by one commit, as a backup does that is restored under a running leader.
	RestoreOlderState() error
}

const (
	createParents  = "CREATE TABLE %s (id int NOT NULL, v int DEFAULT NULL, PRIMARY KEY (id)) ENGINE=InnoDB"
	createChildren = "CREATE TABLE %s (id int NOT NULL, parent int DEFAULT NULL, PRIMARY KEY (id), KEY by_parent (parent), " +
		"CONSTRAINT child_of FOREIGN KEY (parent) REFERENCES parents (id) ON DELETE CASCADE) ENGINE=InnoDB"
)

// check is one run of the contract. Its clauses build on each other.
type check struct {
	*testing.T
	world             World
	source            session.Source
	parents, children *schema.Table
}

// Run checks every clause.
func Run(t *testing.T, world World) {
	c := &check{T: t, world: world}
	c.source = must(world.Instance().OpenSource(t.Context(), nil))(c)
	defer c.source.Close()
	c.definitions()
	c.binlog()
	c.snapshots()
	c.fencedCommits()
	c.rowsAndDDL()
	c.chunks()
	c.earlyWrites()
	c.restoredTarget()
}

// must returns a function that fails the test unless a call has succeeded, and otherwise gives its result.
func must[T any](result T, err error) func(*check) T {
	return func(c *check) T {
		c.Helper()
		c.ok(err)
		return result
	}
}

func (c *check) ok(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func equal[T any](c *check, what string, got T, want string) {
	c.Helper()
	if text := fmt.Sprint(got); text != want {
		c.Fatalf("%s: got %s, want %s", what, text, want)
	}
}

func (c *check) fails(what string, err error, code fault.Code) {
	c.Helper()
	if !fault.Is(err, code) {
		c.Fatalf("%s: got %v, want the error %s", what, err, code)
	}
}

func (c *check) name(table string) schema.Name {
	return schema.Name{Database: c.world.Database(), Table: table}
}

func encode(values ...int) (r change.Row) {
	for _, value := range values {
		r = r.Append([]byte(strconv.Itoa(value)))
	}
	return r
}

func text(r change.Row) string { return "(" + string(bytes.Join(r.Cells(nil), []byte(" "))) + ")" }

// outline is all of a definition that the core decides by.
func outline(t *schema.Table) string {
	var parts []string
	for _, column := range t.Columns {
		parts = append(parts, fmt.Sprintf("%s %s %t", column.Name, column.Type, column.Nullable))
	}
	for _, index := range t.Indexes {
		parts = append(parts, fmt.Sprintf("%s %t %s %d", index.Name, index.Unique, index.Type, index.Parts[0].Column))
	}
	for _, k := range t.ForeignKeys {
		parts = append(parts, fmt.Sprintf("%s %s to %s %s", k.Name, k.Columns, k.Parent.Table, k.OnDelete))
	}
	return fmt.Sprintf("%s keyed by %s: %s", t.Engine, t.Key.Name, strings.Join(parts, "; "))
}
