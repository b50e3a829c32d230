package simulator

import (
	"maps"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/schema"
)

// This file holds what people do to the servers, by mistake or as a remedy tells them to.

// request stores a request, if the pipeline has begun.
func (w *world) request(r target.Request) {
	if w.target.serial > 0 {
		w.target.submit(r)
	}
}

// spoiled returns a table in which the row with a key is missing, changed or added.
func spoiled(t table, key int) table {
	wrong := slices.Repeat(row{key}, len(t.columns))
	if at := key % max(1, len(t.rows)); len(t.rows) > 0 && key%3 == 0 {
		t, _ = t.without(t.rows[at])
		return t
	}
	return t.with(wrong)
}

// seedTarget gives the target a backup of the source that is wrong in a few rows. It has no withheld data.
func (w *world) seedTarget() {
	for name, t := range w.source.last().tables {
		if !t.hasSecret() {
			w.target.tables[name] = spoiled(spoiled(table{t.clone(), t.rows}, 1+int(w.seed%keys)), 1+int(w.seed/keys%keys))
		}
	}
}

// meddle spoils a row of a live table. Its author then asks for a refresh in place, of whatever name the table may have by
// then, and nothing is promised of the tables' rows until the leader has taken that up. Replay may meet the row earlier.
func (w *world) meddle(name schema.Name, key int) {
	t := w.target
	if t.isWriting() || t.intent != nil || !slices.ContainsFunc(t.records, func(r tablestate.Stored) bool { return r.Target == name && r.Phase == tablestate.PhaseLive }) {
		return
	}
	t.tables = maps.Clone(t.tables)
	t.tables[name] = spoiled(t.tables[name], key)
	names := []schema.Name{meddledMark}
	for _, table := range []string{name.Table, "items", "extra", "users"} {
		names = append(names, sourceName(table), sourceName("_"+table+"_del"))
	}
	w.request(target.Request{Refresh: names, InPlace: true})
}

// meddledMark is the name of no table. It tells the request of someone who has meddled from others.
var meddledMark = sourceName("meddled")

func (t *targetServer) isMeddledWith() bool {
	return slices.ContainsFunc(t.requests, func(r target.Request) bool { return slices.Contains(r.Refresh, meddledMark) })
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
	case f.Code == fault.ConfigInvalid && w.relays != nil && !w.source.hasGTIDs && w.source.generation > 0: // A relay has yet to be started anew.
	case f.Code == fault.BinlogUnavailable && !w.restored && w.relaysBridgePurge():
		w.violate("no needless stop", "the relays have what the source has purged, and yet: %v", f)
	case w.historyLost && (f.Code == fault.BinlogUnavailable || f.Code == fault.SourceChanged):
		if !slices.ContainsFunc(w.target.requests, func(r target.Request) bool { return r.RefreshAll }) {
			inPlace := w.seed%3 > 0
			w.tracef("OPERATOR runs refresh --all, in place: %t", inPlace)
			w.request(target.Request{RefreshAll: true, InPlace: inPlace})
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
	t.stored, w.restored = backup, true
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
