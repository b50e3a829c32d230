package source

import (
	"context"
	"fmt"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
)

// HostWatch notices that a URL has come to lead to another server than the one that is being read. An open connection outlives a
// failover, a change of DNS, and a change of a proxy's routing.
type HostWatch struct {
	Hosts  []server.Endpoint
	before *Comparison
}

// Look compares the progress of the server that is being read with that of the one which a new session would read. It fails if
// the former still lacks what the latter had at the last look. Looks must be some seconds apart.
func (w *HostWatch) Look(ctx context.Context, held Progress) (err error) {
	now := Comparison{Held: held}
	switch now.Dialed, err = w.dial(ctx, held); {
	case fault.Is(err, fault.SourceChanged): // The hosts of a list have parted.
		if w.before != nil && w.before.Held.Head().Covers(held.Head()) {
			return w.errLeftBehind()
		}
		now.Dialed = held
	case err != nil:
		return nil //nolint:nilerr // the open connections outlive a changed password, and a server that is full
	case w.before != nil && LeftBehind(*w.before, now):
		return w.errLeftBehind()
	}
	w.before = &now
	return nil
}

func (w *HostWatch) dial(ctx context.Context, held Progress) (Progress, error) {
	src, err := Choose(ctx, w.Hosts, new(held.Head()))
	if err != nil {
		return Progress{}, err
	}
	defer src.Close()
	return src.Progress(ctx)
}

func (w *HostWatch) errLeftBehind() error {
	return fault.New(fault.ConnectionFailed,
		fmt.Sprintf("source: another server at %s has gone on without the one that was being read", server.List(w.Hosts, server.Endpoint.String)),
		"replicatord connects again by itself")
}
