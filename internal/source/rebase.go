package source

import (
	"cmp"
	"context"
	"slices"

	"github.com/replicatord/replicatord/internal/encoding/gtid"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/pkg/position"
)

// Rebased is the position from which replay goes on at another server.
type Rebased struct {
	Position position.Position
	// Unknown names transactions that only one of the two servers has, and that may have changed a chosen table. Unless it is
	// empty, the target must be compared with the new server.
	Unknown string
}

// Provenance returns that of a position from which replay begins. All before it has reached the target in some other way.
func (s *Source) Provenance(ctx context.Context, p position.Position) (position.Provenance, error) {
	if p.Mode != position.MariaDBGTID {
		set, _ := gtid.ParseSet(p.GTIDs)
		return position.Provenance{Known: true, Copied: set.Latest().String()}, nil
	}
	h, err := s.history(ctx)
	last, _ := gtid.ParsePosition(p.GTIDs)
	earlier := slices.DeleteFunc(h.logged, func(g gtid.MariaDB) bool {
		end, found := last.InDomain(g.Domain)
		return !found || g.Origin == end.Origin || g.Sequence > end.Sequence
	})
	slices.SortFunc(earlier, func(a, b gtid.MariaDB) int { return cmp.Compare(a.Sequence, b.Sequence) })
	read := append(earlier, last...).Latest().String()
	return position.Provenance{Known: true, Copied: read, Read: read}, err
}

// Rebase is Continues for a pipeline that may have moved to this server from another. It lets the server lack transactions for
// which replay has changed nothing, such as a replica's errant ones, and takes those out of the position.
func (s *Source) Rebase(ctx context.Context, p position.Position) (Rebased, error) {
	refusal := s.Continues(ctx, p)
	moved := p.Server != s.Info.Identity && p.Provenance.Known && p.Mode == s.Mode()
	if !moved || refusal != nil && !fault.Is(refusal, fault.SourceChanged) {
		return Rebased{Position: p}, refusal
	}
	progress, err := s.Progress(ctx)
	if err != nil {
		return Rebased{}, err
	}
	var rebased Rebased
	var possible bool
	if p.Mode == position.MariaDBGTID {
		rebased, possible = rebaseMariaDB(p, progress)
	} else if rebased, possible, err = s.rebaseMySQL(ctx, p, progress.primary); err != nil {
		return Rebased{}, err
	}
	if !possible {
		return Rebased{Position: p}, refusal
	}
	return rebased, nil
}

func (s *Source) rebaseMySQL(ctx context.Context, p position.Position, primary bool) (_ Rebased, possible bool, err error) {
	logged, err := s.withOwned(ctx, p)
	if err != nil {
		return Rebased{}, false, err
	}
	purged, err := s.text(ctx, "SELECT @@global.gtid_purged")
	rebased, possible := rebaseSets(p, logged.GTIDs, purged, primary)
	return rebased, possible, err
}

// rebaseSets decides for a MySQL server with these gtid_executed and gtid_purged.
func rebaseSets(p position.Position, executedText, purgedText string, primary bool) (_ Rebased, possible bool) {
	read, _ := gtid.ParseSet(p.GTIDs)
	executed, _ := gtid.ParseSet(executedText)
	purged, _ := gtid.ParseSet(purgedText)
	lacking := read.Without(executed)
	shared := read.Without(lacking)
	if shared.Empty() { // The servers are unrelated.
		return Rebased{}, false
	}
	copied, applied, unknown := gtid.ParseLatest(p.Provenance.Copied), gtid.ParseLatest(p.Provenance.Applied), &gtid.Set{}
	for _, last := range lacking.Latest() {
		origin := last.Origin
		switch lastCopied, lastApplied := copied.Of(origin), applied.Of(origin); {
		case lacking.HasAny(origin, min(lastCopied+1, lastApplied), lastApplied):
			return Rebased{}, false
		case !lacking.HasAny(origin, 1, lastCopied):
		case !primary && shared.HasOrigin(origin): // A replica may only be behind.
			return Rebased{}, false
		default:
			unknown = lacking
		}
	}
	// The server's own errant transactions cannot be read once it has purged them. They lie before the position if
	// the binlog still has a transaction that was read. Otherwise they may be any number of later writes.
	unreadable := purged.Without(read)
	if !unreadable.Empty() && !purged.Contains(shared) && !slices.ContainsFunc(unreadable.Latest(), func(id gtid.ID) bool { return read.HasOrigin(id.Origin) }) {
		shared.AddAll(unreadable)
		unknown.AddAll(unreadable)
	}
	p.GTIDs = shared.String()
	return Rebased{Position: p, Unknown: unknown.String()}, true
}

// rebaseMariaDB takes each domain whose last GTID the server lacks back to the last one that it has.
func rebaseMariaDB(p position.Position, server Progress) (_ Rebased, possible bool) {
	last, _ := gtid.ParsePosition(p.GTIDs)
	r := mariaDBRebase{server: server, copied: gtid.ParseLatest(p.Provenance.Copied), applied: gtid.ParseLatest(p.Provenance.Applied)}
	read, _ := gtid.ParseList(p.Provenance.Read)
	var shared gtid.List
	for _, end := range last {
		earlier := slices.DeleteFunc(slices.Clone(read), func(g gtid.MariaDB) bool { return g.Domain != end.Domain || g.Origin == end.Origin })
		if r.holds(end) {
			r.keep(earlier)
			shared, r.read = append(shared, end), append(r.read, end)
			continue
		}
		resume, ok := r.goBack(append(earlier, end))
		if !ok {
			return Rebased{}, false
		}
		shared = append(shared, resume...)
	}
	p.GTIDs = shared.String()
	p.Provenance.Read, p.Provenance.Applied = r.read.Latest().String(), r.applied.String()
	return Rebased{Position: p, Unknown: r.unknown.String()}, len(shared) > 0
}

type mariaDBRebase struct {
	server          Progress
	copied, applied gtid.Latest
	// read is the new position's history, and unknown what calls for a comparison.
	read, unknown gtid.List
}

func (r *mariaDBRebase) holds(g gtid.MariaDB) bool {
	return r.server.history.holds(position.Position{Mode: position.MariaDBGTID, GTIDs: g.String()})
}

// held returns how far the server has come with a GTID's origin, up to that GTID.
func (r *mariaDBRebase) held(g gtid.MariaDB) gtid.MariaDB {
	if !r.holds(g) {
		g.Sequence = min(g.Sequence, r.server.history.logged.Latest().Of(g.ID().Origin))
	}
	return g
}

// keep looks at the earlier origins of a domain whose last GTID the server has. If it lacks what one of them has applied, that was
// errant, or the server was seeded from a later backup. Only a comparison can tell.
func (r *mariaDBRebase) keep(earlier gtid.List) {
	for _, g := range earlier {
		held, origin := r.held(g), g.ID().Origin
		if held.Sequence < r.applied.Of(origin) {
			r.unknown, r.applied = append(r.unknown, g), r.applied.Without(origin)
		}
		if held.Sequence > 0 {
			r.read = append(r.read, held)
		}
	}
}

// goBack returns the GTID after which a domain goes on, or none if the server has nothing in that domain. It is given the last
// GTID of each of the domain's origins, the latest one last.
func (r *mariaDBRebase) goBack(domain gtid.List) (resume gtid.List, ok bool) {
	var shared gtid.List
	for _, g := range domain {
		held, origin := r.held(g), g.ID().Origin
		switch {
		case held.Sequence < r.applied.Of(origin):
			return nil, false
		case held == g || held.Sequence >= r.copied.Of(origin):
		case !r.server.primary && held.Sequence > 0: // A replica may only be behind.
			return nil, false
		default:
			r.unknown = append(r.unknown, g)
		}
		if held.Sequence > 0 {
			shared = append(shared, held)
		}
	}
	if len(shared) == 0 {
		_, used := r.server.history.logged.InDomain(domain[0].Domain)
		return nil, !used
	}
	// The order in which origins were read, and their numbers, must agree on which came last.
	last := shared[len(shared)-1]
	if slices.ContainsFunc(shared[:len(shared)-1], func(g gtid.MariaDB) bool { return g.Sequence >= last.Sequence }) {
		return nil, false
	}
	if len(shared) > 1 && last.Sequence <= r.copied.Of(last.ID().Origin) { // It was never read, so only its number says so.
		r.unknown = append(r.unknown, last)
	}
	r.read = append(r.read, shared...)
	return gtid.List{last}, true
}
