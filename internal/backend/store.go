package backend

import (
	"cmp"
	"context"
	"errors"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/copyplan"
	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/internal/withheld"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Store is a session's connection to the target.
type Store struct {
	inspector
	// Raw may be used directly only as long as this instance does not lead.
	Raw *target.Store

	config *config.Config
	// leader is set once the connection is a leader's, whose keep-alive shares it.
	leader *target.Leader
}

func (s *Store) use(use func(*target.Store) error) error {
	if s.leader != nil {
		return s.leader.Use(use)
	}
	return use(s.Raw)
}

// read asks the store a question.
func read[T any](ctx context.Context, s *Store, question func(*target.Store, context.Context) (T, error)) (answer T, err error) {
	err = s.use(func(raw *target.Store) (err error) {
		answer, err = question(raw, ctx)
		return err
	})
	return answer, err
}

// Info describes the server.
func (s *Store) Info() server.Info { return s.Raw.Info }

// Close disconnects.
func (s *Store) Close() { s.Raw.Close() }

// Load returns the pipeline's state at one moment, or nil if it has none.
func (s *Store) Load(ctx context.Context, withDefinitions bool) (*target.State, error) {
	return read(ctx, s, func(raw *target.Store, ctx context.Context) (*target.State, error) {
		return raw.Load(ctx, withDefinitions)
	})
}

// Work returns what other commands have requested.
func (s *Store) Work(ctx context.Context) (target.Work, error) {
	return read(ctx, s, (*target.Store).Work)
}

// Cutover returns the target's record of one.
func (s *Store) Cutover(ctx context.Context) (cutoverstate.Record, error) {
	record, err := read(ctx, s, (*target.Store).Cutover)
	return record, fault.At("target", err)
}

// Leftovers returns the records that a pipeline without a state has from before a reset.
func (s *Store) Leftovers(ctx context.Context) ([]*tablestate.Table, error) {
	return read(ctx, s, (*target.Store).Leftovers)
}

// Claims returns the tables that other pipelines write.
func (s *Store) Claims(ctx context.Context) (map[schema.Name]target.Claim, error) {
	return read(ctx, s, (*target.Store).Claims)
}

// Collations maps each collation to the target's spelling of it.
func (s *Store) Collations(ctx context.Context) (map[string]string, error) {
	return read(ctx, s, (*target.Store).Collations)
}

// Demands returns what the target's settings ask of its tables.
func (s *Store) Demands(ctx context.Context) (translate.Demands, error) {
	return ask(ctx, s.inspector, func(conn *server.Conn) (translate.Demands, error) { return check.Demands(ctx, conn) })
}

// Namesakes finds the other pipelines' records for a slot.
func (s *Store) Namesakes(ctx context.Context, slot schema.Name) ([]target.Namesake, error) {
	return read(ctx, s, func(raw *target.Store, ctx context.Context) ([]target.Namesake, error) {
		return raw.Namesakes(ctx, slot)
	})
}

// Withheld returns the stored ledger, or nil, and the fingerprint of the last leader's settings.
func (s *Store) Withheld(ctx context.Context) (ledger *withheld.Ledger, settings map[string]string, err error) {
	err = s.use(func(raw *target.Store) (err error) {
		ledger, settings, err = raw.Withheld(ctx)
		return err
	})
	return ledger, settings, err
}

// IsSameServer reports whether the source is this very server.
func (s *Store) IsSameServer(ctx context.Context, src session.Source) (bool, error) {
	if info := src.Profile().Info; info.Relay {
		return info.Instance == s.Info().Instance, nil
	}
	return ask(ctx, s.inspector, func(conn *server.Conn) (bool, error) { return check.SameServer(ctx, RawSource(src).Conn, conn) })
}

// CheckStateFits fails unless the state can be kept on the target.
func (s *Store) CheckStateFits(ctx context.Context) error {
	return s.use(func(raw *target.Store) error {
		found, err := raw.Exists(ctx)
		needs := check.Rows()
		switch {
		case found:
		case s.config.CreateTables || err != nil:
			needs = append(needs, check.Create)
		default:
			err = copyplan.ErrMissing("the state database " + s.config.StateDatabase)
		}
		expectsCutover := len(s.config.Objects.Kinds) > 0 || s.config.Cutover.Hook != "" || s.config.Cutover.Fence != ""
		return errors.Join(check.Writable(ctx, raw.Conn, raw.StateTable(), expectsCutover), cmp.Or(check.Grants(ctx, raw.Conn, raw.StateTable(), needs...), err))
	})
}
