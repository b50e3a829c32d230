package target

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/tablestate"
)

// ErrPaused is the fault for work that a pause keeps from being done.
func ErrPaused() error {
	return fault.New(fault.Paused, "the pipeline is paused", "run `replicatord resume`")
}

// SetPaused changes the flag that every writing transaction reads with the
// token. So once a pause returns, nothing commits and no DDL runs.
func (s *Store) SetPaused(ctx context.Context, paused bool) error {
	err := s.limit(ctx, time.Second)
	for again := err == nil; again; again = server.Contended(err) {
		err = s.Exec(ctx, fmt.Sprintf("UPDATE %s SET paused=%t%s", s.table(leasesTable), paused, s.mine()))
	}
	if err != nil || !paused {
		return at(err)
	}
	for _, l := range lanes {
		if err := s.await(ctx, s.lock(l.lock)); err != nil {
			return at(err)
		}
	}
	err = s.Exec(ctx, s.releaseDDL())
	return at(err)
}

// prepareToDepose readies the session of a command that deposes the leader and does not lead itself. Its lock guards nothing. It
// tells the leader why its sessions are being killed, until the emptied token does.
func (s *Store) prepareToDepose(ctx context.Context) error {
	return s.Exec(ctx, s.limitSQL(time.Second), "DO GET_LOCK("+s.lock("command")+", 0)")
}

// Forget deposes the leader, and removes all of the state but which tables are ours.
func (s *Store) Forget(ctx context.Context) error {
	if err := s.prepareToDepose(ctx); err != nil {
		return at(err)
	}
	return at(s.depose(ctx, func(string) error {
		// The row lock comes first, so that what is read next is final.
		if err := s.Exec(ctx, "ROLLBACK", "BEGIN", "UPDATE "+s.table(leasesTable)+" SET token='', paused=FALSE"+s.mine()); err != nil {
			return err
		}
		if err := s.checkNoSwitch(ctx); err != nil {
			return err
		}
		tables, err := s.owned(ctx)
		u := Update{Tables: tables}
		if err == nil {
			u.Withheld, err = s.withheldAtReset(ctx)
		}
		if err == nil {
			err = s.store(ctx, u)
		}
		if err == nil {
			err = s.Exec(ctx, s.forgetProgressSQL()...)
		}
		if err != nil {
			return err
		}
		return s.Exec(ctx, "COMMIT", s.releaseDDL())
	}))
}

// owned returns the records of our tables, set for a first copy.
func (s *Store) owned(ctx context.Context) ([]*tablestate.Table, error) {
	tables, err := s.loadTables(ctx)
	if err != nil {
		return nil, err
	}
	state, script := &State{}, s.Script()
	s.askPipeline(script, state)
	if err = script.Run(ctx); errors.Is(err, errNone) || fault.Is(err, fault.StateUnreadable) {
		err, state.Intent = nil, nil
	}
	if state.Intent != nil { // its DDL may have made or renamed tables
		for _, t := range state.Intent.Done.Tables {
			if !slices.ContainsFunc(tables, func(other *tablestate.Table) bool { return other.Slot() == t.Slot() }) {
				tables = append(tables, t)
			}
		}
	}
	tables = slices.DeleteFunc(tables, func(t *tablestate.Table) bool { return t.State() == tablestate.Detached })
	for _, t := range tables {
		if err == nil {
			*t, err = t.Apply(tablestate.RefreshRequested{NewPosition: true})
		}
	}
	return tables, err
}

// Leftovers returns the records that a pipeline without a state has from before a reset.
func (s *Store) Leftovers(ctx context.Context) ([]*tablestate.Table, error) {
	if found, err := s.Exists(ctx); !found {
		return nil, at(err)
	}
	tables, err := s.loadTables(ctx)
	return tables, at(err)
}
