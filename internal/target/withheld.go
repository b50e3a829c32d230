package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/withheld"
	"github.com/replicatord/replicatord/pkg/schema"
)

// The ledger of withheld data is stored in replicatord_tables, as the plan of a detached row with an
// empty name, which no table can have. There it outlasts a reset, and needs no DDL to come into being.

// notLedger is the condition that leaves that row out.
const notLedger = " AND target_database<>''"

// Withheld returns the stored ledger, or nil if there is none, and the last leader's settings.
func (s *Store) Withheld(ctx context.Context) (ledger *withheld.Ledger, settings map[string]string, err error) {
	if found, err := s.Exists(ctx); !found {
		return nil, nil, at(err)
	}
	records, err := server.Records(ctx, s.Conn.Conn, fmt.Sprintf("SELECT (SELECT plan FROM %s%s) ledger, (SELECT conduct FROM %s%s) conduct",
		s.table(tablesTable), s.record(schema.Name{}), s.table(leasesTable), s.mine()))
	if err != nil {
		return nil, nil, at(err)
	}
	err = cmp.Or(decode(records[0]["ledger"], &ledger), decode(records[0]["conduct"], &settings))
	return ledger, settings, at(err)
}

// withheldAtReset returns the ledger with the position that is about to be forgotten, so that
// the next leader can follow the statements since. It is nil if there is nothing to store.
func (s *Store) withheldAtReset(ctx context.Context) (*withheld.Ledger, error) {
	state, script := &State{}, s.Script()
	s.askPipeline(script, state)
	ledger, _, err := s.Withheld(ctx)
	if err == nil {
		err = script.Run(ctx)
	}
	if errors.Is(err, errNone) || fault.Is(err, fault.StateUnreadable) {
		return nil, nil
	}
	ledger.OpenGap(&state.Position)
	return ledger.TakeChanged(), err
}

func (c Config) ledgerSQL(ledger *withheld.Ledger) string {
	return fmt.Sprintf("REPLACE INTO %s VALUES (%s, '', '', '', '', NULL, %s, NULL, 0, FALSE, %s, NULL)",
		c.table(tablesTable), server.String(c.Pipeline), server.String(string(tablestate.PhaseDetached)), encode(ledger))
}

// AmendWithheld deposes the leader, and stores the ledger that amend returns. The tables
// that are held back become pending, so that `wait` waits for the next leader to judge them again.
func (s *Store) AmendWithheld(ctx context.Context, amend func() (*withheld.Ledger, error)) error {
	if err := cmp.Or(s.ensureFormat(ctx), s.prepareToDepose(ctx)); err != nil {
		return at(err)
	}
	return at(s.depose(ctx, func(string) error {
		// The row lock comes first, so that what is read next is final.
		if err := s.Exec(ctx, "ROLLBACK", "BEGIN", "UPDATE "+s.table(leasesTable)+" SET token=''"+s.mine()); err != nil {
			return err
		}
		ledger, err := amend()
		if err != nil {
			return err
		}
		tables, err := s.loadTables(ctx)
		if err != nil {
			return err
		}
		u := Update{Withheld: ledger}
		for _, t := range tables {
			if !t.HeldBack() {
				continue
			}
			if *t, err = t.Apply(tablestate.Released); err != nil {
				return err
			}
			u.Tables = append(u.Tables, t)
		}
		if err := s.store(ctx, u); err != nil {
			return err
		}
		// Clearing the error wakes an instance that rests after it was refused.
		wake := "UPDATE " + s.table(pipelinesTable) + " SET error=NULL" + s.mine() +
			fmt.Sprintf(" AND (LOCATE(%s, error) OR LOCATE(%s, error))", server.String(string(fault.WithholdsLess)), server.String(string(fault.MaskKeyDiffers)))
		return s.Exec(ctx, wake, "COMMIT", s.releaseDDL())
	}))
}
