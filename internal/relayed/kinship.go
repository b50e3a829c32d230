package relayed

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/encoding/gtid"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/position"
)

// This file tells what a relay's files have to do with the source's.

// kinship is what a generation is to the source.
type kinship uint8

const (
	// ownFiles are the source's own, and can be read in their place.
	ownFiles kinship = iota
	// diverged files are of the same server, which no longer holds what they do: it was reset or restored, or lost the end of its
	// binlog in a crash.
	diverged
	// relative files are of a server with a shared history, as before a failover.
	relative
	stranger
)

// kinshipOf compares a generation with the source.
func (s *withSource) kinshipOf(ctx context.Context, g *generation) (kinship, error) {
	ours, theirs := s.Profile().Info, g.Profile().Info
	if ours.Identity != theirs.Identity {
		return s.compareOrigins(ctx, g)
	}
	agree, err := s.filesAgree(ctx, g)
	switch {
	case ours.Instance == theirs.Instance && agree:
		return ownFiles, err
	case ours.Instance == theirs.Instance:
		return diverged, err
	// Unrelated MariaDB servers often share a server_id. But a server may also have got a new host name since the relay last saw it.
	case !ours.MariaDB || agree && (!g.grows || g.relay.latest.Load().staleness > 0):
		return relative, err
	}
	return stranger, err
}

// filesAgree compares the newest file that both have. It is true if they have none in common, and the generation's are the older.
func (s *withSource) filesAgree(ctx context.Context, g *generation) (bool, error) {
	if g.provenTo == g.head.File { // The session would have ended with a restart of the source, and a reset shows in the position.
		return true, nil
	}
	theirs, err := g.Files(ctx) // first, so that the source's are at least as long
	if err != nil {
		return false, g.blame(err)
	}
	ours, err := s.Source.Files(ctx)
	if err != nil {
		return false, err
	}
	newest := theirs[len(theirs)-1]
	start := source.StartOf(g.head.Server, newest.Name)
	same, shared := fileNamed(ours, newest.Name)
	if !shared {
		return source.NamedAlike(newest.Name, ours[0].Name) && source.StartOf(start.Server, ours[0].Name).Passed(start), nil
	}
	there, err := g.Probe(ctx, start)
	if err != nil {
		return false, g.blame(err)
	}
	here, err := s.Source.Probe(ctx, start)
	if err != nil || here.Fingerprint != there.Fingerprint || same.Size < newest.Size {
		return false, err
	}
	g.provenTo = newest.Name
	return true, nil
}

// compareOrigins looks for a server whose transactions both have. Without GTIDs there is none.
func (s *withSource) compareOrigins(ctx context.Context, g *generation) (kinship, error) {
	theirs, err := origins(ctx, g)
	if err != nil {
		return relative, g.blame(err)
	}
	ours, err := origins(ctx, s.Source)
	if slices.ContainsFunc(theirs, func(id gtid.ID) bool { return ours.Of(id.Origin) > 0 }) {
		return relative, err
	}
	return stranger, err
}

func origins(ctx context.Context, s session.Source) (gtid.Latest, error) {
	head, err := s.Head(ctx)
	if err != nil {
		return nil, err
	}
	provenance, err := s.Provenance(ctx, head)
	return gtid.ParseLatest(provenance.Copied), err
}

// isOwn reports whether a generation is known to hold the source's own files, and would give the same kind of position.
func (s *withSource) isOwn(ctx context.Context, g *generation) bool {
	if s.mode == "" {
		head, err := s.Head(ctx)
		if err != nil {
			s.sourceErr = cmp.Or(s.sourceErr, fault.OnlyTransient(err))
			return false
		}
		s.mode = head.Mode
	}
	if g.outdated = g.head.Mode != s.mode; g.outdated {
		return false
	}
	k, err := s.kinshipOf(ctx, g)
	if g.relay.failed[g.endpoint.Generation] == nil { // kinshipOf has noted the relay's errors.
		s.sourceErr = cmp.Or(s.sourceErr, fault.OnlyTransient(err))
	}
	return err == nil && k == ownFiles
}

// whyUnfit returns the reason why a relay's newest files cannot be read beside the source, or nil. The code is
// fault.ConfigInvalid only if the relay has nothing to do with this pipeline, whose position may be nil.
func (s *withSource) whyUnfit(ctx context.Context, r *relay, from *position.Position) error {
	seen := r.latest.Load()
	if len(seen.generations) == 0 {
		return seen.err
	}
	g, err := r.open(ctx, seen.generations[len(seen.generations)-1], true)
	if err != nil {
		return err
	}
	k, err := s.kinshipOf(ctx, g)
	theirs, ours := g.head.Server, s.Profile().Info.Identity
	const startOver = "start it with this pipeline's source and an empty --dir"
	switch {
	case err != nil || k == ownFiles:
		return err
	case k == diverged:
		return r.blame(fault.New(fault.SourceChanged, "the source's binlog no longer holds what the relay's copy does", startOver))
	case k == relative || theirs != ours && from != nil && from.Server == theirs:
		return r.blame(fault.New(fault.SourceChanged, fmt.Sprintf("it keeps the binlog of %s, so it is not read beside the source, %s", theirs, ours),
			"if it does not follow the source by itself, give it the same hosts as the pipeline"))
	}
	return r.blame(fault.New(fault.ConfigInvalid, fmt.Sprintf("it keeps the binlog of another source (%s) than %s", theirs, s.Profile().Endpoint),
		"take it out of the pipeline's relays, or "+startOver))
}

// refuseWrongRelays fails for an address that is no relay, or a relay of another source.
func (s *withSource) refuseWrongRelays(ctx context.Context, from *position.Position) error {
	for _, r := range s.all {
		if err := s.whyUnfit(ctx, r, from); fault.Is(err, fault.ConfigInvalid) {
			return err
		}
	}
	return nil
}
