package binlog

import (
	"context"
	"errors"

	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// lifecycle is what the events so far have told of the server's starts and stops.
type lifecycle struct {
	// started is set if the first file that was read is one that the server opened as it started.
	started bool
	stopped bool
}

// FollowsStart reports whether the server opened a file as it started, and not by rotating another.
func FollowsStart(ctx context.Context, source server.Endpoint, file position.Position) (bool, error) {
	file.Offset = logevent.FileStart
	seen, err := readLifecycle(ctx, source, file, file)
	return seen.started, err
}

// StoppedCleanly reads a file from a position to its end, and reports whether a shutdown closed it.
func StoppedCleanly(ctx context.Context, source server.Endpoint, from, nextFile position.Position) (bool, error) {
	nextFile.Offset = logevent.FileStart
	seen, err := readLifecycle(ctx, source, from, nextFile)
	return seen.stopped, err
}

func readLifecycle(ctx context.Context, source server.Endpoint, from, until position.Position) (lifecycle, error) {
	from.Mode, from.GTIDs = position.File, ""
	noTables := func(schema.Name) (*schema.Table, error) { return nil, nil }
	r, err := Connect(ctx, Config{Source: source, From: from, Until: &until, Table: noTables, PassWrites: true, BatchBytes: 1 << 20})
	if err != nil {
		return lifecycle{}, err
	}
	for err == nil {
		_, err = r.Next()
	}
	r.Close()
	if errors.Is(err, ErrUntil) {
		err = nil
	}
	return *r.lifecycle, err
}
