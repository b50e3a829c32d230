package intake

import (
	"cmp"
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/relay/store"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/position"
)

// session is one attempt: a connection for questions, and one for the binlog.
type session struct {
	*Intake
	// asking is held while source or origin is used, once the watch runs.
	asking sync.Mutex
	source *source.Source
	origin store.Origin
	// plain holds the names of the files that are known not to be encrypted.
	plain map[string]bool
}

// run returns only with an error.
func (s *session) run(ctx context.Context, fail context.CancelCauseFunc) (err error) {
	file, why, err := s.locate(ctx)
	if err != nil {
		return withOwnRemedy(err)
	}
	v := s.Store.View()
	r := &receiver{session: s, why: why, from: source.StartOf(s.origin.Server, file)}
	g := v.Current()
	if g != nil {
		r.reached = g.Furthest()
	}
	if last := s.Status().Error; g != nil && last != nil && !last.Code.Transient() {
		r.blockedAt = v
	}
	if why == sameFile {
		s.origin.Unlogged, s.origin.Applied = g.Unlogged, g.Applied
	} else if err := s.completeOrigin(ctx, file); err != nil {
		return err
	}
	if why == laterFile {
		r.seam = newSeam(r.reached, s.origin)
	}
	if why == sameFile && g.Open.Size > 0 {
		r.from.Offset, r.from.Fingerprint = g.Open.Size, position.Fingerprint{Created: g.Open.Created, Start: v.LastEvent}
		r.kept = s.Store.Read(g, *g.Open)
		defer r.kept.Close()
	}
	events, err := binlog.OpenEvents(ctx, s.source.Endpoint, r.from)
	if err != nil {
		return err
	}
	defer events.Close()
	if events.Server().Instance != s.source.Info.Instance {
		return server.ErrMoved()
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	defer fail(nil)
	r.onEstablished = func() { watching.Go(func() { fail(s.watch(ctx)) }) }
	for err == nil {
		var raw []byte
		if raw, err = events.Next(); err == nil {
			err = r.receive(ctx, raw)
		}
	}
	if r.appender != nil {
		err = cmp.Or(r.appender.Close(), err)
	}
	if ctx.Err() == nil && r.onEstablished != nil { // The watch does not use the other connection yet.
		err = r.explainRefusal(ctx, err)
	}
	return withOwnRemedy(err)
}

// explainRefusal finds the cause of an error with which a stream has ended before it brought anything new.
func (r *receiver) explainRefusal(ctx context.Context, err error) error {
	if !fault.Is(err, fault.BinlogUnavailable) || r.appender != nil || r.kept == nil || fault.From(err).Remedy == source.PermissiveRemedy {
		return source.Denied(ctx, r.source.Conn, err, "REPLICATION SLAVE", "")
	}
	// If the source has a file of that name, and no event where ours has one, it is another file.
	if files, _ := r.source.Files(ctx); hasFile(files, r.from.File) {
		return binlog.Replaced(r.from)
	}
	return err
}

// receiver tells the events of the source's files from those that only the stream has, and hands the former to the store.
type receiver struct {
	*session
	why beginning
	// from is where the store ends, or the start of a file that is new to it.
	from position.Position
	// reached is how far the store had come before, on any server.
	reached position.Position
	seam    seam
	// blockedAt is the View with which the last attempt has met an error that needs a person, or nil.
	blockedAt *store.View
	// onEstablished is called once, when the store's current generation is known to be this server's.
	onEstablished func()

	// appender is nil while the source repeats what the store has. Kept reads along meanwhile.
	appender     *store.Appender
	kept         *store.EventReader
	due          due
	checksumming logevent.Checksumming
	// staleness is that of a source which is a relay itself.
	staleness time.Duration
}

// due is what a stream must send next.
type due uint8

const (
	firstFileName due = iota
	formatDescription
	anyEvent
)

func errOutOfOrder() error {
	return fault.New(fault.BinlogUnreadable, "the source's stream of events is malformed", "check that the address is a MySQL or MariaDB server")
}

func (r *receiver) receive(ctx context.Context, raw []byte) error {
	e, ok := logevent.Parse(raw)
	if !ok {
		return errOutOfOrder()
	}
	switch artificial := e.Flags&logevent.ArtificialFlag != 0; {
	case e.Kind == logevent.Format:
		return r.receiveFormat(e, raw)
	case artificial || e.Kind == logevent.Heartbeat:
		if _, sound := r.checksumming.Sum(raw); !sound {
			return errOutOfOrder()
		}
		e.Body = r.checksumming.Body(raw)
		return r.receiveArtificial(ctx, e)
	case e.Kind == logevent.StartEncryption && e.End == 0: // MariaDB repeats it for a reader that starts inside the file.
		return nil
	case e.Kind == logevent.StartEncryption && !r.AcceptsEncrypted:
		return r.errEncrypted()
	case r.due != anyEvent:
		return errOutOfOrder()
	}
	return r.keep(raw)
}

func (r *receiver) receiveFormat(e logevent.Event, raw []byte) error {
	var ok bool
	if r.checksumming, ok = e.Checksumming(); !ok || r.due != formatDescription {
		return errOutOfOrder()
	}
	r.due = anyEvent
	if r.appender != nil || r.kept.Offset() == logevent.FileStart {
		return r.keep(raw)
	}
	if e.Time != r.from.Fingerprint.Created {
		return binlog.Replaced(r.from)
	}
	return nil
}

func (r *receiver) receiveArtificial(ctx context.Context, e logevent.Event) error {
	switch {
	case e.Kind == logevent.RelayStaleness:
		r.staleness, _ = e.Staleness()
	case e.Kind == logevent.Rotate:
		return r.receiveFileName(ctx, e)
	case e.Kind != logevent.Heartbeat:
	case r.appender == nil: // The source's file ends before ours does.
		return binlog.Replaced(r.from)
	default:
		heard := time.Now().Add(-r.staleness)
		if err := r.appender.Commit(); err != nil {
			return err
		}
		r.blockedAt = nil
		r.establishOnce()
		if r.staleness == 0 && r.appender.HasFile() {
			r.Store.NoteCaughtUp()
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.heardAll, r.status.Behind = heard, new(uint64(0))
	}
	return nil
}

func (r *receiver) receiveFileName(ctx context.Context, e logevent.Event) (err error) {
	file, offset, ok := e.Rotation()
	first := r.due == firstFileName
	r.due = formatDescription
	switch {
	case !ok || first && file != r.from.File:
		return errOutOfOrder()
	case first && r.from.Offset > logevent.FileStart:
		r.kept.Seek(offset)
		return nil
	case offset != logevent.FileStart:
		return errOutOfOrder()
	case first && r.why == sameFile:
		r.appender, err = r.Store.Continue()
	case first:
		r.appender = r.Store.BeginGeneration(r.origin)
	case r.appender == nil:
		err = binlog.Replaced(r.from)
	}
	if err == nil {
		err = r.checkPlain(ctx, file)
	}
	if err != nil {
		return err
	}
	r.Hook.At("relay-file")
	return r.appender.BeginFile(file)
}

// keep appends an event of a file, or compares it with the store's if that has it already.
func (r *receiver) keep(raw []byte) (err error) {
	if r.appender != nil {
		if r.seam.revealsGap(r.checksumming, raw) {
			r.noteGap()
		}
		err = r.appender.Append(raw)
		r.Hook.At("relay-event")
	} else {
		err = r.compare(raw)
	}
	if err == nil {
		r.establishOnce()
	}
	return err
}

func (r *receiver) compare(raw []byte) error {
	switch same, err := r.kept.NextIs(raw); {
	case err != nil:
		return err
	case !same:
		return binlog.Replaced(r.from)
	}
	var err error
	if r.kept.Offset() == r.from.Offset {
		r.appender, err = r.Store.Continue()
	}
	return err
}

func (r *receiver) noteGap() {
	r.Gaps.Add(1)
	r.LastGap.Store(new(time.Now()))
	r.Log.Error("the source no longer has binlog that the relay lacks; the relay goes on after that gap, and leads no reader across it",
		zap.Stringer("host", r.source.Endpoint), zap.Stringer("from", r.from), zap.Stringer("gap_after", r.reached))
}

// establishOnce reports that the relay follows, once its store ends in this server's file. After an error such as a full disk it
// waits for the store to grow, since the next transaction is likely to meet that error again.
func (r *receiver) establishOnce() {
	if r.onEstablished == nil || r.appender == nil || !r.appender.HasFile() {
		return
	}
	if r.blockedAt != nil && *r.blockedAt.Current().Open == *r.Store.View().Current().Open {
		return
	}
	fields := []zap.Field{zap.Stringer("source", r.source.Info), zap.Stringer("host", r.source.Endpoint), zap.Stringer("from", r.from)}
	switch last := r.reached; {
	case r.why == afterGap:
		r.noteGap()
	case r.why == laterFile && last.Server != r.origin.Server:
		r.Failovers.Add(1)
		r.Log.Info("following another server", fields...)
	default:
		r.Log.Info("following", fields...)
	}
	r.update(func(s *Status) { *s = Status{Host: r.source.Endpoint.String()} })
	r.onEstablished()
	r.onEstablished = nil
}
