package main

import (
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// logger is a pipeline's.
func (p *process) logger(name string, level zap.AtomicLevel) *zap.Logger {
	switch log := p.processLogger(level); {
	case p.terminal == nil:
		return log.With(zap.String("pipeline", name))
	case p.several:
		return log.Named(name)
	default:
		return log
	}
}

// processLogger writes for people in a terminal, and JSON elsewhere.
func (p *process) processLogger(level zapcore.LevelEnabler) *zap.Logger {
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime, format.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	if p.terminal == nil {
		return zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(format), zapcore.Lock(zapcore.AddSync(p.stderr)), level))
	}
	format.EncodeTime, format.EncodeLevel, format.ConsoleSeparator = zapcore.TimeEncoderOfLayout(time.TimeOnly), zapcore.CapitalLevelEncoder, "  "
	return zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(format), zapcore.AddSync(p.terminal), level))
}
