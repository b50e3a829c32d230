package cutover

import (
	"context"
	"fmt"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
)

// Route says which way a configuration's pipeline runs. The zero Route is that of a pipeline which has had no switch.
type Route struct {
	// Record is that of the server which holds the pipeline's present state.
	Record cutoverstate.Record
	// ReversedTo is the address of that server if it is the configured source, so that source and target change places.
	// It is "" if that server is the configured target.
	ReversedTo string
}

// RecordReader reads the records of a configuration's servers, as the file names them.
type RecordReader interface {
	OfTarget(ctx context.Context) (cutoverstate.Record, error)
	OfSource(ctx context.Context, address string) (cutoverstate.Record, error)
	// Addresses are those of the target, and of the source's hosts.
	Addresses() (target string, sources []string)
}

// Locate finds the route. It asks the source only if the target says so, or does not answer. With an error, the route holds
// the target's record if that has been read.
func Locate(ctx context.Context, servers RecordReader) (Route, error) {
	for firstTry := true; ; firstTry = false {
		here, err := servers.OfTarget(ctx)
		if fault.Is(err, fault.ConnectionFailed) {
			return locateWithoutTarget(ctx, servers, err)
		}
		if err != nil || !here.Elsewhere() {
			return Route{Record: here}, err
		}
		peer := here.Peer().Address
		there, err := servers.OfSource(ctx, peer)
		if err != nil {
			return Route{Record: here}, errPeerUnreadable(here, err)
		}
		if there.LastID() == here.Last.ID && there.Role == here.Role {
			return Route{Record: here}, errAddressMoved(peer)
		}
		if there.LastID() == here.Last.ID || there.In(here.Last.ID, cutoverstate.Releasing) {
			return Route{Record: there, ReversedTo: peer}, nil
		}
		if !firstTry { // The first time, a switch may have ended between the two readings.
			return Route{Record: here}, fault.New(fault.StateUnreadable, fmt.Sprintf("the target records a cutover, and %s records another or none", peer),
				"restore that server's state database; or end the pipeline with `replicatord cutover --finish`")
		}
	}
}

func errPeerUnreadable(here cutoverstate.Record, cause error) error {
	f := *fault.From(fault.At("since the cutover, the pipeline's state is on "+here.Peer().Address, cause))
	if f.Code == fault.ConnectionFailed && here.Role == cutoverstate.Primary {
		f.Remedy = here.Last.New.Address + " is the primary; bring the old one back, or end the way back with `replicatord cutover --finish`"
	}
	return &f
}

// locateWithoutTarget finds a way back whose primary is down. The fence must be watched all the more then.
func locateWithoutTarget(ctx context.Context, servers RecordReader, unreachable error) (Route, error) {
	target, sources := servers.Addresses()
	for _, address := range sources {
		r, err := servers.OfSource(ctx, address)
		if err == nil && r.Role == cutoverstate.Replica && !r.Ended() && r.Peer().Address == target {
			return Route{Record: r, ReversedTo: address}, nil
		}
	}
	return Route{}, unreachable
}
