package intake

import (
	"context"
	"errors"
	"maps"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/relay/store"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/support/logfield"
	"github.com/replicatord/replicatord/pkg/binlog"
)

// giveUpAfter is how long readers are kept waiting for a damaged file while a host that may have it does not answer. From then on it is
// tried again at that interval.
const giveUpAfter = 5 * time.Minute

// refetchDamaged fetches damaged files again, until ctx ends.
func (in *Intake) refetchDamaged(ctx context.Context) {
	failingSince := map[uint64]time.Time{}
	for retries := time.Tick(longestRetry); ; {
		select {
		case <-ctx.Done():
			return
		case <-in.Store.DamageFound():
		case <-retries:
		}
		damaged := in.Store.Damage()
		maps.DeleteFunc(failingSince, func(serial uint64, _ time.Time) bool { return damaged[serial].Path == "" })
		for serial, damage := range damaged {
			since, hasFailed := failingSince[serial]
			overdue := hasFailed && time.Since(since) > giveUpAfter
			if overdue {
				in.Store.GiveUp(serial)
			}
			if overdue || !hasFailed {
				failingSince[serial] = time.Now()
			}
			if damage.Lost && !overdue {
				continue
			}
			if err := in.refetchOrInterrupt(ctx, serial, damage); err != nil && !hasFailed && ctx.Err() == nil {
				in.Log.Warn("a damaged file cannot be fetched yet", append(logfield.Fault(fault.From(err)), zap.String("file", damage.Path))...)
			}
		}
	}
}

// refetchOrInterrupt leaves the open file to the next attempt, since nothing may append to it meanwhile.
func (in *Intake) refetchOrInterrupt(ctx context.Context, serial uint64, damage store.DamageError) error {
	if serial != in.Store.View().Current().Open.Serial {
		return in.refetch(ctx, serial)
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.status.Host != "" {
		in.interrupt(&damage)
	}
	return nil
}

func (in *Intake) refetchOpenFile(ctx context.Context) error {
	g := in.Store.View().Current()
	if g == nil {
		return nil
	}
	if _, found := in.Store.Damage()[g.Open.Serial]; !found {
		return nil
	}
	// A server that is gone for good must not keep the relay from following its successor. The file is then fetched later, if ever.
	if err := in.refetch(ctx, g.Open.Serial); fault.Is(err, fault.RelayFull) || fault.Is(err, fault.RelayDirectory) {
		return err
	}
	return nil
}

// refetch asks each host for a file. It gives the file up if all have answered, and none has it.
func (in *Intake) refetch(ctx context.Context, serial uint64) error {
	in.refetching.Lock()
	defer in.refetching.Unlock()
	g, f := in.Store.View().Find(serial)
	if g == nil {
		return nil
	}
	var failures []error
	for _, host := range in.Hosts {
		holders, err := holdersAt(ctx, host, g.Server)
		failures = append(failures, err)
		for _, holder := range holders {
			switch err := in.fetch(ctx, holder, f); {
			case err == nil:
				return nil
			case !errors.Is(err, store.ErrOtherFile) && !fault.Is(err, fault.BinlogUnavailable):
				failures = append(failures, err)
			}
		}
	}
	err := errors.Join(failures...)
	if err == nil {
		in.Store.GiveUp(serial)
	}
	return err
}

// holdersAt returns the endpoints at which a host has the files of a server.
func holdersAt(ctx context.Context, host server.Endpoint, identity string) (holders []server.Endpoint, _ error) {
	src, err := source.Connect(ctx, host)
	if err != nil {
		return nil, err
	}
	defer src.Close()
	generations := []source.Generation{{Endpoint: host, Server: src.Info.Identity}}
	if src.Info.Relay {
		generations, err = source.AsRelay(src).Generations(ctx)
	}
	for _, g := range generations {
		if g.Server == identity {
			holders = append(holders, g.Endpoint)
		}
	}
	return holders, err
}

func (in *Intake) fetch(ctx context.Context, holder server.Endpoint, f store.File) error {
	events, err := binlog.OpenEvents(ctx, holder, source.StartOf("", f.Name))
	if err != nil {
		return err
	}
	defer events.Close()
	// The magic number takes the place of the stream's first event, which names the file.
	named := false
	return in.Store.Refetch(f.Serial, func() ([]byte, error) {
		raw, err := events.Next()
		switch e, _ := logevent.Parse(raw); {
		case err != nil:
			return nil, err
		case !named:
			named = true
			return []byte(logevent.Magic), nil
		case e.Kind == logevent.RelayStaleness:
			return nil, nil
		case e.Kind == logevent.Heartbeat || e.Flags&logevent.ArtificialFlag != 0: // The source's file has ended too soon.
			return nil, store.ErrOtherFile
		}
		return raw, nil
	})
}
