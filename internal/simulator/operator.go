package simulator

import (
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/target"
)

// This file holds what people do to the servers, by mistake or as a remedy tells them to.

// request stores a request, if the pipeline has begun.
func (w *world) request(r target.Request) {
	if w.target.serial > 0 {
		w.target.submit(r)
	}
}

// pause holds the pipeline for two seconds. A real pause first waits for the open transaction and for DDL.
func (w *world) pause() {
	if t := w.target; t.serial > 0 && !t.isWriting() {
		t.paused, w.resumeAt = true, time.Now().Add(2*time.Second)
	}
}

func (t *targetServer) isWriting() bool {
	return t.ddlHolder.alive() || t.writer != nil && t.writer.open != nil && t.writer.alive()
}

// operate ends a pause whose time is up.
func (w *world) operate() {
	if w.target.paused && time.Now().After(w.resumeAt) {
		w.target.paused = false
	}
}

// noteError is told why an instance has stopped. A person must be needed only after the source has lost some of its history.
func (w *world) noteError(f *fault.Error) {
	switch {
	case f.Code.Transient():
	case w.historyLost && (f.Code == fault.BinlogUnavailable || f.Code == fault.SourceChanged):
		if !slices.ContainsFunc(w.target.requests, func(r target.Request) bool { return r.RefreshAll }) {
			w.tracef("OPERATOR runs refresh --all")
			w.request(target.Request{RefreshAll: true})
		}
	default:
		w.violate("no needless stop", "%v", f)
	}
}

// restore puts a backup in the target's place. Under a running leader it must wait for that one's locks, so it needs a moment without any.
func (w *world) restore(age int, running bool) {
	t := w.target
	if age >= len(w.backups) {
		return
	}
	backup := w.backups[len(w.backups)-1-age]
	if !running || t.isWriting() || backup.serial >= t.serial {
		t.epoch++
	}
	t.stored = backup
	w.checkPromises()
}

func (w *world) failOver(lost int) {
	lost = min(lost, len(w.source.log)-w.source.setUp)
	w.source.failOver(lost)
	w.historyLost = w.historyLost || lost > 0 || !w.source.hasGTIDs
}

// purge leaves the binlog only its last few transactions, and those that readers do not see yet.
func (w *world) purge(kept int) {
	s := w.source
	s.purged = max(s.purged, s.visible()-kept)
	w.historyLost = true
}
