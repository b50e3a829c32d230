package schemachange

import (
	"cmp"
	"context"

	"github.com/replicatord/replicatord/internal/copyplan"
	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/translate"
)

// followDatabase follows CREATE, ALTER and DROP DATABASE. The target's database is
// never dropped: it may hold what others have put there, even unseen by our account.
func (f *Follower) followDatabase(ctx context.Context, c *tableset.SchemaChange, d translate.DDL) error {
	rules, collations := f.Tables.Rules, f.Tables.Collations
	name := rules.SourceName(cmp.Or(d.Name, d.Logged.Database), "").Database
	if !rules.CoversDatabase(name) {
		return nil
	}
	if d.Kind == ddl.DropDatabase || d.Replace {
		for _, t := range f.Tables.List() {
			if t.Source.Database != name || !f.Tables.Tracks(t) {
				continue
			}
			if err := f.dropLogged(ctx, c, d, t.Source); err != nil {
				return err
			}
		}
		delete(collations, name)
		f.Tables.Listing.SetEncrypting(name, false)
		c.SaveCollations()
		if !d.Replace {
			return nil
		}
	}
	f.followDefaultEncryption(d, name)
	// IF NOT EXISTS is logged even when the database existed. On a relay alone the stored list must do: a wrong default shows when
	// the definitions of the new tables are compared.
	if d.Conditional && (collations[name] != "" || !f.Tables.AllAdmitted()) {
		return nil
	}
	collation, err := f.Interpreter.defaultCollation(ctx, d)
	if collation == "" {
		return err
	}
	collations[name] = collation
	c.SaveCollations()
	if !f.CreateTables || rules.HasMappings() { // With mappings, only a table tells which database it needs.
		return nil
	}
	// No table relies on these, so the target may refuse them.
	c.AddReplayed(target.Step{SQL: f.Tables.CreateDatabaseSQL(rules.TargetDatabaseOf(name), name), Session: tableset.ChecksOff})
	if mapped := f.Tables.Servers.TargetCollation(collation); mapped != "" {
		c.AddReplayed(target.Step{SQL: "ALTER DATABASE " + server.Ident(rules.TargetDatabaseOf(name)) + " COLLATE " + server.String(mapped), Session: tableset.ChecksOff})
	}
	return nil
}

// followDefaultEncryption notes what CREATE or ALTER DATABASE makes of the encryption of new tables. CREATE DATABASE IF NOT EXISTS
// may have done nothing, so it never counts against encryption.
func (f *Follower) followDefaultEncryption(d translate.DDL, database string) {
	stated := ddl.EncryptionOf(ddl.Options(d.Tokens))
	encrypts := stated == ddl.Encrypted || stated == ddl.EncryptionUnstated && d.Logged.Session.EncryptsByDefault
	switch {
	case d.Kind == ddl.AlterDatabase && stated == ddl.EncryptionUnstated:
	case d.Conditional && (!encrypts || f.Tables.Collations[database] != ""):
	default:
		f.Tables.Listing.SetEncrypting(database, encrypts)
	}
}

// needDatabase creates a table's database if the target lacks it.
func (f *Follower) needDatabase(ctx context.Context, c *tableset.SchemaChange, t *tableset.Table) error {
	switch found, err := f.Target.HasDatabase(ctx, t.Target.Database); {
	case found || err != nil:
		return err
	case !f.CreateTables:
		return copyplan.ErrMissing("the database " + t.Target.Database)
	}
	c.AddRepeatable(f.Tables.CreateDatabaseSQL(t.Target.Database, t.Source.Database))
	return nil
}
