package backend

import (
	"context"
	"sync"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
)

// evaluator puts questions about text to the source. It has a connection of its own, because the workers of a copy and a comparison
// ask while the session's is in use. It connects at the first question.
type evaluator struct {
	endpoint server.Endpoint
	identity string

	mu   sync.Mutex
	conn *source.Source
}

func (e *evaluator) Evaluate(ctx context.Context, query string, visit func(first, second []byte)) (err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.conn == nil {
		if e.conn, err = source.Connect(ctx, e.endpoint); err != nil {
			return err
		}
	}
	err = server.ErrMoved()
	if e.conn.Info.Identity == e.identity {
		err = e.conn.Evaluate(ctx, query, visit)
	}
	if err != nil {
		e.conn.Close()
		e.conn = nil
	}
	return fault.At("asking the source about text", err)
}

func (e *evaluator) close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.conn != nil {
		e.conn.Close()
		e.conn = nil
	}
}
