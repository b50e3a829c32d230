package main

import (
	"cmp"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/admin"
	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/monitoring/metrics"
)

// pipeline is asConfigured in the direction that the last cutover has given. It fails for a pipeline that one has ended.
func (f pipelineFlags) pipeline(p *process, in config.Input) (*admin.Pipeline, error) {
	pipeline, err := f.asConfigured(p, in)
	if err != nil {
		return nil, err
	}
	if pipeline, err = pipeline.Routed(p.ctx); err != nil {
		return nil, err
	}
	return pipeline, pipeline.CheckNotEnded()
}

// asConfigured loads the configuration, with the verb's own flags and needs.
func (f pipelineFlags) asConfigured(p *process, in config.Input) (*admin.Pipeline, error) {
	c, err := config.Load(f.input(p, in))
	if err != nil {
		return nil, err
	}
	return p.wire(c)[0], nil
}

// pipelines is asConfigured for a verb that takes all of a file's at once.
func (f pipelineFlags) pipelines(p *process, in config.Input) ([]*admin.Pipeline, error) {
	configs, err := config.LoadAll(f.input(p, in))
	if err != nil {
		return nil, err
	}
	return p.wire(configs...), nil
}

// tablesOf is pipeline for a verb whose arguments name tables.
func (f pipelineFlags) tablesOf(p *process, arguments []string) (*admin.Pipeline, []filter.Pattern, error) {
	pipeline, err := f.pipeline(p, config.Input{})
	if err != nil {
		return nil, nil, err
	}
	patterns := make([]filter.Pattern, len(arguments))
	for i, text := range arguments {
		patterns[i], err = filter.ParsePattern(text, pipeline.Config.Sources[0].Database)
		if err = cmp.Or(config.MisplacedURL("the tables", text), err); err != nil {
			return nil, nil, err
		}
	}
	return pipeline, patterns, nil
}

// wire gives each pipeline its log and meter. A process calls it once.
func (p *process) wire(configs ...config.Config) (pipelines []*admin.Pipeline) {
	hook := testHook(p)
	limitMemory(p, configs[0].Memory) // all have the process's
	p.several = len(configs) > 1
	for _, c := range configs {
		level := zap.NewAtomicLevelAt(c.LogLevel)
		pipelines = append(pipelines, &admin.Pipeline{Config: c, Log: p.logger(c.Name, level), Level: level, Meter: metrics.New(c.Name, version()), Hook: hook})
	}
	return pipelines
}

// limitMemory keeps garbage from doubling the buffers, which take about half of the memory.
func limitMemory(p *process, memory int) {
	const code = 24 << 20 // resident, but not the runtime's to count
	if limit, _ := p.env("GOMEMLIMIT"); limit == "" {
		keepMemoryLimit(int64(memory-code) / 8 * 7)
	}
}
