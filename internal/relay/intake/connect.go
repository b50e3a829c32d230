package intake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/position"
)

// connect returns a session on a host that has all that the store has.
func (in *Intake) connect(ctx context.Context) (*session, error) {
	var reached *position.Position
	if g := in.Store.View().Current(); g != nil {
		reached = new(g.Furthest())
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

var pipelineTerms = strings.NewReplacer("the pipeline", "the relay", "the target", "the relay")

// withOwnRemedy replaces the remedies that are meant for a pipeline.
func withOwnRemedy(err error) error {
	f := *fault.From(err)
	switch f.Code {
	case fault.SourceChanged:
		f.Message = pipelineTerms.Replace(f.Message)
		f.Remedy = "point the relay at its own source, or at a replica that has all of it in its binlog, which takes log_slave_updates; " +
			"after a reset, a lossy failover or one without GTIDs, give it an empty --dir"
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
	generations, err := source.AsRelay(relay).Generations(ctx)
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
	if err := s.source.Continues(ctx, *reached); err != nil {
		return err
	}
	return s.checkWorthMoving(ctx)
}

// checkWorthMoving gives a server that restarts time to come back, before the relay moves to its replica. A move ends the generation,
// and so stops every reader that goes by file and offset. The replica keeps its binlog meanwhile.
func (s *session) checkWorthMoving(ctx context.Context) error {
	const timeouts = 6
	if s.source.Info.Relay || s.origin.Server == s.Store.View().Current().Server || time.Since(s.lostAt) > timeouts*s.source.Endpoint.Patience() {
		return nil
	}
	progress, err := s.source.Progress(ctx)
	if err != nil || progress.Primary() {
		return err
	}
	return fault.New(fault.ServerBusy, "the relay's server does not answer, and "+s.source.Endpoint.String()+" is only a replica", "the relay moves there by itself if this lasts")
}

// checkEncryption fails if a source that has these facts would have its binlog kept in the clear, unasked.
func (in *Intake) checkEncryption(facts source.Facts) error {
	if in.AcceptsEncrypted || !facts.EncryptsBinlog() {
		return nil
	}
	return in.errEncrypted()
}

func (in *Intake) errEncrypted() error {
	return fault.New(fault.BinlogEncrypted, fmt.Sprintf("the source at %s has an encrypted binlog, and sends it decrypted, so the relay's files would be plain", in.Hosts[0]),
		"put --dir on an encrypted volume, or accept plain files; then pass --accept-plain-files")
}
