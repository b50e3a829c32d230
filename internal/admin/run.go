package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/replicatord/replicatord/internal/copyplan"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/pipeline"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/transform"
)

// runDaemon reports the error of a first start together with all else that would stop the next.
func (p *Pipeline) runDaemon(ctx context.Context, instance *pipeline.Pipeline) error {
	err := instance.Run(ctx)
	first, failedToStart := errors.AsType[*pipeline.FirstStartError](err)
	if !failedToStart {
		return err
	}
	last := &Pipeline{Config: *instance.Config, Log: p.Log, Meter: p.Meter, Hook: p.Hook} // It may have been reloaded.
	s := session.New(&instance.Settings)
	defer s.Close()
	r, _ := last.check(ctx, s)
	if !slices.ContainsFunc(r.Errors, func(f *fault.Error) bool { return f.Code == first.Cause.Code }) {
		r.Errors = slices.Insert(r.Errors, 0, first.Cause)
	}
	return r.Err()
}

// Loaded is what a load has done to one target table. Its JSON names are a compatibility promise.
type Loaded struct {
	Source string         `json:"source"`
	Target string         `json:"target"`
	Mode   transform.Mode `json:"mode"`
	// Rows counts those that were read.
	Rows      int64  `json:"rows"`
	Watermark string `json:"watermark,omitempty"`
}

// Load returns once every table is loaded. From and to, unless they are "", bound the cursor for a backfill.
func (p *Pipeline) Load(ctx context.Context, from, to string) ([]Loaded, error) {
	instance := p.instance(pipeline.Daemon)
	instance.Goal.Point, instance.Load = &source.Point{}, &copyplan.LoadBounds{From: from, To: to}
	if err := p.runDaemon(ctx, instance); err != nil {
		return nil, err
	}
	if instance.Loaded == nil {
		return nil, fault.New(fault.Timeout, "interrupted before the load had ended", "run it again")
	}
	tables := make([]Loaded, len(instance.Loaded))
	for i, t := range instance.Loaded {
		tables[i] = Loaded{
			Source: t.Source.String(), Target: t.Target.String(), Mode: cmp.Or(t.Plan.Mapping.Mode, transform.FullReplace),
			Rows: t.Plan.Load.Rows, Watermark: t.Plan.Load.Watermark,
		}
	}
	return tables, nil
}
