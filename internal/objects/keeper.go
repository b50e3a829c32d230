package objects

import (
	"context"
	"reflect"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/schedule"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/support/logfield"
	"github.com/replicatord/replicatord/internal/support/testhook"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// KeeperSource is what a Keeper asks the source.
type KeeperSource interface {
	Opener
	Head(ctx context.Context) (position.Position, error)
	Visible(ctx context.Context, p position.Position) (source.Visibility, error)
}

// Store reads the target's objects, and what is stored of them.
type Store interface {
	Opener
	// Objects returns the stored ledger, or nil.
	Objects(ctx context.Context) (*objectstate.Ledger, error)
}

// Writer changes the target's objects.
type Writer interface {
	// DefineObjects runs work on a session that holds the lock for DDL, and that waits for a metadata lock only briefly.
	DefineObjects(ctx context.Context, work func(Conn) error) error
}

const (
	// cycleInterval is how often both servers are read although no statement calls for it. That finds what someone has done on the target.
	cycleInterval = time.Minute
	// firstRetry is the pause after a cycle that has left something undone. It doubles up to cycleInterval.
	firstRetry = 2 * time.Second
	// minPause is the least time between two cycles, so that a run of DDL costs few of them.
	minPause = 100 * time.Millisecond
)

// phase is how far a cycle is.
type phase uint8

const (
	resting phase = iota
	readingSource
	awaitingMark
	readingTarget
	applying
)

// Keeper is the leader's part in this package. The servers are read beside replay, and the steps run between two source transactions.
// A Keeper of a pipeline without objects does nothing.
type Keeper struct {
	Scope Scope
	// Selection is objectstate.Selection of the session's settings.
	Selection   string
	Source      KeeperSource
	Store       Store
	Writer      Writer
	Tables      *tableset.Set
	Reader      *replay.Reader
	Transaction *replay.Transaction
	Go          func(func())
	Log         *zap.Logger
	Hook        testhook.Hook

	// ledger is nil until it is loaded, and unsaved is set while it waits for a commit.
	ledger  *objectstate.Ledger
	unsaved bool
	// outdated is set if a statement has been passed since the last cycle began.
	outdated    bool
	lastRequest int64
	phase       phase
	cycle       *cycle
	// nextCycle is when one begins in any case, and none begins before earliestCycle.
	nextCycle, earliestCycle time.Time
	retry                    time.Duration
	// awaited holds the tables that the last cycle has left objects waiting for, and contended is set if it has met a lock.
	awaited   []schema.Name
	contended bool
}

// cycle is all the work from reading the source to the last step.
type cycle struct {
	// asOf is the end of the binlog before the source was read, and mark the end after that.
	asOf, mark position.Position
	source     *Catalog
	reading    chan reading
	*convergence
}

// reading is the result of work beside replay. Only that of the target has a plan, and the prepared objects that the plan has taken up.
type reading struct {
	catalog  *Catalog
	plan     *Plan
	prepared []objectstate.Entry
	err      error
}

// Status tells the schedule whether Step has something to do.
func (k *Keeper) Status(now time.Time) schedule.Objects {
	switch {
	case k.Selection == "":
		return schedule.ObjectsRest
	case k.ledger == nil, k.phase == applying, k.phase == awaitingMark && k.Transaction.Checkpoint.HasPassed(k.cycle.mark):
		return schedule.ObjectsDue
	case k.phase == awaitingMark:
		return schedule.ObjectsRest
	case k.phase != resting:
		return schedule.ObjectsDue
	case !k.outdated && now.Before(k.nextCycle) && !k.awaitedIsLive():
		return schedule.ObjectsRest
	case now.Before(k.earliestCycle):
		return schedule.ObjectsSoon
	}
	return schedule.ObjectsDue
}

func (k *Keeper) awaitedIsLive() bool {
	return slices.ContainsFunc(k.awaited, func(name schema.Name) bool { return tableset.IsLive(k.Tables.Primary(name)) })
}

// Busy reports whether a run that has reached its goal, which may be nil, must go on for the sake of the objects.
func (k *Keeper) Busy(goal *position.Position) bool {
	switch {
	case k.Selection == "" || k.Tables.OnRelayAlone():
		return false
	case k.phase == awaitingMark && k.Reader.Ended(): // The source's objects are those of a later moment.
		return k.Transaction.Checkpoint.HasPassed(k.cycle.mark)
	}
	return !k.ledger.Current(k.Selection, goal) || k.phase >= readingTarget || k.contended || k.awaitedIsLive()
}

// Problem returns what has kept the last cycle from reading some kind of object.
func (k *Keeper) Problem() error {
	if k.ledger == nil || len(k.ledger.Problems) == 0 {
		return nil
	}
	return k.ledger.Problems[0]
}

// CopiesAccount reports whether the source has an account with this user name that the target gets.
func (k *Keeper) CopiesAccount(user string) bool {
	return k.ledger != nil && slices.ContainsFunc(k.ledger.Entries, func(e objectstate.Entry) bool {
		return e.ID.Type == objectstate.Account && e.ID.Name == user && e.State != objectstate.Unchosen
	})
}

// TakeChanged returns the ledger if the next commit must store it.
func (k *Keeper) TakeChanged() *objectstate.Ledger {
	if !k.unsaved {
		return nil
	}
	stored := *k.ledger
	k.unsaved, k.ledger.Prepared = false, nil
	return &stored
}

// markStale calls for a new cycle, and has the next commit say so.
func (k *Keeper) markStale(ctx context.Context) error {
	if k.Selection == "" {
		return nil
	}
	if k.ledger == nil {
		stored, err := k.Store.Objects(ctx)
		if err != nil {
			return err
		}
		k.ledger, k.unsaved = &objectstate.Ledger{Selection: k.Selection, Entries: withPrepared(stored, nil)}, true
	}
	k.unsaved = k.unsaved || !k.ledger.Stale
	k.outdated, k.ledger.Stale, k.retry = true, true, 0
	return nil
}

// TakeRequests calls for a new cycle for each request that it sees for the first time. An audit asks for one, and a refresh may
// move the position past statements.
func (k *Keeper) TakeRequests(ctx context.Context, requests []target.Request) error {
	for _, r := range requests {
		if r.ID <= k.lastRequest {
			continue
		}
		k.lastRequest = r.ID
		if k.phase == awaitingMark && r.RefreshAll {
			k.phase, k.cycle = resting, nil
		}
		if err := k.markStale(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Guard is a replay.Guard. It notes the statements that may change an object, or a table that one uses.
func (k *Keeper) Guard(ctx context.Context, b *change.Batch) error {
	if b.Statement == nil || b.Statement.Writes {
		return nil
	}
	d, err := k.Reader.Binlog.Parse(ctx, b.Statement)
	if err != nil {
		return err
	}
	var names []schema.Name
	for _, ref := range d.Changed() {
		if name := d.Table(ref); k.Scope.choosesDatabase(name.Database) && d.Kind != ddl.Truncate {
			names = append(names, name)
		}
	}
	if len(names) == 0 && !d.ConcernsObject() && d.Kind != ddl.DropDatabase && d.Kind != ddl.CreateDatabase {
		return nil
	}
	if err := k.markStale(ctx); err != nil {
		return err
	}
	return k.dropViewsNamed(ctx, names)
}

// dropViewsNamed drops the views of ours that have the name of a table which replay is about to create or rename.
func (k *Keeper) dropViewsNamed(ctx context.Context, tables []schema.Name) error {
	var drops []statement
	for _, e := range k.ledger.Entries {
		if e.Ours && e.ID.Type == objectstate.View && slices.Contains(tables, schema.Name{Database: e.ID.Database, Table: e.ID.Name}) {
			drops = append(drops, (&object{id: e.Target}).drop())
		}
	}
	if len(drops) == 0 {
		return nil
	}
	if k.phase != resting { // What it has read would bring them back.
		k.phase, k.cycle = resting, nil
	}
	return k.Writer.DefineObjects(ctx, func(conn Conn) error {
		for _, drop := range drops {
			if err := run(ctx, conn, drop); err != nil && !vanished(err) { // The name may be a table's by now.
				return fault.At(string(Target), err)
			}
		}
		return nil
	})
}

// Step takes the present cycle one phase further, or begins one.
func (k *Keeper) Step(ctx context.Context) (err error) {
	switch k.phase {
	case resting:
		err = k.begin(ctx)
	case awaitingMark:
		err = k.readTarget(ctx)
	case applying:
		err = k.apply(ctx)
	default:
		select {
		case r := <-k.cycle.reading:
			err = k.takeReading(ctx, r)
		default:
		}
	}
	if err != nil || !k.unsaved {
		return err
	}
	return k.Transaction.Commit(ctx, target.Update{})
}

func (k *Keeper) begin(ctx context.Context) error {
	if k.ledger == nil || k.awaitedIsLive() {
		if err := k.markStale(ctx); err != nil {
			return err
		}
	}
	head, err := k.Source.Head(ctx)
	if err != nil {
		return err
	}
	// A statement is in the binlog before the catalog shows its result.
	if seen, err := k.Source.Visible(ctx, k.Transaction.Checkpoint.Position); seen == source.NotYet || err != nil {
		return err
	}
	k.outdated, k.awaited, k.cycle = false, nil, &cycle{asOf: head, convergence: newConvergence(k.Tables.Names.Trial(), k.Hook, k.Log)}
	k.read(readingSource, func() (r reading) {
		r.catalog, r.err = k.Scope.ReadSource(ctx, k.Source, k.Scope.Kinds)
		return r
	})
	return nil
}

func (k *Keeper) read(in phase, read func() reading) {
	result := make(chan reading, 1)
	k.phase, k.cycle.reading = in, result
	k.Go(func() { result <- read() })
}

// readTarget has the comparison made beside replay too, since that takes a second for a thousand long routines.
func (k *Keeper) readTarget(ctx context.Context) error {
	stored, err := k.Store.Objects(ctx)
	if err != nil {
		return err
	}
	scope, from, entries := k.Scope.withTables(k.Tables, false), k.cycle.source, withPrepared(k.ledger, stored)
	k.read(readingTarget, func() (r reading) {
		if r.catalog, r.err = scope.ReadTarget(ctx, k.Store, scope.Kinds, from, entries); r.err == nil {
			r.plan = Compare(&scope, from, r.catalog, entries)
		}
		if stored != nil {
			r.prepared = stored.Prepared
		}
		return r
	})
	return nil
}

func (k *Keeper) takeReading(ctx context.Context, r reading) (err error) {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case r.err != nil && fault.From(r.err).Code.Transient():
		k.Log.Warn("the objects could not be read, and will be read again", zap.Error(r.err))
		k.rest(true)
		k.contended = true
		return nil
	case r.err != nil:
		k.finish(k.ledger.Entries, []*fault.Error{fault.From(r.err)})
		return nil
	case k.phase == readingTarget:
		k.adopt(r)
		return nil
	case r.catalog.Info.Identity != k.Scope.Servers.Source.Identity:
		return server.ErrMoved()
	}
	k.phase, k.cycle.source = awaitingMark, r.catalog
	k.cycle.mark, err = k.Source.Head(ctx)
	return err
}

// adopt stores which objects are about to become ours, before any step has run.
func (k *Keeper) adopt(r reading) {
	if len(r.prepared) > 0 {
		k.ledger.Prepared, k.unsaved = r.prepared, true
	}
	if k.cycle.adopt(r.plan) {
		k.phase = applying
		k.storeProgress(r.plan)
		return
	}
	k.awaited = r.plan.awaited
	k.finish(r.plan.Entries(), r.plan.Problems)
}

func (k *Keeper) apply(ctx context.Context) error {
	if err := k.Writer.DefineObjects(ctx, func(conn Conn) error { return k.cycle.round(ctx, conn) }); err != nil {
		return err
	}
	if !k.cycle.done() {
		return nil
	}
	k.storeProgress(k.cycle.plan)
	return k.readTarget(ctx)
}

// storeProgress keeps an object refused while it is tried again, so that an alert on it does not come and go.
func (k *Keeper) storeProgress(plan *Plan) {
	refused := map[objectstate.ID]*fault.Error{}
	for _, e := range k.ledger.Entries {
		refused[e.ID] = e.Error
	}
	entries := plan.Entries()
	for i := range entries {
		if e := &entries[i]; e.State == objectstate.Pending && refused[e.ID] != nil {
			e.State, e.Why, e.Error = objectstate.Refused, "", refused[e.ID]
		}
	}
	k.store(entries, plan.Problems)
}

func (k *Keeper) store(entries []objectstate.Entry, problems []*fault.Error) {
	k.unsaved = k.unsaved || !reflect.DeepEqual(entries, k.ledger.Entries) || !reflect.DeepEqual(problems, k.ledger.Problems)
	k.ledger.Entries, k.ledger.Problems = entries, problems
}

func (k *Keeper) finish(entries []objectstate.Entry, problems []*fault.Error) {
	logged := map[string]bool{}
	for _, f := range faultsOf(k.ledger.Entries, k.ledger.Problems) {
		logged[f.Message] = k.retry > 0
	}
	faults := faultsOf(entries, problems)
	for _, f := range faults {
		if !logged[f.Message] {
			k.Log.Warn("an object is not on the target", logfield.Fault(f)...)
		}
	}
	k.store(entries, problems)
	k.unsaved = k.unsaved || k.ledger.Stale
	k.ledger.Stale, k.ledger.AsOf = k.outdated, nil
	if k.outdated {
		k.ledger.AsOf = &k.cycle.asOf
	}
	k.contended = k.cycle.contended
	k.rest(len(faults) > 0 || k.contended)
}

func faultsOf(entries []objectstate.Entry, problems []*fault.Error) []*fault.Error {
	faults := slices.Clone(problems)
	for _, e := range entries {
		if e.Error != nil {
			faults = append(faults, e.Error)
		}
	}
	return faults
}

func (k *Keeper) rest(undone bool) {
	pause := cycleInterval
	if undone {
		k.retry = min(max(2*k.retry, firstRetry), cycleInterval)
		pause = k.retry
	}
	k.phase, k.cycle, k.earliestCycle, k.nextCycle = resting, nil, time.Now().Add(minPause), time.Now().Add(pause)
}
