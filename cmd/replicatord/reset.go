package main

import "github.com/replicatord/replicatord/internal/config"

type resetVerb struct {
	pipelineFlags
	consent
}

func (resetVerb) Help() string {
	return `No row is removed. The record of which tables are the pipeline's stays, so the next run copies them again, from whatever source it is given, and whatever 'start' says. A running instance begins that at once.

    replicatord reset --target mysql://apply@db2`
}

func (v resetVerb) Run(p *process) error {
	pipeline, err := v.pipeline(p, config.Input{TargetOnly: true})
	if err != nil {
		return err
	}
	return pipeline.Reset(p.ctx, v.confirm(p))
}
