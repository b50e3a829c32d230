package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// continues fails unless the source has the history that led to a position.
//
// A server numbers its GTIDs anew after a reset, or after a crash that lost the
// end of its binlog. So on the server that the position came from, the file must
// hold what it held.
func (s *session) continues(ctx context.Context, p position.Position) error {
	if err := s.source.Continues(ctx, p); err != nil || p.Mode == position.File || p.Server != s.source.Info.Identity {
		return err
	}
	files, err := s.source.Files(ctx)
	if err != nil {
		return err
	}
	stem := func(file string) string { return strings.TrimRight(file, "0123456789") }
	if !slices.Contains(files, p.File) {
		if oldest := (position.Position{Server: p.Server, File: files[0]}); stem(p.File) != stem(oldest.File) || oldest.Passed(p) {
			return nil // it is purged, and the GTIDs tell whether that matters
		}
	} else if err = s.findInFile(ctx, p); !fault.Is(err, fault.BinlogUnavailable) && !fault.Is(err, fault.BinlogUnreadable) {
		return err
	}
	return fault.New(fault.SourceChanged, fmt.Sprintf("the source's binlog no longer holds what it held at %s:%d", p.File, p.Offset),
		"the binlog was reset or the source restored; point the pipeline at the right source, or run `replicatord refresh --all`")
}

// findInFile has a reader check a position's fingerprint.
func (s *session) findInFile(ctx context.Context, p position.Position) error {
	p.Mode, p.GTIDs = position.File, ""
	config := s.streamConfig(p, noTables)
	config.Until = &p
	stream, err := binlog.Open(ctx, config)
	if err != nil {
		return err
	}
	defer stream.Close()
	for err == nil {
		_, err = stream.Next(idleWait)
	}
	if errors.Is(err, binlog.ErrUntil) {
		return nil
	}
	return err
}

func noTables(schema.Name) (*schema.Table, error) { return nil, nil }
