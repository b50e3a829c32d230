// Package relay is a binlog server: it keeps a source's binlog on its own disk, and serves it by the replication protocol.
//
//	source ─▶ intake ─▶ store ─▶ serve ─▶ pipelines, native replicas, mysqlbinlog, other relays
//
// Readers work from the store's immutable views, and hold no lock while they use the disk or the network. This package
// connects the three, and does the work that goes by the clock. A pipeline's side of it is package relayed.
package relay

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/relay/intake"
	"github.com/replicatord/replicatord/internal/relay/serve"
	"github.com/replicatord/replicatord/internal/relay/store"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/support/logfield"
	"github.com/replicatord/replicatord/internal/support/testhook"
)

const (
	upkeepInterval = time.Second
	// The scrub begins a while after the start, and again a day after each end.
	scrubDelay, scrubInterval = 5 * time.Second, 24 * time.Hour
	scrubBytesPerSecond       = 32 << 20
)

// Relay holds a directory and an address.
type Relay struct {
	Store  *store.Store
	Intake *intake.Intake
	Server *serve.Server

	log       *zap.Logger
	directory *store.Directory
	listener  net.Listener
}

// Open locks the directory, finds out what it holds, and takes the address.
func Open(c config.Relay, log *zap.Logger, hook testhook.Hook) (_ *Relay, err error) {
	r := &Relay{log: log}
	admitted := &accounts{config: c, log: log}
	if _, err := admitted.listed(); err != nil {
		return nil, err
	}
	secure, err := tlsConfig(c, log)
	if err != nil {
		return nil, err
	}
	if r.directory, err = store.Lock(c.Directory); err != nil {
		return nil, err
	}
	if r.Store, err = store.Open(r.directory, store.Limits{Retention: c.Retention, MaxSize: c.MaxSize}, log); err != nil {
		r.directory.Close()
		return nil, err
	}
	if r.listener, err = net.Listen("tcp", c.Serve); err != nil {
		r.directory.Close()
		return nil, fault.New(fault.ListenFailed, err.Error(), "give --serve an address of this host whose port is free")
	}
	r.Intake = &intake.Intake{Hosts: c.Sources, Start: c.Start, AcceptsEncrypted: c.AcceptsPlainFiles, Name: nameOf(c), Store: r.Store, Log: log, Hook: hook}
	r.Server = &serve.Server{Store: r.Store, Staleness: r.Intake.Staleness, Password: admitted.password, TLS: secure, RequiresTLS: c.RequiresTLS, Log: log}
	return r, nil
}

// nameOf stays the same across restarts.
func nameOf(c config.Relay) string {
	host, _ := os.Hostname()
	directory, _ := filepath.Abs(c.Directory)
	return fmt.Sprintf("relay %.64s:%.128s", host, directory)
}

// Close frees the directory and the address.
func (r *Relay) Close() {
	_ = r.listener.Close() // Run may have closed it.
	r.directory.Close()
}

// Run returns nil when ctx ends. It fails only on an error that needs a person while the relay is still empty.
func (r *Relay) Run(ctx context.Context) error {
	fields := []zap.Field{zap.Stringer("address", r.listener.Addr())}
	if g := r.Store.View().Current(); g != nil {
		fields = append(fields, zap.Stringer("position", g.End()))
	}
	r.log.Info("serving", fields...)

	ctx, stop := context.WithCancel(ctx)
	var beside sync.WaitGroup
	beside.Go(func() { r.Server.Serve(ctx, r.listener) })
	beside.Go(func() { r.keepUp(ctx) })
	beside.Go(func() {
		for pause := scrubDelay; clock.Sleep(ctx, pause) == nil; pause = scrubInterval {
			_ = r.Store.Scrub(ctx, scrubBytesPerSecond) // It fails only when ctx ends.
		}
	})
	err := r.Intake.Run(ctx)
	stop()
	beside.Wait()
	_ = r.Store.SaveReaders(time.Now()) // The list is at most a second older if this fails.
	return err
}

// keepUp purges by the limits, stores the list of readers, and warns of those whose positions are about to go.
func (r *Relay) keepUp(ctx context.Context) {
	var lastFailure string
	risks := map[string]Risk{}
	for clock.Sleep(ctx, upkeepInterval) == nil {
		now := time.Now()
		risks = r.warn(risks, now)
		err := r.Store.Expire(now)
		if err == nil {
			err = r.Store.SaveReaders(now)
		}
		switch {
		case err == nil:
			lastFailure = ""
		case err.Error() != lastFailure:
			lastFailure = err.Error()
			r.log.Error("cannot write to the directory", logfield.Fault(fault.From(err))...)
		}
	}
}

// warn logs each reader whose risk has grown, and returns the present risks.
func (r *Relay) warn(before map[string]Risk, now time.Time) map[string]Risk {
	risks := map[string]Risk{}
	for _, reader := range r.Readers(now) {
		risks[reader.Name] = reader.Risk
		if reader.Risk <= before[reader.Name] {
			continue
		}
		fields := []zap.Field{zap.String("reader", reader.Name), zap.String("file", reader.File)}
		if reader.Risk == Purged {
			r.log.Error("the relay no longer has a reader's position", fields...)
		} else {
			r.log.Warn("the relay will soon have to purge what a reader needs, or to pause for lack of disk", append(fields, zap.Duration("time_left", reader.TimeLeft.Round(time.Second)), zap.Uint64("bytes_left", reader.BytesLeft))...)
		}
	}
	return risks
}
