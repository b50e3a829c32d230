package pipeline

import (
	"time"

	"github.com/replicatord/replicatord/internal/schedule"
	"github.com/replicatord/replicatord/internal/tableset"
)

// describe tells the schedule of some tables.
func (l *loop) describe(tables []*tableset.Table) []schedule.Table {
	set, described := l.session.Tables, make([]schedule.Table, len(tables))
	for i, t := range tables {
		d := schedule.Table{Table: &t.Table, Group: set.Groups.Number(t), InView: set.View.Has(t)}
		if d.Group != 0 {
			d.GroupSize = len(set.Groups.Of(t))
		}
		if t.Live() && t.Plan.LacksForeignKeys {
			for _, k := range t.Definition.ForeignKeys {
				if parent := set.Primary(k.Parent); parent != nil {
					d.Parents = append(d.Parents, &parent.Table)
				}
			}
		}
		described[i] = d
	}
	return described
}

// facts tells the schedule of everything else.
func (l *loop) facts() schedule.Facts {
	s, parts := l.session, l.parts
	facts := schedule.Facts{
		Position:     s.Checkpoint.Position,
		FileKnown:    s.Checkpoint.FileKnown,
		StreamOpened: parts.Reader.Opened(),

		OnRelayAlone: s.Tables.OnRelayAlone(),
		Throttled:    !parts.Throttle.Open(),
		HasWorkers:   parts.Copier.HasWorkers() || parts.Repairer.HasWorkers(),
		ChunkRound:   parts.Copier.Round(),
		IndexBuild:   parts.Indexes.State(),
		Objects:      parts.Objects.Status(time.Now()),

		PlannedAt:        parts.Preparer.PlannedAt(),
		NextViewTry:      parts.Views.NextTry(),
		PolledAt:         l.polledAt,
		ReplicaCheckedAt: parts.Replica.CheckedAt(),

		SourceFiltered:    s.Filtered,
		AuditPending:      parts.Auditor.Pending(),
		InDoubt:           s.Tables.Doubts.Any(),
		Verifying:         parts.Verifier.Running(),
		VerificationWaits: len(parts.Verifier.Waiting()) > 0 || l.pipeline.Role == Verifying,
		Unsaved:           s.Tables.HasUnsaved(),
	}
	if !s.Tables.New.Admitted {
		facts.NewTablesMark = &s.Tables.New.Mark
	}
	return facts
}
