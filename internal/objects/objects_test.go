package objects

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/schema"
)

var (
	mysql57 = server.Info{Version: 50720}
	mysql84 = server.Info{Version: 80402}
	mariaDB = server.Info{Version: 101119, MariaDB: true}
)

// world is the database shop with the table t, on two servers whose account may do anything.
type world struct {
	scope          Scope
	source, target *Catalog
	table          Table
	entries        []objectstate.Entry
}

func newWorld(from, to server.Info) *world {
	w := &world{source: newCatalog(from, Source), target: newCatalog(to, Target)}
	w.table = Table{Target: schema.Name{Database: "shop", Table: "t"}, Live: true, Columns: []string{"id", "ssn"}}
	w.scope = Scope{
		Choice: objectstate.Choice{Kinds: objectstate.Kinds()}, Rules: filter.Rules{Tables: []filter.Pattern{filter.Everything("shop")}, StateDatabase: "state"},
		Servers: translate.Servers{Source: from, Target: to, TargetCollations: map[string]string{"utf8mb4_bin": "utf8mb4_bin"}},
		Table:   func(schema.Name) Table { return w.table }, CreateDatabase: func(database, _ string) string { return "CREATE DATABASE " + database },
	}
	return w
}

func newCatalog(info server.Info, side Side) *Catalog {
	s := &Server{Info: info, Side: side, self: accountNamed("me@%"), plugins: []string{"mysql_native_password"}, privileges: append([]string{"SUPER", "CREATE USER"}, databasePrivileges...)}
	s.privileges = append(s.privileges, map[server.Info][]string{mysql57: {"REPLICATION CLIENT"}, mysql84: {"REPLICATION CLIENT", "BACKUP_ADMIN"}, mariaDB: {"BINLOG MONITOR"}}[info]...)
	s.held = slices.Concat(s.parseGrants("GRANT ALL PRIVILEGES ON *.* TO me WITH GRANT OPTION").grants, []grant{{privilege: grantOption}})
	return &Catalog{
		Server: s, databases: []string{"shop"}, tables: map[schema.Name]bool{{Database: "shop", Table: "t"}: true}, names: map[objectstate.ID]bool{},
		objects: map[objectstate.ID]*object{}, accounts: map[objectstate.ID]*account{accountNamed("root@%"): {id: accountNamed("root@%")}},
	}
}

func (c *Catalog) add(t objectstate.Type, name, body string) *object {
	o := &object{id: objectstate.ID{Type: t, Database: "shop", Name: name}, definer: accountNamed("root@%"), body: body, charset: "utf8mb4", collation: "utf8mb4_bin"}
	c.objects[o.id], c.names[o.id] = o, true
	return o
}

func (c *Catalog) addAccount(name string, grants ...string) *account {
	a := &account{id: accountNamed(name + "@%")}
	for _, line := range grants {
		a.grants = sortedGrants(append(a.grants, c.parseGrants("GRANT "+line+" TO x").grants...))
	}
	c.accounts[a.id] = a
	return a
}

func (w *world) own(t objectstate.Type, name string) {
	id := objectstate.ID{Type: t, Database: "shop", Name: name}
	if t == objectstate.Account {
		id = accountNamed(name + "@%")
	}
	w.entries = append(w.entries, objectstate.Entry{ID: id, Target: id, Ours: true})
}

func (w *world) plan() *Plan { return Compare(&w.scope, w.source, w.target, w.entries) }

// outcome has a line for each item, with its statements or what it waits for.
func (w *world) outcome() string {
	var lines []string
	for _, it := range w.plan().items {
		line := it.ID.Name + " " + string(it.State)
		switch {
		case it.Error != nil:
			line += ": " + strings.TrimPrefix(it.Error.Message, "the target cannot take the "+it.ID.String()+": ")
		case it.step != nil && it.step.action == runStatements:
			for _, s := range it.step.statements {
				line += "; " + strings.NewReplacer("`", "", " DEFINER=`root`@`%`", "", "@`%`", "").Replace(s.sql)
			}
		case it.Why != "":
			line += ": " + it.Why
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func TestDecisions(t *testing.T) {
	const view, procedure, account = objectstate.View, objectstate.Procedure, objectstate.Account
	rename := func(w *world) {
		w.scope.Rules.SourceDatabase, w.scope.Rules.TargetDatabase, w.table.Target.Database, w.target.databases = "shop", "copy", "copy", []string{"copy"}
	}
	for name, c := range map[string]struct {
		from, to server.Info
		arrange  func(w *world)
		want     string
	}{
		"a view follows the one that it uses": {mysql84, mysql84, func(w *world) {
			w.source.add(view, "a", " AS select 1 from `shop`.`z`")
			w.source.add(view, "z", " AS select 1")
		}, "z pending; CREATE VIEW shop.z AS select 1\na pending; CREATE VIEW shop.a AS select 1 from shop.z"},
		"views wait for their table": {mysql84, mysql84, func(w *world) {
			w.table.Live = false
			w.source.add(view, "a", " AS select 1 from `shop`.`z`")
			w.source.add(view, "z", " AS select 1 from `shop`.`t`")
		}, "z pending: shop.t is not live\na pending: the view shop.z is pending"},
		"a column that is withheld later": {mysql84, mysql84, func(w *world) {
			const body = " AS select `ssn` from `shop`.`t`"
			w.source.add(view, "v", body)
			w.target.add(view, "v", body)
			w.entries, w.table.Absent = w.plan().Entries(), []string{"ssn"}
		}, "v refused: it names the column ssn of shop.t, which is left out or renamed on the target"},
		"only ours is dropped": {mysql84, mysql84, func(w *world) {
			w.target.add(procedure, "ours", "() DO 1")
			w.target.add(procedure, "theirs", "() DO 1")
			w.own(procedure, "ours")
		}, "ours pending; DROP PROCEDURE IF EXISTS shop.ours"},
		"what cannot be seen is not dropped": {mysql84, mysql84, func(w *world) {
			w.target.add(procedure, "p", "() DO 1")
			w.own(procedure, "p")
			w.source.unseen = map[objectstate.Kind][]need{objectstate.Routines: needs("see", "", "SHOW_ROUTINE")}
		}, "p unchosen"},
		"a server's own way to print": {mysql57, mysql84, func(w *world) {
			w.source.add(objectstate.Function, "f", "() RETURNS int(11) RETURN _utf8'a'").mode = "NO_AUTO_CREATE_USER"
			w.target.add(objectstate.Function, "f", "() RETURNS int RETURN _utf8mb3'a'")
		}, "f in_step"},
		"a string that differs in case": {mysql84, mysql84, func(w *world) {
			w.source.add(procedure, "p", "() DO 'a'")
			w.target.add(procedure, "p", "() DO 'A'")
		}, "p refused: the target has one that differs from the source's, and that is not this pipeline's to replace"},
		"the way back rewrites nothing": {mariaDB, mysql84, func(w *world) {
			ours, theirs := w.source.add(view, "v", " AS select 1 + 1"), w.target.add(view, "v", " AS select (1 + 1)")
			w.entries = []objectstate.Entry{objectstate.Entry{ID: theirs.id, Target: ours.id, Pair: objectstate.Pair{Source: theirs.digest(), Target: ours.digest()}}.Reversed()}
		}, "v in_step"},
		"an event of ours that was enabled": {mariaDB, mariaDB, func(w *world) {
			w.source.add(objectstate.Event, "e", " DO DO 1").enabled = true
			w.target.add(objectstate.Event, "e", " DO DO 1").enabled = true
			w.own(objectstate.Event, "e")
		}, "e pending; CREATE OR REPLACE EVENT shop.e DISABLE DO DO 1"},
		"a mode of MariaDB's": {mariaDB, mysql84, func(w *world) { w.source.add(procedure, "p", "() DO 1").mode = "EMPTY_STRING_IS_NULL" },
			"p refused: MySQL 8.4.2 lacks its sql_mode EMPTY_STRING_IS_NULL"},
		"a renamed database": {mysql84, mysql84, func(w *world) {
			rename(w)
			w.source.add(procedure, "p", "() SELECT shop.t.id, 'shop.t', x.shop FROM shop.t")
		}, "p pending; CREATE PROCEDURE copy.p() SELECT copy.t.id, 'shop.t', x.shop FROM copy.t"},
		"its name in a prepared statement": {mysql84, mysql84, func(w *world) {
			rename(w)
			w.source.add(procedure, "p", "() PREPARE s FROM 'DELETE FROM shop.t'")
		}, "p refused: shop is copy on the target, and it may prepare a statement with that name"},
		"accounts of other databases, and ours": {mysql84, mysql84, func(w *world) {
			w.scope.Own, w.scope.ExcludedAccounts = []string{"repl"}, []string{"dba*@%"}
			for _, name := range []string{"repl", "dba1", "mysql.sys"} {
				w.source.addAccount(name, "SELECT ON *.*")
			}
			w.source.addAccount("other", "SELECT ON `shopping`.*")
			w.source.addAccount("app", "SELECT ON `sh%`.*", "INSERT ON `other`.*")
		}, "app pending; GRANT SELECT ON sh%.* TO app"},
		"grants elsewhere are kept": {mysql84, mysql84, func(w *world) {
			w.source.addAccount("app", "SELECT ON `shop`.*")
			w.target.addAccount("app", "SELECT, DROP ON `shop`.*", "SELECT ON `other`.*")
			w.own(account, "app")
		}, "app pending; REVOKE DROP ON shop.* FROM app"},
		"a privilege's other name": {mariaDB, mysql84, func(w *world) { w.source.addAccount("app", "BINLOG MONITOR ON *.*") }, "app pending; GRANT REPLICATION CLIENT ON *.* TO app"},
		"a privilege that 5.7 lacks": {mysql84, mysql57, func(w *world) { w.source.addAccount("app", "BACKUP_ADMIN ON *.*") },
			"app refused: it has the privilege BACKUP_ADMIN, which MySQL 5.7.20 lacks"},
		"a role on 5.7": {mysql84, mysql57, func(w *world) {
			w.source.addAccount("app", "`r`@`%`")
			w.source.addAccount("r", "SELECT ON `shop`.*").role = true
		}, "r refused: MySQL 5.7.20 has no such roles\napp refused: one of its roles is the account r@%, which the target cannot take"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(c.from, c.to)
			if c.arrange(w); w.outcome() != c.want {
				t.Errorf("got\n%s\nwant\n%s", w.outcome(), c.want)
			}
		})
	}
}

func TestClosestGrantCounts(t *testing.T) {
	s := newCatalog(mysql84, Source).Server
	s.held = slices.Concat(s.parseGrants("GRANT SELECT, TRIGGER ON `a%`.* TO me").grants, s.parseGrants("GRANT SELECT ON `a\\_b`.* TO me").grants)
	if s.has("TRIGGER", "a_b") || !s.has("TRIGGER", "axb") || s.has("SELECT", "b") {
		t.Error("a grant with a wildcard is taken for the closest, or for none")
	}
	if fix := s.explain(needs("", "a_c", "EVENT"))[0].Fix.SQL; fix != "GRANT EVENT, SELECT, TRIGGER ON `a\\_c`.* TO `me`@`%`" {
		t.Errorf("the fix is %s", fix)
	}
}

// refusing is a target that quotes each statement in its error.
type refusing struct{ Conn }

func (refusing) Exec(_ context.Context, statements ...string) error {
	if len(statements) == 0 {
		return nil
	}
	return server.Explain(&mysql.MySQLError{Number: 1064, Message: "near " + statements[0]})
}

func TestFailedCreationKeepsNoHashAndNoClaim(t *testing.T) {
	const canary = "CA11AB1E"
	w := newWorld(mysql84, mysql84)
	app := w.source.addAccount("app", "SELECT ON `shop`.*")
	without := app.digest()
	if app.hash = canary; app.digest() != without {
		t.Error("a digest depends on the hash")
	}
	app.plugin = "mysql_native_password"
	c := newConvergence(schema.Name{}, nil, zap.NewNop())
	if !c.adopt(w.plan()) || !c.plan.Entries()[0].Ours || !strings.Contains(c.queue[0].run.statements[0].sql, canary) {
		t.Fatal("the account is not claimed, and created with its hash")
	}
	if err := c.round(t.Context(), refusing{}); err != nil {
		t.Fatal(err)
	}
	// Someone else has been quicker.
	w.entries = c.plan.Entries()
	if w.entries[0].Ours || c.adopt(w.plan()) {
		t.Error("the account is still claimed, or is tried again")
	}
	stored, _ := json.Marshal(c.plan.Entries())
	if text := string(stored) + fmt.Sprint(c.failed); strings.Contains(text, canary) || !strings.Contains(text, "error 1064") {
		t.Errorf("the ledger has %s", text)
	}
}

func TestParseShowCreate(t *testing.T) {
	for shown, want := range map[string]object{
		"CREATE ALGORITHM=MERGE DEFINER=`view`@`%` SQL SECURITY INVOKER VIEW `d`.`v` (`a`) AS select 1": {
			id: objectstate.ID{Type: objectstate.View}, algorithm: "ALGORITHM=MERGE", modifiers: "SQL SECURITY INVOKER", body: " (`a`) AS select 1",
		},
		"CREATE DEFINER=`role` AGGREGATE FUNCTION `f`() RETURNS int RETURN 1":                     {id: objectstate.ID{Type: objectstate.Function}, modifiers: "AGGREGATE", body: "() RETURNS int RETURN 1"},
		"CREATE DEFINER=`a`@`%` trigger d.g before insert on d.t for each row follows h set @a=1": {id: objectstate.ID{Type: objectstate.Trigger}, body: " set @a=1"},
		"CREATE DEFINER=`a`@`%` EVENT `e` ON SCHEDULE AT 'x' ON COMPLETION PRESERVE DISABLE ON SLAVE COMMENT 'ENABLE' DO DO 1": {
			id: objectstate.ID{Type: objectstate.Event}, schedule: " ON SCHEDULE AT 'x' ON COMPLETION PRESERVE", body: " COMMENT 'ENABLE' DO DO 1",
		},
	} {
		if got := (object{id: want.id}); !got.parseShowCreate(shown) || got != want {
			t.Errorf("%s gives %+v", shown, got)
		}
	}
}
