package target

import (
	"context"
	"fmt"
	"time"

	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// The ledger of objects is stored like that of withheld data, in rows of replicatord_tables without a database.
const (
	objectsRow = "objects"
	// preparedRow lists the objects that the SQL of `plan` creates. That runs without the lease, and so must not write the ledger.
	preparedRow = "prepared objects"
)

// Trial is the table on which the pipeline's triggers are tried.
func (c Config) Trial() schema.Name {
	return schema.Name{Database: c.StateDatabase, Table: c.helper("trial", schema.Name{})}
}

func (c Config) objectRowSQL(name, plan string) string {
	return fmt.Sprintf("REPLACE INTO %s VALUES (%s, '', %s, '', '', NULL, %s, NULL, 0, FALSE, %s, NULL)",
		c.table(tablesTable), server.String(c.Pipeline), server.String(name), server.String(string(tablestate.PhaseDetached)), plan)
}

func (c Config) objectsSQL(ledger *objectstate.Ledger) []string {
	statements := []string{c.objectRowSQL(objectsRow, encode(ledger))}
	if len(ledger.Prepared) > 0 {
		statements = append(statements, "DELETE FROM "+c.table(tablesTable)+c.record(schema.Name{Table: preparedRow}))
	}
	return statements
}

// PreparedObjectsSQL tells the leader that these objects are the pipeline's, although someone else creates them.
func (c Config) PreparedObjectsSQL(entries []objectstate.Entry) string {
	return c.objectRowSQL(preparedRow, encode(&entries))
}

func (s *Store) askObjects(script *server.Script, into **objectstate.Ledger) {
	script.Ask("SELECT target_table, plan FROM "+s.table(tablesTable)+s.mine()+" AND target_database='' AND target_table IN ("+
		server.List([]string{objectsRow, preparedRow}, server.String)+")", func(r server.Result) (err error) {
		ledger := &objectstate.Ledger{}
		for name, plan := range r.Pairs() {
			if *into = ledger; name == objectsRow {
				err = decode(plan, ledger)
			} else {
				err = decode(plan, &ledger.Prepared)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Objects returns the stored ledger of objects, or nil. Like that of withheld data, it outlasts a reset.
func (s *Store) Objects(ctx context.Context) (ledger *objectstate.Ledger, _ error) {
	if found, err := s.Exists(ctx); !found {
		return nil, at(err)
	}
	script := s.Script()
	s.askObjects(script, &ledger)
	err := script.Run(ctx)
	return ledger, at(err)
}

// DefineBriefly is Define for work that can be left for later. Its statements wait for a metadata lock for a second.
func (l *Leader) DefineBriefly(ctx context.Context, work func(*DDLSession) error) error {
	return l.defineOnSpare(ctx, time.Second, work)
}

// AwaitedObjects says what keeps the objects that the last leader has chosen from being settled as of a position, or returns "".
func (s *State) AwaitedObjects(goal position.Position) string {
	return s.Objects.Awaited(objectstate.Selection(s.Settings), goal)
}
