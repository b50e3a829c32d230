package main

import (
	"maps"
	"runtime/debug"
	"strings"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/metrics"
	"github.com/replicatord/replicatord/internal/pipeline"
	"github.com/replicatord/replicatord/internal/route"
)

// pipelineFlags name a pipeline. Package config reads their variables.
type pipelineFlags struct {
	Config        string   `placeholder:"FILE" help:"YAML configuration. Flags beat REPLICATORD_* variables, which beat the file."`
	Source        string   `placeholder:"URL" help:"mysql://user[:password]@host[:port][,host…][/database][?ssl-mode=…&ssl-ca=…&socket=…]. REPLICATORD_SOURCE_PASSWORD keeps the password off the command line."`
	Target        string   `placeholder:"URL" help:"Like --source, with one host. A database here receives the tables of the source URL's database."`
	Tables        []string `placeholder:"a.*,b.c" sep:"none" help:"Tables to copy. Default: the source URL's database, or else every non-system database."`
	Exclude       []string `placeholder:"a.tmp_*" sep:"none" help:"Tables to leave out."`
	Name          string   `placeholder:"NAME" help:"The pipeline's name; 'default' if unset. Instances with one name and target are leader and standbys."`
	StateDatabase string   `placeholder:"NAME" help:"The target database that holds positions; '_replicatord' if unset."`
	Verbose       bool     `short:"v" help:"Log more."`
}

func (f pipelineFlags) input(p *process, in config.Input) config.Input {
	flags := map[string]string{
		"source": f.Source, "target": f.Target, "tables": strings.Join(f.Tables, ","), "exclude": strings.Join(f.Exclude, ","),
		"name": f.Name, "state-database": f.StateDatabase,
	}
	maps.Copy(flags, in.Flags)
	if in.File, in.Env, in.Flags = f.Config, p.env, flags; in.File == "" {
		in.File, _ = p.env("REPLICATORD_CONFIG")
	}
	return in
}

// pipeline loads the configuration, with the verb's own flags and needs.
func (f pipelineFlags) pipeline(p *process, in config.Input) (*pipeline.Pipeline, error) {
	c, err := config.Load(f.input(p, in))
	if err != nil {
		return nil, err
	}
	return f.wire(p, c)[0], nil
}

// pipelines is pipeline for a verb that takes all of a file's at once.
func (f pipelineFlags) pipelines(p *process, in config.Input) ([]*pipeline.Pipeline, error) {
	configs, err := config.LoadAll(f.input(p, in))
	return f.wire(p, configs...), err
}

func (f pipelineFlags) wire(p *process, configs ...config.Config) (pipelines []*pipeline.Pipeline) {
	hook := testHook(p)
	p.several = len(configs) > 1
	for _, c := range configs {
		limitMemory(p, c.Memory)
		pipelines = append(pipelines, &pipeline.Pipeline{Config: c, Log: f.logger(p, c.Name), Meter: metrics.New(c.Name, version()), Hook: hook})
	}
	return pipelines
}

// limitMemory keeps garbage from doubling the buffers, which take about half of the memory.
func limitMemory(p *process, memory int) {
	const code = 24 << 20 // resident, but not the runtime's to count
	if limit, _ := p.env("GOMEMLIMIT"); limit == "" {
		debug.SetMemoryLimit(int64(memory-code) / 8 * 7)
	}
}

// patterns reads the tables that a verb's arguments name.
func patterns(texts []string, c config.Config) (list []route.Pattern, err error) {
	list = make([]route.Pattern, len(texts))
	for i, text := range texts {
		if list[i], err = route.ParsePattern(text, c.Sources[0].Database); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// logger writes for people in a terminal, and JSON elsewhere.
func (f pipelineFlags) logger(p *process, name string) *zap.Logger {
	level := zapcore.InfoLevel
	if f.Verbose {
		level = zapcore.DebugLevel
	}
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime, format.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	if p.terminal == nil {
		return zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(format), zapcore.Lock(zapcore.AddSync(p.stderr)), level)).With(zap.String("pipeline", name))
	}
	format.EncodeTime, format.EncodeLevel, format.ConsoleSeparator = zapcore.TimeEncoderOfLayout(time.TimeOnly), zapcore.CapitalLevelEncoder, "  "
	log := zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(format), zapcore.AddSync(p.terminal), level))
	if p.several {
		return log.Named(name)
	}
	return log
}
