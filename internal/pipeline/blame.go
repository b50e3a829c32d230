package pipeline

import (
	"context"
	"errors"
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/schema"
)

// blame names the source transaction that a permanent failure came from. It is
// one of those after the stored position, of which the batch at hand adds some.
// While there are several, they are replayed again in smaller batches, each committed.
func (s *session) blame(err error, more int) error {
	f := *fault.From(err)
	if f.Code.Transient() || f.Code == fault.Paused || errors.Is(err, errAgain) {
		return err
	}
	if suspects := s.uncommitted + s.inFlight + more; suspects > 1 {
		s.narrow = binlog.BatchLimit{Transactions: suspects, MaxPerBatch: max(1, suspects/8)}
		s.Log.Warn("looking for the transaction at fault", zap.Int("among", suspects), zap.String("code", string(f.Code)), zap.String("cause", f.Message))
		return errAgain
	}
	f.Position = s.stored.String()
	return &f
}

// contain has the next attempt set aside the table that an error is about, if
// that gets past it: for a new copy where one mends it, else as the policy says.
func (s *session) contain(err error) error {
	f := fault.From(err)
	if s.hindersCascade(f) {
		s.culprit = f
		return errAgain
	}
	switch f.Code {
	case fault.TargetNotEmpty, fault.TargetMismatch, fault.TargetDrift, fault.KeyCollision, fault.SchemaRefused, fault.DefinitionMismatch,
		fault.Unsupported, fault.WriteRejected, fault.RowTooLarge, fault.BinlogRowImage, fault.ParentNotChosen, fault.TableMissing, fault.MappingRefused, fault.ServerError:
		if t := s.named(f.Table); s.Config.Quarantine && s.hasState && t != nil && t.Plan.Quarantine == nil {
			s.culprit = f
			return errAgain
		}
	default:
	}
	return err
}

// hindersCascade reports whether a cascade failed for a parent row that is not on
// the target, or for a child row that a skipped change has left there.
func (s *session) hindersCascade(f *fault.Error) bool {
	t := s.named(f.Table)
	return t.live() && (server.Number(f) == server.ErrNoParent ||
		server.Number(f) == server.ErrHasChild && slices.ContainsFunc(s.group(t), func(m *table) bool { return m.Plan.Dirty }))
}

// setAside does what contain has asked for.
func (s *session) setAside(e *edit) {
	cause := s.culprit
	if s.culprit = nil; cause == nil {
		return
	}
	switch t := s.named(cause.Table); {
	case t == nil:
	case s.hindersCascade(cause):
		s.recopy(e, t, "a foreign key on the target keeps a cascade from being repeated")
	default:
		s.quarantine(e, t, cause)
	}
}

func (s *session) named(name string) *table {
	for t := range s.each {
		if t.Source.String() == name {
			return s.first(t.Source)
		}
	}
	return nil
}

// quarantine stops following a table, and those that a cascade joins to it. Their rows stay as they are.
func (s *session) quarantine(e *edit, t *table, cause *fault.Error) {
	members := s.of(t.Source)
	for _, member := range append(members, s.group(members[0])...) {
		if member.Plan.Quarantine == cause {
			continue
		}
		s.restart(e, member, false)
		member.Break()
		s.dropShadow(e, member)
		member.Phase, member.Plan.Requested, member.Plan.First, member.Plan.Quarantine = target.Stale, false, false, cause
		s.Log.Error("quarantining a table", append(faultFields(cause), zap.Stringer("quarantined", member.Source))...)
	}
}

// shielded reports whether a table is quarantined and its policy would refuse to
// lose it. Then the source's DROP or RENAME leaves it alone.
func (s *session) shielded(name schema.Name) bool {
	return slices.ContainsFunc(s.of(name), func(t *table) bool { return t.Plan.Quarantine != nil }) && s.rules.Policy(name).Refuses()
}

// streamFailed gets past a failure that copying one table mends.
func (s *session) streamFailed(ctx context.Context, err error) error {
	if cascade, ok := errors.AsType[*unloggedCascade](err); ok {
		return s.cascadeNotLogged(ctx, cascade)
	}
	failure, ok := errors.AsType[*binlog.TableError](err)
	if !ok && fault.Is(err, fault.BinlogFormat) {
		return s.blame(err, 1)
	}
	if !ok {
		return err
	}
	name := s.rules.Name(failure.Table.Database, failure.Table.Table)
	records := s.of(name)
	mends := errors.Is(err, binlog.ErrNewLabel) || errors.Is(err, errStranger) || !slices.ContainsFunc(records, (*table).live)
	switch f := fault.From(err); f.Code {
	case fault.BinlogRowImage:
		mends = len(records) > 0 && all(records, func(t *table) bool { return t.Definition == nil })
	case fault.ParentNotChosen: // the parent may have been out of the selection only for a while
		t := s.named(f.Table)
		if mends = t != nil && s.parentsChosen(ctx, t); mends {
			name = t.Source
		}
	default:
	}
	if !mends {
		return s.blame(fault.About(name, err), 1)
	}
	if err := s.abandonTransaction(ctx); err != nil {
		return err
	}
	e := &edit{}
	if len(s.of(name)) > 0 {
		s.recopyAll(e, name, fault.From(err).Message)
	} else if err := s.admit(ctx, e, name); err != nil {
		return err
	}
	if err := s.carryOut(ctx, e); err != nil {
		return err
	}
	return s.openStream(ctx)
}

// abandonTransaction rolls back the source transaction that is open. Its rows come again once the stream is reopened.
func (s *session) abandonTransaction(ctx context.Context) error {
	if err := s.leader.Rollback(ctx); err != nil {
		return err
	}
	s.open, s.applied, s.main.part, s.inFlight = false, false, 0, 0
	clear(s.written)
	clear(s.counts)
	maps.DeleteFunc(s.prepared, func(_ string, p *prepared) bool { return p.open })
	return nil
}

func (s *session) parentsChosen(ctx context.Context, t *table) bool {
	now, err := s.source.Definition(ctx, t.Source)
	return server.Absent(err) || err == nil && s.rules.Orphans(now) == nil
}

// onlyTransient returns an error that a retry may cure, and nil in place of any other.
func onlyTransient(err error) error {
	if err != nil && fault.From(err).Code.Transient() {
		return err
	}
	return nil
}
