package relayed

import (
	"context"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/position"
)

// restartWatch keeps a relay's stream from carrying replay past a restart of the source unseen. A session lists the restarts as
// it begins, and each restart begins a file.
type restartWatch struct {
	// list is the session's Restarts, which moves knownTo.
	list func(ctx context.Context, since position.Position) ([]check.Restart, error)
	// knownTo lies in the last file up to which the session has been told of all restarts.
	knownTo position.Position
}

// vouch notes that no restart which the session does not know of lies before a position.
func (w *restartWatch) vouch(p position.Position) {
	if w.knownTo.Server == "" || laterFile(p, w.knownTo) {
		w.knownTo = p
	}
}

// pass ends the session if an unknown restart may lie before a batch's end. The next session lists it.
func (w *restartWatch) pass(ctx context.Context, end position.Position) error {
	if !laterFile(end, w.knownTo) {
		return nil
	}
	restarts, err := w.list(ctx, w.knownTo)
	if err == nil && (len(restarts) > 0 || laterFile(end, w.knownTo)) {
		return replay.ErrReload
	}
	return err
}

// laterFile reports whether p lies in a later file of the same server than q.
func laterFile(p, q position.Position) bool {
	return p.File != q.File && source.StartOf(p.Server, p.File).Passed(q)
}
