package main

import (
	"maps"
	"os"
	"strings"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/pipeline"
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

func (f pipelineFlags) pipeline(p *process, targetOnly bool, more map[string]string) (*pipeline.Pipeline, error) {
	in := config.Input{File: f.Config, Env: p.env, TargetOnly: targetOnly, Flags: map[string]string{
		"source": f.Source, "target": f.Target, "tables": strings.Join(f.Tables, ","), "exclude": strings.Join(f.Exclude, ","),
		"name": f.Name, "state-database": f.StateDatabase,
	}}
	maps.Copy(in.Flags, more)
	if in.File == "" {
		in.File, _ = p.env("REPLICATORD_CONFIG")
	}
	c, err := config.Load(in)
	return &pipeline.Pipeline{Config: c, Log: f.logger(p).With(zap.String("pipeline", c.Name)), Hook: testHook(p)}, err
}

// logger writes for people in a terminal, and JSON elsewhere.
func (f pipelineFlags) logger(p *process) *zap.Logger {
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime, format.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	encoder := zapcore.NewJSONEncoder(format)
	if file, ok := p.stderr.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		encoder = zapcore.NewConsoleEncoder(format)
	}
	level := zapcore.InfoLevel
	if f.Verbose {
		level = zapcore.DebugLevel
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(p.stderr)), level))
}
