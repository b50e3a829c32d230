package relayed

import (
	"context"
	"errors"
	"slices"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/position"
)

// withSource is the source, with a binlog that reaches back as far as the relays' copies of it do.
type withSource struct {
	session.Source
	*relays
	route
	restarts restartWatch
	// mode is the source's kind of position, once it has been asked for.
	mode position.Mode
	// sourceErr is a transient error of the source that has kept a generation from being compared with it.
	sourceErr error
}

func newWithSource(src session.Source, relays *relays) *withSource {
	s := &withSource{Source: src, relays: relays}
	s.route = route{both: s}
	s.restarts.list = s.Restarts
	return s
}

func (s *withSource) Unwrap() session.Source { return s.Source }

func (*withSource) BridgesPurge() bool { return false }

func (s *withSource) Close() {
	s.close()
	s.Source.Close()
}

// find returns the first generation of some relays that holds the source's own files and fits, or nil.
func (s *withSource) find(ctx context.Context, among []*relay, fits func(*generation) bool) *generation {
	return first(generations(ctx, among, s.Profile().Info.Identity), func(g *generation) bool { return s.isOwn(ctx, g) && fits(g) })
}

// ownWithMoreAfter returns such a generation from which replay gets on from a position, or nil.
func (s *withSource) ownWithMoreAfter(ctx context.Context, p position.Position) *generation {
	return s.find(ctx, s.all, func(g *generation) bool { return g.hasMoreAfter(p) && g.serves(ctx, p) })
}

// holder returns the source, unless only a relay has a file.
func (s *withSource) holder(ctx context.Context, file string) session.Source {
	if found, err := lists(ctx, s.Source, file); found || err != nil {
		return s.Source
	}
	if g := s.find(ctx, s.all, func(g *generation) bool {
		found, err := lists(ctx, g, file)
		return found && g.answered(err)
	}); g != nil {
		return g
	}
	return s.Source
}

func (s *withSource) FileStart(ctx context.Context, file string) (position.Position, error) {
	return s.holder(ctx, file).FileStart(ctx, file)
}

func (s *withSource) Probe(ctx context.Context, at position.Position) (position.Position, error) {
	return s.holder(ctx, at.File).Probe(ctx, at)
}

func (s *withSource) WithGTIDs(ctx context.Context, p position.Position) (position.Position, error) {
	return s.holder(ctx, p.File).WithGTIDs(ctx, p)
}

// Files also lists the relays' older files, as far as they lead up to the source's.
func (s *withSource) Files(ctx context.Context) ([]source.File, error) {
	files, err := s.Source.Files(ctx)
	if err != nil {
		return nil, err
	}
	s.find(ctx, s.all, func(g *generation) bool {
		theirs, _ := g.Files(ctx) // A relay that does not answer adds nothing.
		if at := slices.IndexFunc(theirs, func(f source.File) bool { return f.Name == files[0].Name }); at > 0 {
			files = slices.Concat(theirs[:at], files)
		}
		return false
	})
	return files, nil
}

// Headroom is the greatest of the source's and the relays'. A generation that ends in a gap gives none.
func (s *withSource) Headroom(ctx context.Context, p position.Position) (*uint64, error) {
	most, err := s.Source.Headroom(ctx, p)
	if most == nil || err != nil {
		return most, err
	}
	s.find(ctx, s.all, func(g *generation) bool {
		room, err := g.Headroom(ctx, p)
		if room == nil || err != nil || *room <= *most {
			return false
		}
		if _, joins, _ := s.follow(ctx, g, s.Source); joins {
			most = room
		}
		return false
	})
	return most, nil
}

// Advice leaves out that the source's retention limits an outage, while a relay keeps up.
func (s *withSource) Advice(ctx context.Context, rules *filter.Rules, store session.Store) error {
	relayed := s.find(ctx, s.where((*relay).keepsUp), func(g *generation) bool { return g.grows }) != nil
	var advice []error
	for _, f := range fault.All(s.Source.Advice(ctx, rules, store)) {
		if f.Code != fault.RetentionShort || !relayed {
			advice = append(advice, f)
		}
	}
	return errors.Join(advice...)
}

// Restarts asks the relays for those in the files that the source has purged.
func (s *withSource) Restarts(ctx context.Context, since position.Position) (restarts []check.Restart, err error) {
	known, err := s.Head(ctx)
	if err != nil {
		return nil, err
	}
	at := since
	for at.Server == known.Server {
		found, err := lists(ctx, s.Source, at.File)
		if err != nil {
			return nil, err
		}
		if found {
			break
		}
		g := s.find(ctx, s.all, func(g *generation) bool { return laterFile(g.head, at) && g.serves(ctx, at) })
		if g == nil {
			keeps, err := s.Keeps(ctx, at)
			if err != nil {
				return nil, err
			}
			if !keeps { // A relay that answers later may have restarts in the files between.
				known = at
			}
			break
		}
		more, err := g.Restarts(ctx, at)
		if err != nil {
			return nil, g.relay.blame(err)
		}
		restarts, at = appendLater(restarts, more), g.head
	}
	more, err := s.Source.Restarts(ctx, at)
	s.restarts.knownTo = known
	return appendLater(restarts, more), err
}

// appendLater adds the restarts that follow the last of a list.
func appendLater(restarts, more []check.Restart) []check.Restart {
	for _, r := range more {
		if len(restarts) == 0 || !restarts[len(restarts)-1].At.Passed(r.At) {
			restarts = append(restarts, r)
		}
	}
	return restarts
}
