package simulator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/replicatord/replicatord/internal/monitoring/metrics"
	"github.com/replicatord/replicatord/internal/pipeline"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/support/clock"
)

const (
	// An event takes place after this many calls of any kind, if no call of its own kind has come.
	longestWait = 40
	// Once the events have ended, the pipeline has this long to catch up.
	recoveryTime = 3 * time.Minute
)

// Outcome is the result of a scenario.
type Outcome struct {
	// Violation is the first promise that was broken, or nil.
	Violation *Violation
	// Faults and Calls count those that took place.
	Faults, Calls int
	// History is a digest of every call, its time and its result. Two runs of one scenario have the same.
	History uint64
}

// world is the two servers, and the scenario that happens to them.
type world struct {
	seed        uint64
	source      *sourceServer
	target      *targetServer
	relays      []*relayServer
	application *application
	// trace, unless it is nil, is told of every event and call.
	trace io.Writer
	start time.Time

	events []Event
	// waited counts the calls since the last event, and matched those of them that have the next event's kind.
	waited, matched int
	// backups holds the target as it was after each commit.
	backups []stored
	// resumeAt is when an operator ends the pause.
	resumeAt time.Time
	// historyLost is set once a purge or a failover may have left the pipeline with nothing to go on from.
	historyLost bool
	// restored is set once the target has been restored from a backup.
	restored bool

	// unchecked is set where no pipeline runs, so that there are no promises to check.
	unchecked bool
	outcome   Outcome
	// ended is closed at a violation, or when the pipeline has caught up after the last event.
	ended chan struct{}
}

// Run plays a scenario. It must be called in a testing/synctest bubble. Trace, unless it is nil, gets every event, call and log line.
func Run(s *Scenario, meter *metrics.Meter, trace io.Writer) Outcome {
	w := newWorld(s, trace)
	ctx, stop := context.WithCancel(context.Background())
	var instances sync.WaitGroup
	for n := range s.Instances {
		instances.Go(func() { w.keepRunning(ctx, s, n, meter) })
	}
	w.awaitEnd()
	outcome := w.outcome
	stop()
	instances.Wait()
	return outcome
}

func newWorld(s *Scenario, trace io.Writer) *world {
	w := &world{seed: s.Seed, source: newSourceServer(s.has(GTIDs)), trace: trace, start: time.Now(), events: s.Events, ended: make(chan struct{})}
	w.application = &application{source: w.source}
	w.target = &targetServer{stored: stored{tables: database{foreignTable: foreignRows()}}}
	if s.has(Relayed) {
		w.source.rotates = true
		for range relayCount {
			w.relays = append(w.relays, &relayServer{})
		}
	}
	statements := []string{createKeyed("orders", "w"), createKeyed("items", "w")}
	if s.has(Keyless) {
		statements = append(statements, "CREATE TABLE visits (v int DEFAULT NULL, w int DEFAULT NULL) ENGINE=InnoDB")
	}
	if s.has(Cascades) {
		statements = append(statements, createKeyed("parents", "w"), createChildren)
	}
	if s.has(Withholding) {
		statements = append(statements, createKeyed("users", "secret"), createKeyed("vault", "secret_code"), createKeyed("archive_2020", "secret_note"))
	}
	var rows []Write
	for _, sql := range statements {
		w.application.runDDL(sql)
		for key := 1; key < keys; key += 1 + key%2 {
			rows = append(rows, Write{Table: strings.Fields(sql)[2], Key: key})
		}
	}
	w.application.commit(rows, 0)
	w.source.setUp = len(w.source.log)
	if s.has(Seeded) {
		w.seedTarget()
	}
	return w
}

const createChildren = "CREATE TABLE children (id int NOT NULL, v int DEFAULT NULL, parent int DEFAULT NULL, PRIMARY KEY (id), KEY by_parent (parent), " +
	"CONSTRAINT child_of FOREIGN KEY (parent) REFERENCES parents (id) ON DELETE CASCADE) ENGINE=InnoDB"

// awaitEnd gives up once nothing has happened for as long as a recovery may take.
func (w *world) awaitEnd() {
	for left := -1; ; {
		select {
		case <-w.ended:
			return
		case <-time.After(recoveryTime):
		}
		if left == len(w.events) {
			w.violate("progress", "the pipeline has not caught up: %s", w.describeState())
			return
		}
		left = len(w.events)
	}
}

// keepRunning starts an instance again after each crash, as a service manager does.
func (w *world) keepRunning(ctx context.Context, s *Scenario, number int, meter *metrics.Meter) {
	for life := 1; ctx.Err() == nil; life++ {
		p := &process{world: w, name: fmt.Sprintf("%c%d", 'a'+number, life), config: configFor(s)}
		if clock.Sleep(ctx, 50*p.latency(opRead, "start")) == nil {
			p.run(ctx, meter)
		}
	}
}

func (p *process) run(ctx context.Context, meter *metrics.Meter) {
	ctx, p.crash = context.WithCancel(ctx)
	defer p.crash()
	defer func() {
		if failure := recover(); failure != nil {
			p.dead = true
			p.world.violate("no crash", "%v\n%s", failure, debug.Stack())
		}
	}()
	p.instance = &pipeline.Pipeline{Settings: session.Settings{Config: p.config, Servers: p.servers(), Log: p.logger(), Meter: meter}, Patient: true}
	if err := p.instance.Run(ctx); err != nil {
		p.world.violate("progress", "%s has ended: %v", p.name, err)
	}
}

func (p *process) kill() {
	p.dead = true
	p.crash()
}

// step lets the events take place that are due at a call. It returns what must happen once the server has carried the call out, or nil.
func (w *world) step(c *connection, op operation) (afterwards func()) {
	w.outcome.Calls++
	w.operate()
	for _, r := range w.relays {
		r.follow(w.source)
	}
	if len(w.events) == 0 {
		return nil
	}
	w.waited++
	if at := w.events[0].At; at == opAny || at == op {
		w.matched++
	}
	for len(w.events) > 0 && (w.matched >= w.events[0].Count || w.waited >= longestWait) {
		event := w.events[0]
		v := verbs[event.Verb]
		w.events, w.waited, w.matched = w.events[1:], 0, 0
		w.tracef("EVENT %s, at %s's %s", event, c.process.name, op)
		if v.isFault {
			w.outcome.Faults++
		}
		if v.happen != nil {
			v.happen(w, c, event.Arguments)
		}
		if v.afterCall != nil {
			afterwards = func() { v.afterCall(c) }
		}
	}
	return afterwards
}

// record notes a call that the server has carried out, and checks the promises after it.
func (w *world) record(p *process, op operation, detail string, err error) {
	w.outcome.History = w.outcome.History*31 + p.hash(string(op), detail, strconv.FormatBool(err == nil))
	if w.trace != nil && (op != opRead && op != opBatch || err != nil) {
		w.tracef("%s %s %s: %v", p.name, op, strings.Join(strings.Fields(detail), " "), cmp.Or(err, errors.New("ok")))
	}
	if !op.changesTarget() || err != nil || w.unchecked {
		return
	}
	if op == opCommit {
		w.backups = append(w.backups, w.target.stored)
	}
	w.checkPromises()
}

func (w *world) tracef(format string, arguments ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%9.4f %s\n", time.Since(w.start).Seconds(), fmt.Sprintf(format, arguments...))
	}
}

func (w *world) end() {
	select {
	case <-w.ended:
	default:
		close(w.ended)
	}
}

func (p *process) logger() *zap.Logger {
	if p.world.trace == nil {
		return zap.NewNop()
	}
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{NameKey: "instance", MessageKey: "message", ConsoleSeparator: " "})
	return zap.New(zapcore.NewCore(encoder, zapcore.AddSync(p.world.trace), zap.InfoLevel)).Named("          " + p.name + " logs:")
}
