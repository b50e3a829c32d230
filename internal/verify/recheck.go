package verify

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/replicatord/replicatord/internal/checksum"
	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/stream"
	"github.com/replicatord/replicatord/internal/support/invariant"
	"github.com/replicatord/replicatord/internal/support/testhook"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/internal/visibility"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

const (
	// A candidate has no verdict after this many rounds.
	maxRounds = 30
	// Looking at the rows after each transaction may cost a table scan, so after this long a round is given up.
	lookingTime = 2 * time.Second
)

// Rechecker tells rows that are wrong from rows that were only in flight, and repairs the wrong ones.
type Rechecker struct {
	Source Source
	Tables *tableset.Set
	Binlog *stream.Binlog
	Prover *visibility.Prover
	Writer *replay.RowWriter
	Hook   testhook.Hook
}

// verdicts are the candidates that a recheck has not cleared.
type verdicts struct {
	// wrong are the rows that differ for certain: they did not change in the segment, or both sides were read at the same
	// position. Undecided are those that need another round.
	wrong, undecided []checksum.ID
	source, target   checksum.Marks
}

// kind tells how a wrong row differs.
func (v *verdicts) kind(id checksum.ID, byKey bool) target.Kind {
	onSource, _ := strconv.Atoi(v.source[id])
	onTarget, _ := strconv.Atoi(v.target[id])
	switch {
	case v.target[id] == "" || !byKey && onSource > onTarget:
		return target.Missing
	case v.source[id] == "" || !byKey:
		return target.Extra
	}
	return target.Changed
}

// segment is a range of the binlog from the checkpoint on, in which the source's rows were read.
type segment struct {
	end position.Position
	// exact is set if they were read at its very end.
	exact bool
}

// recheck takes candidates through one round. It returns nil if the source cannot be read as of the checkpoint yet.
// It calls meanwhile, unless that is nil, at a moment that lies in the segment too.
func (r *Rechecker) recheck(ctx context.Context, scan *tableScan, ids []checksum.ID, meanwhile func() error) (*verdicts, error) {
	seen, err := r.Prover.Replayed(ctx)
	if err != nil || seen != source.Visible {
		return nil, err
	}
	found := &verdicts{}
	if !scan.rows.ByKey() && scan.definition.Engine == "InnoDB" && meanwhile == nil && !r.Tables.SnapshotOnly {
		at, err := r.readUnderView(ctx, scan, func(view visibility.View) (err error) {
			found.source, err = scan.rows.InView(ctx, view, ids)
			return err
		})
		if err != nil {
			return nil, err
		}
		if at != nil {
			return found, r.classify(ctx, scan, ids, segment{end: *at, exact: true}, found)
		}
	}
	if found.source, err = scan.rows.OnSource(ctx, ids); err == nil && meanwhile != nil {
		err = meanwhile()
	}
	if err != nil {
		return nil, err
	}
	head, err := r.Source.Head(ctx)
	if err != nil {
		return nil, err
	}
	return found, r.classify(ctx, scan, ids, segment{end: head}, found)
}

// readUnderView calls read with a read view of the source, and returns the view's position. If that cannot be proven, it returns nil and reads nothing.
func (r *Rechecker) readUnderView(ctx context.Context, scan *tableScan, read func(visibility.View) error) (*position.Position, error) {
	view, err := r.Prover.Source.OpenView(ctx, "")
	if err != nil {
		return nil, err
	}
	defer view.Close()
	at, err := r.Prover.Locate(ctx, view, r.Tables.Groups.Of(scan.table), scan.rounds)
	if at == nil {
		return nil, err
	}
	return at, read(view)
}

var errCutShort = errors.New("the segment was not replayed to its end")

// classify replays a segment on the target, and sorts the candidates by what it sees of them on the way.
func (r *Rechecker) classify(ctx context.Context, scan *tableScan, ids []checksum.ID, s segment, found *verdicts) error {
	byKey := scan.rows.ByKey()
	cleared, changed := map[checksum.ID]bool{}, map[checksum.ID]bool{}
	look := func() error {
		now, err := scan.rows.OnTarget(ctx, ids)
		for _, id := range ids {
			changed[id] = changed[id] || found.target != nil && now[id] != found.target[id]
			// A count of equal rows passes through other values too, so it must match in the end.
			cleared[id] = byKey && cleared[id] || now[id] == found.source[id]
		}
		found.target = now
		return err
	}
	allCleared := func() bool {
		return byKey && !slices.ContainsFunc(ids, func(id checksum.ID) bool { return !cleared[id] })
	}
	err := look()
	if err == nil && !allCleared() {
		start := time.Now()
		err = r.replayAndUndo(ctx, scan.table, s, func() error {
			err := look()
			if err == nil && !s.exact && (time.Since(start) > lookingTime || allCleared()) {
				return errCutShort
			}
			return err
		})
	}
	cut := errors.Is(err, errCutShort)
	for _, id := range ids {
		switch decided := !cut && (s.exact || !changed[id]); {
		case cleared[id] && (decided || byKey):
		case decided:
			found.wrong = append(found.wrong, id)
		default:
			found.undecided = append(found.undecided, id)
		}
	}
	if cut {
		return nil
	}
	return err
}

// withKeySources returns a group, and the live records of the ancestors that its explicit cascades come through. Those show the
// keys by which a cascade goes on, so they must take a segment's changes too.
func (r *Rechecker) withKeySources(group []*tableset.Table, ancestors []*schema.Table) []*tableset.Table {
	tables := slices.Clone(group)
	for _, ancestor := range ancestors {
		for _, t := range r.Tables.Of(ancestor.Name) {
			if t.Live() && slices.ContainsFunc(ancestor.ForeignKeys, schema.ForeignKey.Cascades) {
				tables = append(tables, slices.DeleteFunc(slices.Clone(r.Tables.Groups.Of(t)), func(member *tableset.Table) bool { return slices.Contains(tables, member) })...)
			}
		}
	}
	return tables
}

// replayAndUndo writes a table's changes in a segment, and rolls them back. It calls look after each transaction, or for an exact segment only at the end.
func (r *Rechecker) replayAndUndo(ctx context.Context, t *tableset.Table, s segment, look func() error) error {
	tx := r.Writer.Transaction
	if tx.Checkpoint.Position.Passed(s.end) {
		return nil
	}
	invariant.Assert(!tx.HasWrites(), "verify 1: a recheck's rollback undoes only its own writes")
	group, bindings := r.Tables.Groups.Of(t), replay.Bindings{}
	written := r.withKeySources(group, r.Tables.Cascades.WithAncestors(group)[len(group):])
	definitions := r.Tables.Cascades.WithAncestors(written)
	for _, member := range written {
		b, err := tx.Binder.Idempotent(ctx, member)
		if err != nil {
			return err
		}
		bindings[member.Definition] = append(bindings[member.Definition], b)
	}
	route := replay.Route{Bindings: bindings, Unknown: func(*tableset.Binding, string) error { return errCutShort }}
	c := r.Binlog.Range(tx.Checkpoint.Position, s.end, r.Binlog.Only(definitions))
	c.Limit = stream.OneByOne
	unseen := false
	err := r.Binlog.Scan(ctx, c, func(b *change.Batch, d *translate.DDL) error {
		switch {
		case d != nil && (d.Kind == ddl.XACommit || slices.ContainsFunc(definitions, func(t *schema.Table) bool { return d.Changes(t.Name) })),
			b.XA != "" && !b.Prepared && len(b.Changes) > 0:
			return errCutShort
		case b.XA != "":
			return nil
		case len(b.Changes)+len(b.Savepoints) > 0:
			unseen = true
			if err := r.Writer.Deliver(ctx, b, route); err != nil {
				return err
			}
		}
		if !unseen || b.Open || s.exact {
			return nil
		}
		unseen = false
		return look()
	})
	if err == nil && unseen {
		err = look()
	}
	return cmp.Or(tx.Rollback(ctx), err)
}
