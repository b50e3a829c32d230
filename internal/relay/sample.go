package relay

import (
	"maps"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/monitoring/report"
)

// Ready reports whether the relay has something to serve, and otherwise says why not in one word.
//
// The source's health does not count. A relay is needed most when its source is dead, so it must then stay in its load balancer.
func (r *Relay) Ready() (ready bool, why string) {
	if r.Store.View().Current() != nil {
		return true, ""
	}
	if f := r.Intake.Status().Error; f != nil {
		return false, string(f.Code)
	}
	return false, report.Starting
}

var riskNames = [...]string{Safe: report.ReaderSafe, Threatened: report.ReaderThreatened, Purged: report.ReaderPurged}

// Sample tells how the relay is doing now. It asks no server, and reads no file.
func (r *Relay) Sample() report.RelaySample {
	status, limits := r.Intake.Status(), r.Store.Limits
	s := report.RelaySample{
		Name: r.Intake.Name, Address: r.listener.Addr().String(),
		State: report.Starting, Error: status.Error, Source: status.Host, BehindBytes: status.Behind,
		RetentionSeconds: limits.Retention.Seconds(), MaxSizeBytes: limits.MaxSize,
		Connections: r.Server.Sessions.Load(), Streams: r.Server.Streams.Load(), Totals: r.totals(),
	}
	switch {
	case status.Error != nil:
		s.State = report.StateOf(status.Error)
	case status.Host != "":
		s.State = report.Following
	}
	if at := r.Intake.LastGap.Load(); at != nil {
		s.LastGap = *at
	}
	r.addFiles(&s)
	if len(s.Generations) > 0 {
		s.StalenessSeconds = new(r.Intake.Staleness().Seconds())
	}
	for _, reader := range r.Readers(time.Now()) {
		s.Readers = append(s.Readers, report.RelayReader{
			Name: reader.Name, File: reader.File, Offset: reader.Offset, Seen: reader.Seen, Risk: riskNames[reader.Risk],
			BehindBytes: reader.Behind, HeadroomBytes: reader.BytesLeft, HeadroomSeconds: reader.TimeLeft.Seconds(),
		})
	}
	return s
}

func (r *Relay) addFiles(s *report.RelaySample) {
	v := r.Store.View()
	s.StoredBytes = v.Bytes()
	if room, err := r.Store.Room(); err == nil {
		s.RoomBytes = &room
	}
	for _, g := range v.Held() {
		s.Generations = append(s.Generations, report.RelayGeneration{
			Number: g.Number, Server: g.Server, Version: g.Facts.Variables["version"], Files: g.Len(), FirstFile: g.At(0).Name, LastFile: g.Last().Name,
			Begins: time.Unix(int64(g.At(0).Created), 0), End: g.End().String(),
		})
	}
	damage := r.Store.Damage()
	for _, serial := range slices.Sorted(maps.Keys(damage)) {
		s.Damage = append(s.Damage, report.RelayDamage{File: damage[serial].Path, Lost: damage[serial].Lost})
	}
}

func (r *Relay) totals() report.RelayTotals {
	c := &r.Store.Counters
	return report.RelayTotals{
		ReceivedBytes: c.ReceivedBytes.Load(), Syncs: c.Syncs.Load(), SyncSeconds: float64(c.SyncMicroseconds.Load()) / 1e6,
		PurgedFiles: c.PurgedFiles.Load(), Damages: c.DamagedFiles.Load(), RefetchedFiles: c.RefetchedFiles.Load(),
		Gaps: r.Intake.Gaps.Load(), Failovers: r.Intake.Failovers.Load(),
		SentBytes: r.Server.SentBytes.Load(), Refusals: r.Server.Refusals.Load(),
	}
}
