package switchover

import (
	"context"
	"hash/fnv"
	"runtime"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/support/clock"
)

// patience is how long a call waits for a server that is cut off.
const patience = 2 * time.Second

var errConnectionLost = fault.New(fault.ConnectionFailed, "the connection was closed, or the server fell silent", "replicatord retries by itself")

// process is a daemon or a command, from its start to its end.
type process struct {
	world *world
	name  string
	log   *zap.Logger
	// terminate is SIGTERM.
	terminate context.CancelFunc
	// respawn starts a daemon's successor. It is nil for a command, and once it has been used.
	respawn func()
	// crashed is set if it was killed, and dead however it has ended.
	dead, crashed bool
	// thawed is nil unless the process is frozen. It thaws early when another process reaches the test hook thawAt.
	thawed chan struct{}
	thawAt string
	// cutUntil is by server.
	cutUntil map[*server]time.Time
}

// spawn starts a process. The world must be locked.
func (w *world) spawn(name string, main func(context.Context, *process)) *process {
	ctx, terminate := context.WithCancel(context.Background())
	p := &process{world: w, name: name, log: w.logger(name), terminate: terminate, cutUntil: map[*server]time.Time{}}
	w.processes = append(w.processes, p)
	go func() {
		defer w.locked(p.kill)
		main(ctx, p)
	}()
	return p
}

func (p *process) kill() {
	if p.dead {
		return
	}
	p.dead = true
	p.terminate()
	p.thaw()
	for _, s := range p.world.servers {
		for _, c := range append([]*connection(nil), s.sessions...) {
			if c.process == p {
				c.hangUp()
			}
		}
	}
}

func (p *process) freeze(d time.Duration, until string) {
	if p.thawed != nil || p.dead {
		return
	}
	thawed := make(chan struct{})
	p.thawed, p.thawAt = thawed, until
	p.world.after(d, func() {
		if p.thawed == thawed {
			p.thaw()
		}
	})
}

func (p *process) thaw() {
	if p.thawed != nil {
		p.world.tracef("%s thaws", p.name)
		close(p.thawed)
		p.thawed = nil
		p.world.disturb(0)
	}
}

// reach is the test hook. It holds this process up for a moment if it thaws another.
func (p *process) reach(point string) {
	var thawing bool
	p.world.locked(func() { thawing = p.world.thawAt(point, p) })
	if thawing {
		time.Sleep(200 * time.Millisecond)
	}
}

// latency is the time of a round trip. It depends on nothing that goroutines could race for.
func (p *process) latency(caller string) time.Duration {
	name := fnv.New64a()
	_, _ = name.Write([]byte(p.name + caller)) // It never fails.
	h := (name.Sum64() ^ uint64(time.Now().UnixNano()) + p.world.scenario.Seed) * 0x9e3779b97f4a7c15
	return 50*time.Microsecond + time.Duration((h^h>>29)%uint64(time.Millisecond))
}

// pause waits with the world unlocked.
func (p *process) pause(wait func()) {
	p.world.mu.Unlock()
	defer p.world.mu.Lock()
	wait()
}

// stall waits while the process is frozen. The world must be locked.
func (p *process) stall(caller string) {
	for p.thawed != nil {
		thawed := p.thawed
		p.pause(func() {
			<-thawed
			time.Sleep(p.latency(caller))
		})
	}
}

// proceed is stall, and ends the goroutine if the process is dead.
func (p *process) proceed(caller string) {
	if p.stall(caller); p.dead {
		runtime.Goexit()
	}
}

// connection is a session, as its client and its server see it.
type connection struct {
	process *process
	server  *server
	// caller tells the parts of a process apart.
	caller string
	// closed is the client's view, and ended the server's.
	closed, ended bool
	// lingering is a statement whose client has given up.
	lingering func() error
	idleLimit time.Duration
	idle      *time.Timer
}

func (c *connection) cutFor() time.Duration { return time.Until(c.process.cutUntil[c.server]) }

func (c *connection) complete() {
	if effect := c.lingering; effect != nil {
		c.lingering = nil
		c.process.world.tracef("%s: a statement of %s takes effect late", c.server.name, c.process.name)
		_ = effect() // No one is listening.
	}
}

// hangUp ends the session as soon as the server can tell.
func (c *connection) hangUp() {
	switch c.closed = true; {
	case c.ended, c.lingering != nil:
	case c.cutFor() > 0:
		c.process.world.after(c.cutFor(), c.hangUp)
	default:
		c.server.end(c)
	}
}

// Close frees the session's locks.
func (c *connection) Close() {
	time.Sleep(c.process.latency(c.caller + "close"))
	c.process.world.locked(func() {
		c.process.stall(c.caller)
		c.hangUp()
	})
}

// call is one round trip. A fault takes place after the client has looked at ctx, and before the server sees the statement.
func (c *connection) call(ctx context.Context, statement string, effect func() error) error {
	p, w, caller := c.process, c.process.world, c.caller+c.server.name+statement
	time.Sleep(p.latency(caller))
	w.mu.Lock()
	defer w.mu.Unlock()
	p.proceed(caller)
	if ctx.Err() != nil || c.closed {
		c.hangUp()
		return errConnectionLost
	}
	f := w.point(c, statement)
	p.proceed(caller)
	if c.cutFor() > 0 {
		wait := min(c.cutFor(), patience) + p.latency(caller)
		p.pause(func() { _ = clock.Sleep(ctx, wait) }) // ctx is looked at below
		if p.proceed(caller); c.cutFor() > 0 || ctx.Err() != nil {
			c.hangUp()
		}
	}
	var err error
	switch {
	case c.closed || c.ended || c.server.down:
	case f.Kind == Linger:
		c.lingering = effect
		w.after(f.For, func() { c.server.end(c) })
	default:
		err = effect()
		c.noteActivity()
	}
	if c.closed || c.ended || c.server.down || f.Kind == Linger || f.Kind == LoseReply {
		c.hangUp()
		err = errConnectionLost
	}
	w.noteCall(c, statement, err)
	return err
}

func (c *connection) noteActivity() {
	if c.idle != nil {
		c.idle.Stop()
	}
	if c.idleLimit > 0 {
		c.idle = c.process.world.after(c.idleLimit, func() { c.server.end(c) })
	}
}

// ask is call for a statement that has a result.
func ask[T any](ctx context.Context, c *connection, statement string, query func() T) (T, error) {
	result := new(T)
	if err := c.do(ctx, statement, func() { *result = query() }); err != nil {
		return *new(T), err
	}
	return *result, nil
}

// do is call for a statement that the server does not refuse.
func (c *connection) do(ctx context.Context, statement string, effect func()) error {
	return c.call(ctx, statement, func() error {
		effect()
		return nil
	})
}

func (p *process) dial(ctx context.Context, s *server, caller string) (*session, error) {
	c := &connection{process: p, server: s, caller: caller}
	if err := c.do(ctx, "connect", func() { s.sessions = append(s.sessions, c) }); err != nil {
		return nil, err
	}
	return &session{c}, nil
}
