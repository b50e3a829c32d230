package relayed

import (
	"cmp"
	"context"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/support/logfield"
	"github.com/replicatord/replicatord/pkg/position"
)

const (
	// lookInterval is how often a relay is asked how it is doing, and how often the main reader's place is reconsidered.
	lookInterval = time.Second
	// The main reader moves to a relay only once that has kept up for steadyTime. A relay that has let it down rests first, twice
	// as long each time, unless it has done without a rest for longestRest.
	steadyTime, longestRest = 3 * time.Second, 2 * time.Minute
	// farewell bounds the last report of a session.
	farewell = 500 * time.Millisecond
)

// relay is one of a session's relays.
type relay struct {
	endpoint server.Endpoint
	dialer   Dialer
	// latest is written by the watch, which closes looked after its first look.
	latest atomic.Pointer[look]
	looked chan struct{}

	// The rest belongs to the session's goroutine. Opened holds its connections, by the generation's number.
	opened map[int]*generation
	// failed holds the error of a question to a generation, by its number, until that one is opened again.
	failed map[int]error
	// lost is the error of the last connection that has failed, at lostAt. Until the relay has answered a later look it is asked
	// nothing, since each question to a frozen one would cost the timeout again.
	lost      error
	lostAt    time.Time
	rest      time.Duration
	restUntil time.Time
}

// look is what a relay has said of itself.
type look struct {
	// askedAt is when the look began, and err is set if the relay has not answered.
	askedAt     time.Time
	err         error
	generations []source.Generation
	staleness   time.Duration
	// keptUpSince is zero unless it keeps up.
	keptUpSince time.Time
}

func newRelay(endpoint server.Endpoint, dialer Dialer) *relay {
	r := &relay{endpoint: endpoint, dialer: dialer, looked: make(chan struct{}), opened: map[int]*generation{}, failed: map[int]error{}}
	r.latest.Store(&look{err: r.blame(fault.New(fault.ConnectionFailed, "it has not answered yet", "replicatord retries by itself"))})
	return r
}

// blame makes an error name the relay. The layers below take whatever they read for the source.
func (r *relay) blame(err error) error {
	if err == nil {
		return nil
	}
	f := *fault.From(err)
	for _, prefix := range []string{"source: ", "source binlog: ", "relay: "} {
		f.Message = strings.TrimPrefix(f.Message, prefix)
	}
	if server.Number(err) == server.ErrAccessDenied {
		f.Remedy = "give the relay's URL an account from that relay's --accounts, or the user and password with which the relay itself logs in to its source"
	}
	return fault.At("relay "+r.endpoint.String(), &f)
}

func (r *relay) keepsUp() bool { return !r.latest.Load().keptUpSince.IsZero() }

// isSteady reports whether the main reader may come back to it.
func (r *relay) isSteady() bool {
	since := r.latest.Load().keptUpSince
	return !since.IsZero() && time.Since(since) >= steadyTime && time.Now().After(r.restUntil)
}

// unanswered returns the error of the last look, or else of a question to a generation that the relay still lists.
func (r *relay) unanswered() error {
	seen := r.latest.Load()
	err := seen.err
	for _, g := range seen.generations {
		err = cmp.Or(err, r.failed[g.Endpoint.Generation])
	}
	return err
}

func (r *relay) beginRest() {
	if time.Since(r.restUntil) > longestRest {
		r.rest = 0
	}
	r.rest = min(max(2*r.rest, steadyTime), longestRest)
	r.restUntil = time.Now().Add(r.rest)
}

// watch is the goroutine that looks at a relay, and tells it of the stored position.
type watch struct {
	relay *relay
	// reader is the pipeline's name on the relay, and stored its position, which is nil until it is known.
	reader string
	stored *atomic.Pointer[position.Position]
	log    *zap.Logger

	conn     Relay
	reported *position.Position
}

func (w *watch) run(ctx context.Context) {
	w.look(ctx, true)
	close(w.relay.looked)
	for clock.Sleep(ctx, lookInterval) == nil {
		w.look(ctx, false)
	}
	if w.conn == nil {
		return
	}
	defer w.conn.Close()
	if w.stored.Load() != w.reported {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewell)
		defer cancel()
		_ = w.report(ctx) // The relay then keeps an older position, which errs on the safe side.
	}
}

func (w *watch) look(ctx context.Context, first bool) {
	before, now := w.relay.latest.Load(), &look{askedAt: time.Now()}
	if err := w.ask(ctx, now); err != nil {
		if w.conn != nil {
			w.conn.Close()
		}
		w.conn, now = nil, &look{askedAt: now.askedAt, err: w.relay.blame(err)}
		if ctx.Err() == nil && (first || before.err == nil) {
			w.log.Warn("a relay cannot be used", logfield.Fault(fault.From(now.err))...)
		}
	} else if len(now.generations) > 0 && now.staleness < source.RelayKeepsUp {
		if now.keptUpSince = before.keptUpSince; now.keptUpSince.IsZero() {
			now.keptUpSince = time.Now()
		}
	}
	w.relay.latest.Store(now)
}

func (w *watch) ask(ctx context.Context, l *look) (err error) {
	if w.conn == nil {
		if w.conn, err = w.relay.dialer.DialRelay(ctx, w.relay.endpoint); err != nil {
			return err
		}
	}
	if l.generations, err = w.conn.Generations(ctx); err != nil {
		return err
	}
	if l.staleness, err = w.conn.Staleness(ctx); err != nil {
		return err
	}
	// A relay that cannot note a position, say because it knows too many pipelines, can be read all the same.
	return fault.OnlyTransient(w.report(ctx))
}

func (w *watch) report(ctx context.Context) error {
	if w.reported = w.stored.Load(); w.reported == nil {
		return nil
	}
	return w.conn.ReportCheckpoint(ctx, w.reader, *w.reported)
}
