package pipeline

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/verify"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// A suspect is judged by reading it on the source at a moment between the position
// and a mark. A second reader then rehearses that stretch of the binlog on the
// target, one transaction at a time, and rolls it back. A sound row passes through
// the state that the source showed, however often it changes. Replay rests meanwhile.

const (
	// suspectsAtOnce suits a condition that names each key.
	suspectsAtOnce = 200
	// A suspect has no verdict after this many rounds.
	maxRounds = 30
	// The stretch is about as long as the lag, so nothing is judged while that is above this.
	judgingLag = 2 * time.Second
	// Looking after each transaction may cost a scan, so after this long the round is given up.
	lookingTime = 2 * time.Second
)

// verdicts are the suspects that are not cleared.
type verdicts struct {
	// wrong ones differ and did not change in the stretch, unless its end was the source's very moment.
	wrong, open    []verify.ID
	source, target verify.Marks
}

// hear takes the first suspects through one round.
func (s *session) hear(ctx context.Context, v *verification) error {
	scan := v.scan
	count := suspectsAtOnce
	if !scan.table.ByKey { // a round costs scans, however many there are
		count *= 25
	}
	ids := scan.suspects[:min(count, len(scan.suspects))]
	found, err := s.judge(ctx, v, ids, nil)
	if found == nil {
		return err
	}
	wrong := slices.DeleteFunc(found.wrong, func(id verify.ID) bool {
		return (scan.t.Plan.Mixed || scan.t.lens().Mode.Upserts()) && found.source[id] == "" || v.ofDoubt.excuses(found.kind(id, scan.table))
	})
	for _, id := range wrong {
		if scan.result.Differences++; v.examples < maxExamples && v.exampleBytes < maxExampleBytes {
			where := scan.table.Describe(id)
			v.examples, v.exampleBytes = v.examples+1, v.exampleBytes+len(where)
			scan.result.Examples = append(scan.result.Examples, target.Difference{Kind: found.kind(id, scan.table), Where: where})
		}
	}
	if scan.rounds++; len(found.open) > 0 && scan.rounds == maxRounds {
		scan.result.Uncompared = "some rows changed too fast for a verdict; verify again when they are less busy, or give the table a primary key"
		found.open = nil
	}
	if scan.suspects = append(found.open, scan.suspects[len(ids):]...); len(found.open) < len(ids) {
		scan.rounds = 0
	}
	if !v.Repair {
		return nil
	}
	return s.mend(ctx, v, wrong)
}

func (f *verdicts) kind(id verify.ID, t *verify.Table) target.Kind {
	ours, _ := strconv.Atoi(f.source[id])
	theirs, _ := strconv.Atoi(f.target[id])
	switch {
	case f.target[id] == "" || !t.ByKey && ours > theirs:
		return target.Missing
	case f.source[id] == "" || !t.ByKey:
		return target.Extra
	}
	return target.Changed
}

// judge returns nil if the source cannot be read as of the position yet. It calls
// meanwhile, unless that is nil, at a moment that lies in the stretch too.
func (s *session) judge(ctx context.Context, v *verification, ids []verify.ID, meanwhile func() error) (*verdicts, error) {
	seen, err := s.visible(ctx)
	if err != nil || seen != source.Visible {
		return nil, err
	}
	found := &verdicts{}
	var exact *position.Position
	if !v.scan.table.ByKey && v.scan.definition.Engine == "InnoDB" && meanwhile == nil && !s.source.Unlogged {
		found.source, exact, err = s.countAtPosition(ctx, v.scan, ids)
	}
	if exact == nil && err == nil {
		found.source, err = v.scan.table.Look(ctx, v.witness.Conn, verify.Source, ids)
	}
	if err == nil && meanwhile != nil {
		err = meanwhile()
	}
	if err != nil {
		return nil, err
	}
	mark := exact
	if exact == nil {
		head, err := s.source.Head(ctx)
		if mark = &head; err != nil {
			return nil, err
		}
	}
	return found, s.weigh(ctx, v.scan, ids, *mark, exact != nil, found)
}

// countAtPosition counts rows on the source under a read view, and returns its position. That is nil if it could not be proven.
func (s *session) countAtPosition(ctx context.Context, scan *tableScan, ids []verify.ID) (verify.Marks, *position.Position, error) {
	view, err := s.watchedView(ctx, "")
	if err != nil {
		return nil, nil, err
	}
	defer view.Close()
	moment, err := s.locateView(ctx, view, s.group(scan.t), scan.rounds)
	if moment == nil {
		return nil, nil, err
	}
	counts, err := scan.table.CountIn(view, ids)
	return counts, moment, err
}

var errUnrehearsable = errors.New("the stretch was not rehearsed to its end")

// weigh rehearses the stretch, and sorts the suspects.
func (s *session) weigh(ctx context.Context, scan *tableScan, ids []verify.ID, mark position.Position, exact bool, found *verdicts) error {
	cleared, changed := map[verify.ID]bool{}, map[verify.ID]bool{}
	look := func() error {
		return s.leader.Use(func(store *target.Store) error {
			now, err := scan.table.Look(ctx, store.Conn, verify.Target, ids)
			for _, id := range ids {
				changed[id] = changed[id] || found.target != nil && now[id] != found.target[id]
				// A count of copies passes through others' values too, so it must match in the end.
				cleared[id] = scan.table.ByKey && cleared[id] || now[id] == found.source[id]
			}
			found.target = now
			return err
		})
	}
	err := look()
	if err == nil && (!scan.table.ByKey || slices.ContainsFunc(ids, func(id verify.ID) bool { return !cleared[id] })) {
		start := time.Now()
		err = s.rehearse(ctx, scan.t, mark, exact, func() error {
			err := look()
			if err == nil && !exact && (time.Since(start) > lookingTime || scan.table.ByKey && !slices.ContainsFunc(ids, func(id verify.ID) bool { return !cleared[id] })) {
				return errUnrehearsable
			}
			return err
		})
	}
	cut := errors.Is(err, errUnrehearsable)
	for _, id := range ids {
		switch settled := !cut && (exact || !changed[id]); {
		case cleared[id] && (settled || scan.table.ByKey):
		case settled:
			found.wrong = append(found.wrong, id)
		default:
			found.open = append(found.open, id)
		}
	}
	if cut {
		return nil
	}
	return err
}

// rehearse writes a table's changes up to a mark, calls look after each transaction
// or only at the end, and undoes it all.
func (s *session) rehearse(ctx context.Context, t *table, mark position.Position, onlyEnd bool, look func() error) error {
	if s.position.Passed(mark) {
		return nil
	}
	writers := map[*schema.Table][]*binding{}
	for _, member := range s.group(t) {
		w, err := s.looseWriter(ctx, member)
		if writers[member.Definition] = w; err != nil {
			return err
		}
	}
	config := s.rangeConfig(s.position, mark, s.only(s.group(t)))
	config.Limit = binlog.BatchLimit{Transactions: math.MaxInt, MaxPerBatch: 1}
	unseen := false
	err := s.scan(ctx, config, func(b *change.Batch, d *route.DDL) error {
		switch {
		case d != nil && (d.Kind == ddl.XACommit || slices.ContainsFunc(s.group(t), func(m *table) bool { return d.Changes(m.Source) })),
			b.XA != "" && !b.Prepared && len(b.Changes) > 0:
			return errUnrehearsable
		case b.XA != "":
			return nil
		case len(b.Changes)+len(b.Savepoints) > 0:
			unseen = true
			if err := s.deliver(ctx, b, func(_ *server.Conn, of *schema.Table) ([]*binding, error) { return writers[of], nil }); err != nil {
				return err
			}
		}
		if !unseen || b.Open || onlyEnd {
			return nil
		}
		unseen = false
		return look()
	})
	if err == nil && unseen {
		err = look()
	}
	return cmp.Or(s.leader.Rollback(ctx), err)
}

// looseWriter writes a live table whatever rows it holds.
func (s *session) looseWriter(ctx context.Context, t *table) ([]*binding, error) {
	if err := s.bindAsLeader(ctx, t); err != nil {
		return nil, err
	}
	b := *t.bound
	b.writer = new(*b.writer)
	b.writer.Idempotent = true
	return []*binding{s.linked(t, &b)}, nil
}
