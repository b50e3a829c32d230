package simulator

import (
	"context"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/pipeline"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/pkg/position"
)

// operation is a kind of call to a server. An event names the kind at which it takes place.
type operation string

const (
	// opAny stands for every kind, in an event.
	opAny         operation = "call"
	opRead        operation = "read"
	opDefinition  operation = "definition"
	opBatch       operation = "batch"
	opView        operation = "view"
	opChunkRead   operation = "chunk-read"
	opLead        operation = "lead"
	opReport      operation = "report"
	opApply       operation = "apply"
	opCommit      operation = "commit"
	opChunkCommit operation = "chunk-commit"
	opDDL         operation = "ddl"
)

func (op operation) changesTarget() bool { return op == opCommit || op == opChunkCommit || op == opDDL }

var errConnectionLost = fault.New(fault.ConnectionFailed, "the connection was closed, or the server fell silent", "replicatord retries by itself")

// process is one instance of replicatord, from its start to its crash. It is what that instance sees of the servers.
type process struct {
	world    *world
	name     string
	instance *pipeline.Pipeline
	config   *config.Config
	crash    context.CancelFunc
	dead     bool
	// thawAt is the end of the present freeze.
	thawAt time.Time
	// timeouts holds the moments at which the servers give up on a frozen process, and end the connections that it had then.
	timeouts []time.Time
	// heard is the last heartbeat of its present session.
	heard *heartbeat
}

func (p *process) frozen() bool { return time.Now().Before(p.thawAt) }

func (p *process) freeze(d time.Duration) {
	p.thawAt = time.Now().Add(d)
	if d > p.config.LeaseTimeout {
		p.timeouts = append(p.timeouts, time.Now().Add(p.config.LeaseTimeout))
	}
}

// hash depends on nothing that goroutines could race for.
func (p *process) hash(parts ...string) uint64 {
	const prime = 0x100000001b3
	h := p.world.seed*prime ^ uint64(time.Now().UnixNano())
	for _, part := range append(parts, p.name) {
		for i := range len(part) {
			h = (h ^ uint64(part[i])) * prime
		}
	}
	h = (h ^ h>>31) * 0x9e3779b97f4a7c15
	return h ^ h>>29
}

// pick returns a number below n.
func (p *process) pick(n int, purpose string) int { return int(p.hash(purpose) % uint64(n)) }

// latency is how long a call takes. A chunk is slow, so that a copy takes several rounds.
func (p *process) latency(op operation, detail string) time.Duration {
	spread := 2 * time.Millisecond
	if op == opChunkRead || op == opChunkCommit {
		spread = 400 * time.Millisecond
	}
	return time.Microsecond + time.Duration(p.hash(string(op), detail)%uint64(spread))
}

// connection is one connection to either server.
type connection struct {
	process  *process
	openedAt time.Time
	closed   bool
	// serverEpoch is the server's, which ends all its connections by changing.
	serverEpoch *int
	epoch       int
	// refusal, unless it is nil, is the answer to every call.
	refusal error
}

func (p *process) connect(serverEpoch *int) *connection {
	return &connection{process: p, openedAt: time.Now(), serverEpoch: serverEpoch, epoch: *serverEpoch}
}

// sibling opens another connection, which fails unless it reaches the very same server.
func (c *connection) sibling() *connection {
	return &connection{process: c.process, openedAt: time.Now(), serverEpoch: c.serverEpoch, epoch: c.epoch, refusal: c.refusal}
}

// reconnect opens another connection to whichever server is there now.
func (c *connection) reconnect() *connection { return c.process.connect(c.serverEpoch) }

// Close ends the connection, and with it its locks and its open transaction.
func (c *connection) Close() { c.closed = true }

// alive is false for nil.
func (c *connection) alive() bool {
	if c == nil || c.closed || c.process.dead || c.epoch != *c.serverEpoch {
		return false
	}
	return !slices.ContainsFunc(c.process.timeouts, func(at time.Time) bool { return c.openedAt.Before(at) && !time.Now().Before(at) })
}

// call is one round trip. The scenario's events take place just before the server sees it.
func (c *connection) call(ctx context.Context, op operation, detail string, effect func() error) error {
	p := c.process
	if ctx.Err() != nil {
		return server.Explain(ctx.Err())
	}
	time.Sleep(p.latency(op, detail))
	var afterwards func()
	if !p.frozen() && !p.dead {
		afterwards = p.world.step(c, op)
	}
	for p.frozen() {
		time.Sleep(time.Until(p.thawAt) + p.latency(opRead, detail))
	}
	if ctx.Err() != nil || !c.alive() {
		c.Close()
		return errConnectionLost
	}
	err := c.refusal
	if err == nil {
		err = effect()
	}
	p.world.record(p, op, detail, err)
	if afterwards != nil {
		afterwards()
	}
	if !c.alive() {
		return errConnectionLost
	}
	return err
}

// ask is call for an effect that has a result. The result is dropped if the reply is lost.
func ask[T any](ctx context.Context, c *connection, op operation, detail string, effect func() (T, error)) (T, error) {
	var result T
	err := c.call(ctx, op, detail, func() (err error) {
		result, err = effect()
		return err
	})
	if err != nil {
		return *new(T), err
	}
	return result, nil
}

// dial is the first call of a new connection.
func (p *process) dial(ctx context.Context, serverEpoch *int, detail string) (conn *connection, err error) {
	login := &connection{process: p, openedAt: time.Now(), serverEpoch: new(int)}
	return ask(ctx, login, opRead, detail, func() (*connection, error) { return p.connect(serverEpoch), nil })
}

func (p *process) Join(ctx context.Context) (session.Member, error) {
	conn, err := p.dial(ctx, &p.world.target.epoch, "join")
	if err != nil {
		return nil, err
	}
	m := &member{connection: conn, server: p.world.target}
	m.ctx, m.end = context.WithCancelCause(ctx)
	go m.keepAlive()
	return m, nil
}

func (p *process) OpenTarget(ctx context.Context) (session.Store, error) {
	conn, err := p.dial(ctx, &p.world.target.epoch, "target")
	if err != nil {
		return nil, err
	}
	return &store{connection: conn, catalog: catalog{conn: func() *connection { return conn }, server: p.world.target}}, nil
}

func (p *process) OpenSource(ctx context.Context, _ *position.Position) (session.Source, error) {
	conn, err := p.dial(ctx, &p.world.source.epoch, "source")
	if err != nil {
		return nil, err
	}
	if time.Now().Before(p.world.source.hiddenUntil) {
		return nil, errConnectionLost
	}
	return &sourceConn{connection: conn, server: p.world.source, info: p.world.source.info()}, nil
}

func (p *process) OpenSnapshotSource(context.Context) (session.Source, error) {
	return nil, notModelled("loads")
}
