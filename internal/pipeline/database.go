package pipeline

import (
	"cmp"
	"context"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/target"
)

// database follows CREATE, ALTER and DROP DATABASE. The target's database is
// never dropped: it may hold what others put there, even unseen by our account.
func (s *session) database(ctx context.Context, e *edit, d route.DDL) error {
	name := s.rules.Name(cmp.Or(d.Name, d.Logged.Database), "").Database
	if !s.rules.Reaches(name) {
		return nil
	}
	if d.Kind == ddl.DropDatabase || d.Replace {
		for _, t := range s.every() {
			if t.Source.Database != name || !s.tracks(t) {
				continue
			}
			if err := s.dropLogged(ctx, e, d, t.Source); err != nil {
				return err
			}
		}
		delete(s.collations, name)
		if e.Done.Collations = s.collations; !d.Replace {
			return nil
		}
	}
	if d.Conditional && (s.collations[name] != "" || !s.joined) { // it is logged even when the database existed
		return nil
	}
	collation, err := s.defaultCollation(ctx, d)
	if collation == "" {
		return err
	}
	s.collations[name], e.Done.Collations = collation, s.collations
	if !s.Config.CreateTables || s.rules.Shapes() { // then a table tells which database it needs
		return nil
	}
	// No table relies on these, so the target may refuse them.
	sql := s.createDatabaseSQL(s.rules.Database(name), name)
	e.replay(target.Step{SQL: sql, Session: unchecked})
	if mapped := s.rules.Collation(collation); mapped != "" {
		e.replay(target.Step{SQL: "ALTER DATABASE " + server.Ident(s.rules.Database(name)) + " COLLATE " + server.String(mapped), Session: unchecked})
	}
	return nil
}

// defaultCollation is what a statement makes a database's default; "" if it leaves that alone.
func (s *session) defaultCollation(ctx context.Context, d route.DDL) (string, error) {
	charset, collation := d.DatabaseDefaults()
	id := d.Logged.Session.ServerCollation
	switch {
	case collation != "" && collation != "default":
		return s.source.Spelled(ctx, charset, collation)
	case charset == "utf8mb4" && d.Logged.Session.UTF8MB4Collation != 0:
		id = d.Logged.Session.UTF8MB4Collation
	case charset != "" && charset != "default":
		return s.source.Spelled(ctx, charset, "")
	case charset == "" && collation == "" && d.Kind == ddl.AlterDatabase:
		return "", nil
	}
	c, err := s.source.Collation(ctx, id)
	return c.Name, err
}

// createDatabaseSQL makes a database of the target, with the default of one of the source's.
func (s *session) createDatabaseSQL(database, like string) string {
	statement := "CREATE DATABASE IF NOT EXISTS " + server.Ident(database)
	if collation := s.rules.Collation(s.collations[like]); collation != "" {
		statement += " COLLATE " + server.String(collation)
	}
	return statement
}

// hasDatabase spares the grant that CREATE DATABASE IF NOT EXISTS would need.
func hasDatabase(ctx context.Context, conn *server.Conn, database string) (bool, error) {
	name := server.String(database)
	found, err := server.Value[bool](ctx, conn.Conn, "SELECT 1 FROM information_schema.schemata WHERE schema_name="+name+" AND HEX(schema_name)=HEX("+name+")")
	return found, fault.At("target", err)
}

// needDatabase makes a table's database if the target lacks it.
func (s *session) needDatabase(ctx context.Context, e *edit, t *table) error {
	return s.leader.Use(func(store *target.Store) error {
		found, err := hasDatabase(ctx, store.Conn, t.Target.Database)
		if !found && err == nil && !s.Config.CreateTables {
			return errMissing("the database " + t.Target.Database)
		}
		if !found {
			e.repeatable(s.createDatabaseSQL(t.Target.Database, t.Source.Database))
		}
		return err
	})
}
