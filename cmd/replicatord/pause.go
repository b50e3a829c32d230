package main

import "github.com/replicatord/replicatord/internal/config"

type pauseVerb struct{ pipelineFlags }

func (pauseVerb) Help() string {
	return `It returns once nothing more can be committed, so it waits for the transaction or DDL that is being applied. Instances stay up, and ones that start later hold too. The source must keep its binlog meanwhile.

    replicatord pause --target mysql://apply@db2`
}

func (v pauseVerb) Run(p *process) error { return v.setPaused(p, true) }

type resumeVerb struct{ pipelineFlags }

func (v resumeVerb) Run(p *process) error { return v.setPaused(p, false) }

func (f pipelineFlags) setPaused(p *process, paused bool) error {
	pipeline, err := f.pipeline(p, config.Input{TargetOnly: true})
	if err != nil {
		return err
	}
	return pipeline.SetPaused(p.ctx, paused)
}
