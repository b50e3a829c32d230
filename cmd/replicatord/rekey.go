package main

import "github.com/replicatord/replicatord/internal/config"

type rekeyVerb struct {
	pipelineFlags
	consent
}

func (rekeyVerb) Help() string {
	return `An instance whose mask key is not the pipeline's does not lead, since its hashes would not match those on the target.

This is the way to change the key. Give it the configuration with the new one: it lists the tables that have hashed values, and asks. They are copied again once an instance with that key leads.

    replicatord rekey --config replicatord.yaml`
}

func (v rekeyVerb) Run(p *process) error {
	pipeline, err := v.pipeline(p, config.Input{})
	if err != nil {
		return err
	}
	return pipeline.Rekey(p.ctx, v.confirm(p))
}
