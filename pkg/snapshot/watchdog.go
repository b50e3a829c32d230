package snapshot

import (
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// A watchdog has the source end a view by itself once this process stops responding.
//
// The view's own timeouts cannot do that. A view may pause for hours in the middle of a result,
// behind the throttle or a slow target, and a session cannot be pinged then. So one more session
// holds a named lock, is pinged, and has a short wait_timeout. Another waits for that lock,
// with a KILL of the view's session already sent behind it. An account may kill its own sessions.
//
// The ping also notices DDL that waits for the view's metadata locks. The source's writers
// queue behind such DDL, so the watchdog then ends the view.
type watchdog struct {
	holder *server.Conn
	killer *server.Wire
	cancel context.CancelFunc
	done   chan struct{}

	mu sync.Mutex
	// tables are those on which the view holds a metadata lock.
	tables []schema.Name
	// lockTimeout is the ping's error if the view was ended for waiting DDL.
	lockTimeout error
}

const (
	pingInterval = 200 * time.Millisecond
	// foreverSeconds is the longest timeout that every server takes.
	foreverSeconds = 2_000_000
)

// silenceSeconds is how long the source waits for a reader that neither sends nor receives.
func silenceSeconds(source server.Endpoint) int {
	return int(math.Ceil(3 * source.Patience().Seconds()))
}

// timeoutsSQL has the source end a session that is idle, or does not take its rows, for so long.
func timeoutsSQL(seconds int) string {
	return fmt.Sprintf("SET wait_timeout=%[1]d, net_write_timeout=%[1]d", seconds)
}

// Watch lets the view stay idle for any time while this process lives. Call it before the view begins. On a server
// without named locks, such as some clusters, the view keeps its own short timeouts.
func (v *View) Watch() error {
	ctx, cancel := context.WithCancel(v.reader.ctx)
	w := &watchdog{cancel: cancel, done: make(chan struct{})}
	if err := w.arm(ctx, v); err != nil {
		cancel()
		if w.disconnect(); fault.Is(err, fault.ServerError) {
			return nil
		}
		return fault.At("source", err)
	}
	v.watchdog = w
	go func() {
		defer close(w.done)
		w.ping(ctx, v.wire)
	}()
	return fault.At("source", v.wire.Exec(timeoutsSQL(foreverSeconds)))
}

func (w *watchdog) arm(ctx context.Context, v *View) (err error) {
	var session uint64
	err = each(v.wire, []byte("SELECT CONNECTION_ID()"), 1, func(row change.Row) {
		id, _ := row.Next()
		_, _ = fmt.Sscan(string(id), &session)
	})
	if err != nil {
		return err
	}
	source, lock := v.reader.endpoint, server.String("replicatord view "+rand.Text())
	if w.killer, err = server.DialWire(ctx, source); err != nil {
		return err
	}
	if w.holder, err = server.Connect(ctx, source); err != nil {
		return err
	}
	if w.holder.Info.Identity != v.reader.server || w.killer.Info.Identity != v.reader.server {
		return server.ErrMoved()
	}
	err = w.holder.Exec(ctx, timeoutsSQL(silenceSeconds(source))+", lock_wait_timeout=1", "DO GET_LOCK("+lock+", 0)")
	if err != nil {
		return err
	}
	// The short timeouts end the killer's own session afterwards.
	return w.killer.Send(timeoutsSQL(silenceSeconds(source)), fmt.Sprintf("DO GET_LOCK(%s, %d)", lock, 10*foreverSeconds), fmt.Sprintf("KILL %d", session))
}

// ping runs until the watchdog is closed, or until it has ended the view for waiting DDL.
func (w *watchdog) ping(ctx context.Context, view *server.Wire) {
	tick := time.NewTicker(pingInterval)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		// If the session has failed, the source kills the view, and its next read tells.
		if err := w.holder.Exec(ctx, w.pingSQL()); server.Contended(err) {
			w.mu.Lock()
			w.lockTimeout = err
			w.mu.Unlock()
			view.Close()
			w.disconnect() // the KILL also ends a scan that has no row to send yet
			return
		}
	}
}

// pingSQL opens the view's tables and reads no row. It waits only if another session has asked for a stronger metadata
// lock.
func (w *watchdog) pingSQL() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	terms := []string{"DO 0"}
	for _, name := range w.tables {
		terms = append(terms, "(SELECT 1 FROM "+name.SQL()+" WHERE FALSE)")
	}
	return strings.Join(terms, ", ")
}

// opened notes that the view has read a table. Only InnoDB tables count, because with other engines the ping would
// wait for every writer.
func (w *watchdog) opened(t *schema.Table) {
	if w == nil || t.Engine != "InnoDB" || t.Query != "" {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Contains(w.tables, t.Name) {
		w.tables = append(w.tables, t.Name)
	}
}

// released notes that the view no longer holds any table.
func (w *watchdog) released() {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tables = nil
}

// explain returns the ping's lock timeout in place of the error that ending the view has caused.
func (w *watchdog) explain(err error) error {
	if w == nil || err == nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lockTimeout != nil {
		return w.lockTimeout
	}
	return err
}

func (w *watchdog) disconnect() {
	if w.holder != nil {
		w.holder.Close()
	}
	if w.killer != nil {
		w.killer.Close()
	}
}

func (w *watchdog) close() {
	if w != nil {
		w.cancel()
		<-w.done
		w.disconnect()
	}
}
