package reach

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/stream"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Source is what this package asks the source, beside reading its binlog. *source.Source documents the methods.
type Source interface {
	Head(ctx context.Context) (position.Position, error)
	Files(ctx context.Context) ([]source.File, error)
	Relation(ctx context.Context, name schema.Name, written bool) (source.Relation, error)
}

// Verdict says which tables a statement may have changed.
type Verdict struct {
	Tables []*tableset.Table
	// Why is set if they include some that the statement neither names nor reaches by a cascade.
	Why string
	// Grant is the statement, up to its TO, that would let the source account look for a proof. It is "" if none is missing.
	Grant string
	// Unanswered is set if a proof was not looked for, because the session is on a relay alone.
	Unanswered error
}

// Statements finds the tables that the writes which were logged as statements may have changed.
type Statements struct {
	Source Source
	Binlog *stream.Binlog
	Tables *tableset.Set
	// Filtered is set if the source has a binlog filter, which may leave DDL out.
	Filtered bool

	relations map[use]lookup
	ahead     ddlAhead
}

// use is a name in a statement.
type use struct {
	name    schema.Name
	written bool
}

// lookup is what the catalog has shown, and the end of the binlog right after that.
type lookup struct {
	relation source.Relation
	at       position.Position
}

// Forget must be called when replay passes DDL, or leaves out a part of the binlog.
func (s *Statements) Forget() { clear(s.relations) }

// Written returns the tables that a statement may have changed. Replay must have just read it, so that only its own transaction
// lies between it and the position.
func (s *Statements) Written(ctx context.Context, d translate.DDL, at position.Position) (Verdict, error) {
	v, err := s.throughCatalog(ctx, d, at)
	if !d.Logged.Session.UsedTemporaryTable {
		return v, err
	}
	for _, t := range s.Tables.PossibleMergeParts() { // No catalog shows a temporary table's engine.
		if !slices.Contains(v.Tables, t) {
			v.Tables, v.Why = append(v.Tables, t), cmp.Or(v.Why, "it used a temporary table, which may have been a MERGE table")
		}
	}
	return v, err
}

// throughCatalog returns the tables that a statement may have changed, other than through a temporary table.
func (s *Statements) throughCatalog(ctx context.Context, d translate.DDL, at position.Position) (v Verdict, err error) {
	candidates, listed := s.inListedDatabases(d)
	if len(candidates) == 0 {
		return v, nil
	}
	access := d.Access()
	var uses []use
	var written []schema.Name
	for i, ref := range slices.Concat(access.Written, access.Read) {
		u := use{name: d.Table(ref), written: i < len(access.Written)}
		if u.written {
			written = append(written, u.name)
		}
		if u.written || !tableset.IsLive(s.Tables.First(u.name)) {
			uses = append(uses, u)
		}
	}
	v.Why = access.Opaque
	for i := 0; i < len(uses) && v.Why == "" && err == nil; i++ {
		v, err = s.checkUse(ctx, uses[i], d.Logged.Session.UsedTemporaryTable, at)
	}
	switch {
	case v.Why != "":
		v.Tables = candidates
	case access.Cascades:
		v.Tables = withCascades(s.Tables, written, !listed)
	default:
		v.Tables = slices.DeleteFunc(candidates, func(t *tableset.Table) bool { return !slices.Contains(written, t.Source) })
	}
	return v, err
}

// inListedDatabases returns the tables of the databases that the event lists, or all tables if it lists none.
func (s *Statements) inListedDatabases(d translate.DDL) (_ []*tableset.Table, listed bool) {
	databases := map[string]bool{}
	if slices.Contains([]string{"INSERT", "REPLACE", "UPDATE", "DELETE", "LOAD"}, d.Verb) {
		for _, database := range d.Logged.Databases {
			databases[d.Rules.SourceName(database, "").Database] = true
		}
	}
	listed = len(databases) > 0
	return slices.DeleteFunc(s.Tables.List(), func(t *tableset.Table) bool { return listed && !databases[t.Source.Database] }), listed
}

// checkUse returns a verdict without tables. Its Why is empty if the name was that of a plain or a temporary table.
func (s *Statements) checkUse(ctx context.Context, u use, usedTemporaryTable bool, at position.Position) (v Verdict, _ error) {
	relation, err := s.lookUp(ctx, u, at)
	switch {
	case fault.Is(err, fault.SourceNeeded) && u.name.Database == "mysql": // as for a hidden one
	case fault.Is(err, fault.SourceNeeded):
		v.Why, v.Unanswered = fmt.Sprintf("the source could not be asked whether %s is a view or has triggers", u.name), err
	case err != nil:
		v.Why = "the binlog after it cannot be read"
		return v, fault.OnlyTransient(err) // Replay will meet the same event, and knows what to do about it.
	case relation == source.Hidden && u.name.Database == "mysql":
		// Managed services write their own tables there by statement, and show them to no account.
	case relation == source.Hidden:
		v.Why = fmt.Sprintf("the source account cannot see whether %s is a view or has triggers", u.name)
		v.Grant = "GRANT SELECT ON " + server.Ident(u.name.Database) + ".*"
		if u.written {
			v.Grant = "GRANT SELECT, TRIGGER ON " + server.Ident(u.name.Database) + ".*"
		}
	case relation == source.TableWithTriggers:
		v.Why = fmt.Sprintf("%s has triggers", u.name)
	case relation == source.Indirect:
		v.Why = fmt.Sprintf("%s is a view, or stands for other tables", u.name)
	case s.Filtered:
		v.Why = "the source's binlog filter may have left out a later change of its tables"
	case relation == source.Absent && !usedTemporaryTable, s.ahead.changes(u, at):
		v.Why = fmt.Sprintf("%s may have been a view or have had triggers then", u.name)
	}
	return v, nil
}

// lookUp returns what the catalog shows. By then, ahead holds all DDL between a position and that look.
func (s *Statements) lookUp(ctx context.Context, u use, at position.Position) (source.Relation, error) {
	last, known := s.relations[u]
	if known && !at.Passed(last.at) {
		return last.relation, nil
	}
	relation, err := s.Source.Relation(ctx, u.name, u.written)
	if err != nil {
		return relation, err
	}
	head, err := s.Source.Head(ctx)
	// Replay has passed no DDL since the last look. So if the catalog agrees with that, what follows the statement does not matter.
	if (!known || last.relation != relation) && (relation == source.PlainTable || relation == source.Absent) && err == nil {
		err = s.ahead.scan(ctx, s.Binlog, at, head)
	}
	if err != nil {
		return relation, err
	}
	if s.relations == nil {
		s.relations = map[use]lookup{}
	}
	s.relations[u] = lookup{relation: relation, at: head}
	return relation, nil
}

// ddlAhead holds the DDL that replay has yet to reach, and that may have made a view or a table with triggers into a plain
// table. It goes by single words in lower case, which takes in more names than it must.
type ddlAhead struct {
	scanned position.Position
	// These hold the end of the last statement about a table or view, a database, and the triggers of a database.
	tables, databases, triggers map[string]position.Position
}

func newDDLAhead(from position.Position) ddlAhead {
	return ddlAhead{scanned: from, tables: map[string]position.Position{}, databases: map[string]position.Position{}, triggers: map[string]position.Position{}}
}

func (a *ddlAhead) changes(u use, at position.Position) bool {
	after := func(ends map[string]position.Position, word string) bool {
		end, found := ends[strings.ToLower(word)]
		return found && !at.Passed(end)
	}
	return after(a.tables, u.name.Table) || after(a.databases, u.name.Database) || u.written && after(a.triggers, u.name.Database)
}

// scan reads each part of the binlog once, however many statements ask.
func (a *ddlAhead) scan(ctx context.Context, log *stream.Binlog, from, until position.Position) error {
	if a.tables == nil || from.Passed(a.scanned) {
		*a = newDDLAhead(from)
	}
	if a.scanned.Passed(until) {
		return nil
	}
	err := log.Scan(ctx, log.Range(a.scanned, until, stream.NoTables), func(b *change.Batch, d *translate.DDL) error {
		if d != nil && b.Open {
			a.note(d, until)
		} else if d != nil {
			a.note(d, b.End)
		}
		return nil
	})
	if err == nil {
		a.scanned = until
	}
	return err
}

func (a *ddlAhead) note(d *translate.DDL, end position.Position) {
	noteNames := func(ends map[string]position.Position) {
		for _, t := range d.Tokens {
			if t.IsName() {
				ends[strings.ToLower(t.Text)] = end
			}
		}
	}
	switch object := d.DefinesViewOrTrigger(); {
	case d.Verb == "CREATE" && !d.Replace: // What it has made shows in the catalog, and it has removed nothing.
	case object == "TRIGGER":
		noteNames(a.triggers)
		a.triggers[strings.ToLower(d.Logged.Database)] = end
	case object == "VIEW":
		noteNames(a.tables)
	case d.Kind == ddl.CreateDatabase || d.Kind == ddl.DropDatabase:
		a.databases[strings.ToLower(d.Name)] = end
	case d.Logged.Writes && d.Verb != "CREATE", d.Kind == ddl.Truncate:
	case d.Kind == ddl.AlterTable && len(d.Changed()) == 1 && !d.Has("ENGINE"):
	case d.Kind == ddl.Unknown:
		noteNames(a.tables)
		noteNames(a.databases)
	default:
		for _, ref := range d.Changed() {
			a.tables[strings.ToLower(ref.Table)] = end
		}
	}
}
