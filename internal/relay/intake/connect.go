package intake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/relay/store"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/position"
)

// connect returns a session on a host that has all that the store has.
func (in *Intake) connect(ctx context.Context) (*session, error) {
	var reached *position.Position
	if g := in.Store.View().Current(); g != nil {
		reached = new(furthest(g))
	}
	src, err := source.Choose(ctx, in.Hosts, reached)
	if err == nil && src.Info.Relay {
		src, err = in.chooseGeneration(ctx, src, reached)
	}
	if err != nil {
		return nil, withOwnRemedy(err)
	}
	s := &session{Intake: in, source: src}
	if err := s.check(ctx, reached); err != nil {
		src.Close()
		return nil, withOwnRemedy(err)
	}
	return s, nil
}

// furthest returns the position that a source must have reached. A generation that has only just begun may end before the last one did.
func furthest(g *store.Generation) position.Position {
	head := g.Head()
	if g.Succeeds.Mode == head.Mode && head.Mode != position.File && !head.Covers(g.Succeeds) {
		return g.Succeeds
	}
	return head
}

var pipelineTerms = strings.NewReplacer("the pipeline", "the relay", "the target", "the relay")

// withOwnRemedy replaces the remedies that are meant for a pipeline.
func withOwnRemedy(err error) error {
	f := *fault.From(err)
	switch f.Code {
	case fault.SourceChanged:
		f.Message = pipelineTerms.Replace(f.Message)
		f.Remedy = "point the relay at its own source; after a reset, a lossy failover or one without GTIDs, give it an empty --dir"
	case fault.BinlogUnavailable:
		f.Remedy = "the relay asks again by itself; if this lasts, read the source's error log, and if the source cannot send a transaction " +
			"under its gtid_mode, set that to ON_PERMISSIVE or OFF_PERMISSIVE until the relay has caught up"
	default:
		return err
	}
	return &f
}

// chooseGeneration is for a source that is a relay itself. It takes the newest generation that leaves no gap, or else the
// oldest that has come as far. It closes the connection that it is given.
func (in *Intake) chooseGeneration(ctx context.Context, relay *source.Source, reached *position.Position) (*source.Source, error) {
	generations, err := relay.Generations(ctx)
	relay.Close()
	switch {
	case err != nil:
		return nil, err
	case len(generations) == 0:
		return nil, fault.New(fault.ServerBusy, "the relay at "+relay.Endpoint.String()+" has nothing yet", "this relay asks again by itself")
	case reached == nil && in.Start == nil:
		return source.Connect(ctx, generations[0].Endpoint)
	}
	chosen := generations[len(generations)-1]
	for i := len(generations) - 1; i >= 0 && reached != nil; i-- {
		offer, err := offerOf(ctx, generations[i], *reached)
		if err != nil {
			return nil, err
		}
		if offer != nothing {
			chosen = generations[i]
		}
		if offer == allTheRest {
			break
		}
	}
	return source.Connect(ctx, chosen.Endpoint)
}

// offer is what a generation has after a position.
type offer uint8

const (
	nothing offer = iota
	restAfterGap
	allTheRest
)

func offerOf(ctx context.Context, g source.Generation, p position.Position) (offer, error) {
	src, err := source.Connect(ctx, g.Endpoint)
	if err != nil {
		return nothing, err
	}
	defer src.Close()
	if err := src.Continues(ctx, p); err != nil {
		return nothing, fault.OnlyTransient(err)
	}
	head, err := src.Head(ctx)
	if err != nil || p.Covers(head) {
		return nothing, err
	}
	if keeps, err := src.Keeps(ctx, p); !keeps {
		return restAfterGap, err
	}
	return allTheRest, nil
}

// check fails for a source that the relay must not follow. It fills in the session's origin, except for what depends on the first file.
func (s *session) check(ctx context.Context, reached *position.Position) (err error) {
	// The format of rows matters to a pipeline, and not to a native replica.
	var obstacles []error
	for _, f := range fault.All(source.CheckBinlog(ctx, s.source)) {
		if !slices.Contains([]fault.Code{fault.BinlogFormat, fault.BinlogRowImage}, f.Code) {
			obstacles = append(obstacles, f)
		}
	}
	if len(obstacles) > 0 {
		return errors.Join(obstacles...)
	}
	s.origin.Server = s.source.Info.Identity
	if err := s.describe(ctx); err != nil || reached == nil {
		return err
	}
	return s.source.Continues(ctx, *reached)
}

// checkEncryption fails if a source that has these facts would have its binlog kept in the clear, unasked.
func (in *Intake) checkEncryption(facts source.Facts) error {
	if in.AcceptsEncrypted || !facts.EncryptsBinlog() {
		return nil
	}
	return fault.New(fault.BinlogEncrypted, fmt.Sprintf("the source at %s encrypts its binlog, and sends it decrypted, so the relay's files would be plain", in.Hosts[0]),
		"put --dir on an encrypted volume, or accept plain files; then pass --accept-plain-files")
}
