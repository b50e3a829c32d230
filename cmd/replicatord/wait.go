package main

import (
	"context"
	"time"

	"github.com/replicatord/replicatord/internal/admin"
	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
)

type waitVerb struct {
	pipelineFlags
	Timeout time.Duration `placeholder:"5m" help:"Exit 1 after this long. Without it, wait for ever."`
}

func (waitVerb) Help() string {
	return `It also waits for every table to be live with its indexes built, and for a pipeline that has not begun. To move the application to the target, use 'cutover', which stops the source's writes and waits for the last of them.

    replicatord wait --config replicatord.yaml --timeout 5m && ./nightly-report`
}

func (v waitVerb) Run(p *process) error {
	pipelines, err := v.pipelines(p, config.Input{})
	if err != nil {
		return err
	}
	if v.Timeout < 0 {
		return fault.New(fault.ConfigInvalid, "--timeout is negative", "give a duration such as 5m")
	}
	ctx := p.ctx
	if v.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, v.Timeout)
		defer cancel()
	}
	// An interrupted wait fails too: 0 would tell a script that the target has caught up.
	return p.each(pipelines, nil, func(_ int, each *admin.Pipeline) error { return each.Wait(ctx) })
}
