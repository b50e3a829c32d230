package session

import (
	"context"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/copier"
	"github.com/replicatord/replicatord/internal/cutover"
	"github.com/replicatord/replicatord/internal/objects"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/reach"
	"github.com/replicatord/replicatord/internal/repair"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/schemachange"
	"github.com/replicatord/replicatord/internal/throttle"
	"github.com/replicatord/replicatord/internal/verify"
	"github.com/replicatord/replicatord/internal/visibility"
	"github.com/replicatord/replicatord/internal/withhold"
	"github.com/replicatord/replicatord/pkg/change"
)

// Leader holds the parts of a session that write.
type Leader struct {
	Throttle *throttle.Throttle

	Transaction *replay.Transaction
	Reader      *replay.Reader
	XA          *replay.XA
	Replayer    *replay.Replayer

	Executor *schemachange.Executor
	Roster   *schemachange.Roster
	Follower *schemachange.Follower
	Eraser   *withhold.Eraser

	Preparer *copier.Preparer
	Copier   *copier.Copier
	Views    *copier.ViewCopier
	Indexes  *copier.IndexBuilder
	Finisher *copier.Finisher

	Repairer *repair.Repairer
	Drift    *verify.DriftPolicy
	Verifier *verify.Verifier
	Resolver *verify.Resolver
	Auditor  *verify.Auditor
	Replica  *verify.ReplicaWatch

	Objects *objects.Keeper
	Cutover *cutover.Leader
}

// Lead builds the parts that write, on a writer that has just taken the lead.
func (s *Session) Lead(w Writer) *Leader {
	l := &Leader{Throttle: throttle.New(s.Config.Limits)}
	l.buildReplay(s, w)
	l.buildSchemaChange(s, w)
	prover := &visibility.Prover{Tables: s.Tables, Source: s.Source, Profile: s.Profile, Binlog: s.Binlog, Checkpoint: s.Checkpoint, XA: l.XA, Log: s.Log, Hook: s.Hook}
	l.buildCopier(s, w, prover)
	l.buildVerify(s, w, prover)

	switched := &cutover.Replay{LockProber: w, Head: s.Source.Head, Replayer: l.Replayer, Tables: s.Tables, Counters: l.Finisher.Counters, Auditor: l.Auditor}
	l.Cutover = &cutover.Leader{Settler: *s.Settler(), Pipeline: switched}

	// Replay calls these parts, which are built on it.
	places := &withhold.PlacesGuard{Source: s.Source, Tables: s.Tables, Filtered: s.Filtered, Moved: s.Recovery.RecopyMisdefined}
	passRestarts := func(_ context.Context, b *change.Batch) error {
		l.Auditor.PassRestarts(b.End)
		return nil
	}
	l.Replayer.Schema = l.Follower
	l.Replayer.Guards = []replay.Guard{passRestarts, places.Check, switched.NoteBatch}
	l.Transaction.BeforeCommit, l.Transaction.BeforeCheckpoint = l.Replica.NoteWrites, l.XA.StoreDeferred
	l.buildObjects(s, w)
	if s.Config.Objects.Has(objectstate.Accounts) {
		switched.IsCopiedAccount = l.Objects.CopiesAccount
	}

	l.Transaction.Begin()
	s.Leader = l
	return l
}

func (l *Leader) buildReplay(s *Session, w Writer) {
	binder := &replay.Binder{Catalog: s.Store, Tables: s.Tables}
	l.Transaction = &replay.Transaction{Target: w, Tables: s.Tables, Checkpoint: s.Checkpoint, Binder: binder, Meter: s.Meter}
	sequences := &replay.Sequences{Source: s.Source, Target: w, Tables: s.Tables, Listed: &s.Lister.Listed, Log: s.Log}
	l.Reader = &replay.Reader{
		Binlog: s.Binlog, Source: s.Source, Tables: s.Tables, Checkpoint: s.Checkpoint, Binder: binder, Recovery: &s.Recovery,
		Limit: s.Until.Limit, Delay: s.Config.Delay, Sequences: sequences,
		Statements: &reach.Statements{Source: s.Source, Binlog: s.Binlog, Tables: s.Tables, Filtered: s.Filtered},
	}
	rows := &replay.RowWriter{Transaction: l.Transaction, Sequences: sequences, Source: s.Source, BatchBytes: s.Config.BatchBytes}
	l.XA = &replay.XA{Store: w, Rows: rows, Tables: s.Tables, Recovery: &s.Recovery, CommitsLate: s.Profile.XACommitsLate()}
	l.XA.Reach = &reach.XA{Source: s.Source, Binlog: s.Binlog, Tables: s.Tables}
	parallel := &replay.Parallel{Rows: rows, Reader: l.Reader, Recovery: &s.Recovery, MaxWriters: min(s.Config.ApplyWorkers, w.MostWriters()), Filtered: s.Filtered, Log: s.Log}
	l.Reader.SealBytes = parallel.SealBytes
	l.Replayer = &replay.Replayer{Reader: l.Reader, Parallel: parallel, Transaction: l.Transaction, Rows: rows, XA: l.XA, Tables: s.Tables, Recovery: &s.Recovery, Log: s.Log}
}

func (l *Leader) buildSchemaChange(s *Session, w Writer) {
	gate := &schemachange.Gate{Target: w, Go: s.Go, Log: s.Log}
	l.Indexes = &copier.IndexBuilder{Target: w, Gate: gate, Transaction: l.Transaction, Go: s.Go, Log: s.Log}
	l.Executor = &schemachange.Executor{Target: w, Transaction: l.Transaction, Tables: s.Tables, Indexes: l.Indexes, Gate: gate, Publish: l.Reader.Publish, Hook: s.Hook}
	l.Roster = &schemachange.Roster{
		Target: s.Store, Tables: s.Tables, Transaction: l.Transaction, Listed: &s.Lister.Listed, Now: s.Source.Now, Log: s.Log,
		Quarantines: s.Config.Quarantine, TakesOverTables: s.Config.OnExisting != config.Fail,
	}
	l.Follower = &schemachange.Follower{
		Source: s.Source, Defaults: s.Profile.Defaults, Target: s.Store, Tables: s.Tables, Roster: l.Roster, Executor: l.Executor,
		Planner: s.Planner, Binder: l.Transaction.Binder, XA: l.XA, Withholding: s.Withholding, CreateTables: s.Config.CreateTables, Log: s.Log,
		Interpreter: &schemachange.Interpreter{Source: s.Source, Defaults: s.Profile.Defaults, Tables: s.Tables, Executor: l.Executor},
		Filtered:    s.Filtered,
	}
	if relayed, ok := s.Source.(Relayed); ok && !relayed.BridgesPurge() {
		l.Follower.Backlog = &schemachange.Backlog{Binlog: s.Binlog, Head: s.Source.Head}
	}
	l.Eraser = &withhold.Eraser{Target: s.Store, Tables: s.Tables, SetAsideMayHoldForeignRows: s.Config.OnExisting == config.Upsert}
}

func (l *Leader) buildCopier(s *Session, w Writer, prover *visibility.Prover) {
	counters := &copier.Counters{Source: s.Source, Target: w, Sequences: l.Replayer.Rows.Sequences, Indexes: l.Indexes, Log: s.Log}
	failures := &copier.ReadFailures{Definition: s.Source.Definition, Executor: l.Executor, Reader: l.Reader, Log: s.Log}
	l.Preparer = &copier.Preparer{
		Source: s.Source, Tables: s.Tables, Lister: s.Lister, Planner: s.Planner, Roster: l.Roster, Executor: l.Executor,
		Reader: l.Reader, XA: l.XA, Counters: counters, Throttle: l.Throttle, Config: s.Config, Log: s.Log,
	}
	l.Finisher = &copier.Finisher{
		Target: s.Store, Tables: s.Tables, Transaction: l.Transaction, Executor: l.Executor, Roster: l.Roster,
		Counters: counters, Eraser: l.Eraser, Loading: s.Load != nil, Log: s.Log,
	}
	l.Views = &copier.ViewCopier{
		Source: s.Source, Tables: s.Tables, Binlog: s.Binlog, Prover: prover, Replayer: l.Replayer,
		Finisher: l.Finisher, Failures: failures, Log: s.Log, Hook: s.Hook,
	}
	l.Copier = &copier.Copier{
		Source: s.Source, Tables: s.Tables, Transaction: l.Transaction, Prover: prover, Views: l.Views, Failures: failures,
		Lookahead: withhold.NewLookahead(s.Source, s.Binlog, s.Tables), Throttle: l.Throttle, Config: s.Config, Meter: s.Meter, Log: s.Log, Hook: s.Hook, Go: s.Go,
	}
	l.Repairer = &repair.Repairer{
		Source: s.Source, Target: w, Tables: s.Tables, Transaction: l.Transaction, Executor: l.Executor, Prover: prover, Views: l.Views,
		Failures: failures, Lookahead: l.Copier.Lookahead, Throttle: l.Throttle, Config: s.Config, Meter: s.Meter, Log: s.Log, Hook: s.Hook,
	}
}

func (l *Leader) buildVerify(s *Session, w Writer, prover *visibility.Prover) {
	definitions := &verify.DefinitionComparer{
		Source: s.Source, Tables: s.Tables, Checkpoint: s.Checkpoint, Lister: s.Lister, Roster: l.Roster, Executor: l.Executor, Log: s.Log,
	}
	l.Auditor = &verify.Auditor{Source: s.Source, Tables: s.Tables, Transaction: l.Transaction, Reader: l.Reader, Definitions: definitions, Filtered: s.Filtered}
	l.Replica = &verify.ReplicaWatch{Target: w, Tables: s.Tables, Checkpoint: s.Checkpoint}
	l.Drift = &verify.DriftPolicy{
		Repairs: s.Config.RepairsDrift, VerifyEvery: s.Config.VerifyEvery, Tables: s.Tables, Recovery: &s.Recovery, Meter: s.Meter, Log: s.Log,
	}
	l.Verifier = &verify.Verifier{
		Drift: l.Drift, Executor: l.Executor,
		Source: s.Source, Target: w, Tables: s.Tables, Transaction: l.Transaction, Reader: l.Reader, Definitions: definitions, Throttle: l.Throttle, Log: s.Log,
		Rechecker: &verify.Rechecker{Source: s.Source, Tables: s.Tables, Binlog: s.Binlog, Prover: prover, Writer: l.Replayer.Rows, Hook: s.Hook},
	}
	if s.Goal.Point == nil { // A run that ends starts no verification in the background.
		l.Verifier.Every = s.Config.VerifyEvery
	}
	l.Resolver = &verify.Resolver{
		Source: s.Source, Tables: s.Tables, Reader: l.Reader, Definitions: definitions, Verifier: l.Verifier, Auditor: l.Auditor,
		Roster: l.Roster, Executor: l.Executor, Log: s.Log,
	}
	l.Verifier.Resolver = l.Resolver
}

func (l *Leader) buildObjects(s *Session, w Writer) {
	l.Objects = &objects.Keeper{}
	if len(s.Config.Objects.Kinds) == 0 {
		return
	}
	l.Objects = &objects.Keeper{
		Scope: objects.NewScope(s.Config, s.Tables, false), Selection: objectstate.Selection(s.Config.SettingsFingerprint()),
		Source: s.Source, Store: s.Store, Writer: w, Tables: s.Tables, Reader: l.Reader, Transaction: l.Transaction, Go: s.Go, Log: s.Log, Hook: s.Hook,
	}
	l.Replayer.Guards = append(l.Replayer.Guards, l.Objects.Guard)
	l.Transaction.ChangedObjects = l.Objects.TakeChanged
}

func (l *Leader) close() {
	l.Replayer.Parallel.Close()
	l.Reader.Close()
	l.Repairer.Stop()
	l.Copier.ReleaseWorkers()
	l.Verifier.Stop()
	l.Transaction.Tables.CloseView()
}
