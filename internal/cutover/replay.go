package cutover

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/copier"
	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/encoding/lineage"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/schedule"
	"github.com/replicatord/replicatord/internal/schemachange"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/verify"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Replay is a leader's session as a [Pipeline].
type Replay struct {
	// LockProber is the target's.
	schemachange.LockProber
	Head     func(ctx context.Context) (position.Position, error)
	Replayer *replay.Replayer
	Tables   *tableset.Set
	Counters *copier.Counters
	Auditor  *verify.Auditor

	// IsCopiedAccount reports whether the target gets an account with this user name. It is nil if no account is copied.
	IsCopiedAccount func(user string) bool

	// objectsChanged follows the last statement about a view, a stored program or a sequence. Until replay has met one in this
	// session, it is where the session began. It is nil before the first batch.
	objectsChanged *position.Position
	// accountsChanged follows the last statement about any account, and copiedAccountChanged the last that names one which is
	// copied. They are nil until replay has met one, and stay so if no account is copied.
	accountsChanged, copiedAccountChanged *position.Position
}

// NoteBatch is a replay.Guard. It notes each statement that may have changed an object, since a plan from before it is out of date.
func (r *Replay) NoteBatch(_ context.Context, b *change.Batch) error {
	if r.objectsChanged == nil {
		r.objectsChanged = new(r.Replayer.Transaction.Checkpoint.Position)
	}
	logged, source := b.Statement, r.Tables.Servers.Source
	if logged == nil || lineage.IsTagged(logged.SQL) {
		return nil
	}
	switch parsed := ddl.Parse(logged.SQL, ddl.DialectOf(source.MariaDB, source.Version, logged.Session.SQLMode)); {
	case parsed.ConcernsAccount() && r.IsCopiedAccount == nil:
	case parsed.ConcernsAccount():
		r.accountsChanged = new(b.End)
		if slices.ContainsFunc(parsed.Tokens, func(t ddl.Token) bool { return r.IsCopiedAccount(t.Text) }) {
			r.copiedAccountChanged = r.accountsChanged
		}
	case parsed.ConcernsObject(), parsed.Kind == ddl.Passive && parsed.Has("SEQUENCE"):
		r.objectsChanged = new(b.End)
	}
	return nil
}

// Drain implements [Pipeline].
func (r *Replay) Drain(ctx context.Context) (position.Position, error) {
	tx := r.Replayer.Transaction
	head, err := r.Head(ctx)
	for err == nil && (r.Replayer.InsideTransaction() || !tx.Checkpoint.FileKnown || !tx.Checkpoint.Position.Covers(head)) {
		if err = ctx.Err(); err == nil {
			err = r.Replayer.Step(ctx, schedule.Waiting)
		}
		if r.Replayer.Reader.Ended() {
			err = blocked("the leader stops at the point of its --until", "run it without that")
		}
	}
	if err == nil {
		err = tx.Commit(ctx, target.Update{})
	}
	return tx.Checkpoint.Position, err
}

func blocked(why, remedy string) error { return fault.New(fault.CutoverBlocked, why, remedy) }

// CheckAsPlanned implements [Pipeline].
func (r *Replay) CheckAsPlanned(planned cutoverstate.Switch) error {
	const again = "run the command again"
	tables := r.Tables
	for t := range tables.Each {
		if err := CheckLive(&t.Table); err != nil {
			return err
		}
	}
	sincePlan := func(change *position.Position) bool { return change != nil && !planned.Plan.Position.Covers(*change) }
	// A user's fence usually locks an account or revokes its grants.
	fencedByCommand := planned.Fence == cutoverstate.ByCommand && !planned.FencedAt.IsZero()
	switch {
	case tables.Servers.Source.Identity != planned.Old.Identity:
		return blocked("the leader reads another source than the command has found", "give both the same --source, and "+again)
	case !tables.New.Admitted && len(tables.New.Names) > 0, r.Auditor.Pending(), len(r.Auditor.Restarts) > 0:
		return blocked("the leader has yet to look at the source's tables", again)
	case len(r.Replayer.XA.Prepared()) > 0:
		return blocked("an XA transaction is prepared on the old primary", "commit it or roll it back, and "+again)
	case Digest(tableset.Records(tables.List())) != planned.Plan.Tables:
		return blocked("a table has changed since the switch was planned", again)
	case fencedByCommand && sincePlan(r.copiedAccountChanged):
		return blocked("cutover.fence_command changes an account that is copied, so replication would undo the fence",
			"add that account to exclude_accounts, shut it out of the target, and "+again)
	case r.objectsChanged == nil, sincePlan(r.objectsChanged), !fencedByCommand && sincePlan(r.accountsChanged):
		return blocked("a view, a stored program or an account may have changed since the switch was planned", again)
	}
	return nil
}

// CheckLive fails unless the target's table is known to be the source's, with all its indexes and foreign keys.
func CheckLive(t *tablestate.Table) error {
	switch {
	case t.State() == tablestate.Detached:
		return nil
	case !t.Live() || t.InDoubt() || t.Plan.Dirty:
		return fault.About(t.Source, blocked(fmt.Sprintf("%s is %s, and not live", t.Source, t.Condition()), "run `replicatord wait`, which tells if the table needs a person"))
	case !t.Settled():
		return fault.About(t.Source, blocked(fmt.Sprintf("%s lacks indexes or foreign keys that are still being added", t.Target), "run `replicatord wait`"))
	case t.Plan.Contents == tablestate.ChangesOnly:
		return fault.About(t.Source, blocked(fmt.Sprintf("%s has only the rows that have changed since the pipeline started", t.Target), "run `replicatord refresh` on the table"))
	}
	return nil
}

// Digest stands for the names and definitions of the tables that are not detached.
func Digest(tables []*tablestate.Table) string {
	sum := sha256.New()
	for _, t := range slices.SortedFunc(slices.Values(tables), func(a, b *tablestate.Table) int { return a.Slot().Compare(b.Slot()) }) {
		if t.State() != tablestate.Detached && t.Definition != nil {
			fmt.Fprintln(sum, t.Source.SQL(), t.Target.SQL(), string([]rune(t.Definition.Create))) // As in JSON, bytes that are not UTF-8 are replaced.
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:16])
}

// Databases implements [Pipeline].
func (r *Replay) Databases() (onSource, onTarget []string) {
	for t := range r.Tables.Each {
		onSource, onTarget = append(onSource, t.Source.Database), append(onTarget, t.Target.Database)
	}
	slices.Sort(onTarget)
	return slices.Compact(onSource), slices.Compact(onTarget)
}

// RaiseCounters implements [Pipeline].
func (r *Replay) RaiseCounters(ctx context.Context, onSource, onTarget map[schema.Name]uint64) error {
	return r.Counters.Raise(ctx, slices.DeleteFunc(r.Tables.List(), func(t *tableset.Table) bool { return onTarget[t.Target] >= onSource[t.Source] }))
}

// AdvanceSequences implements [Pipeline].
func (r *Replay) AdvanceSequences(ctx context.Context, names []schema.Name) error {
	return r.Counters.Sequences.Advance(ctx, names)
}
