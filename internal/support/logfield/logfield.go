// Package logfield gives errors the same fields in every log line.
package logfield

import (
	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
)

// Fault returns an error's code, cause and remedy, and what else it knows.
func Fault(f *fault.Error) []zap.Field {
	fields := []zap.Field{zap.String("code", string(f.Code)), zap.String("cause", f.Message), zap.String("remedy", f.Remedy)}
	if f.Fix != nil {
		fields = append(fields, zap.Stringer("fix", f.Fix))
	}
	if f.Table != "" {
		fields = append(fields, zap.String("table", f.Table))
	}
	if f.Position != "" {
		fields = append(fields, zap.String("position", f.Position))
	}
	return fields
}
