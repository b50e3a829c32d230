package serve

import (
	"cmp"
	"errors"
	"slices"
	"sort"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/relay/store"
)

// gtidFilter knows which transactions a client has. It counts those that it lets through, since the first files of a
// generation may repeat the last of the one before.
type gtidFilter interface {
	// check fails if the client's GTIDs do not fit a generation, whichever of its files it would begin with. Earlier lists the generations
	// that the relay has from before it.
	check(g *store.Generation, earlier []*store.Generation) error
	// covers reports whether the client has all that came before a file, given the GTIDs at the file's start.
	covers(g *store.Generation, before string) bool
	// start begins a stream at such a file. It reports whether the client may have some of that file too.
	start(before string) (repeats bool)
	// wants decides on a transaction.
	wants(kind logevent.Kind, id logevent.GTID) (bool, error)
	// skipped returns the event that tells the client where the skipping of transactions has got to, or nil.
	skipped(sender logevent.Sender, file string, offset uint64) []byte
	errPurged() *gomysql.MyError
}

// place is where a stream begins.
type place struct {
	generation *store.Generation
	file       store.File
	offset     uint64
}

// locate finds where a request begins, or gives the error that a server would.
func locate(files *store.Store, s scope, r request) (place, error) {
	if r.gtids != nil && r.file == "" {
		return locateGTIDs(files, s, s.generations[0].Number, r.gtids)
	}
	g, f, err := s.find(r.file)
	switch {
	case err != nil:
		return place{}, err
	case r.offset < logevent.FileStart:
		return place{}, errCannotRead("Client requested source to start replication from position < 4")
	case r.offset > f.Size && f.Size > 0:
		return place{}, errCannotRead("Client requested source to start replication from position > file size")
	case r.gtids != nil: // MySQL takes the client's word for the place, once it has made sure that nothing is purged.
		_, err = locateGTIDs(files, scope{generations: []*store.Generation{g}, pinned: true}, g.Number, r.gtids)
	}
	return place{generation: g, file: f, offset: r.offset}, err
}

// locateGTIDs returns the newest file before which a client lacks nothing, in the generations from a number on.
func locateGTIDs(files *store.Store, s scope, first int, filter gtidFilter) (place, error) {
	var refusal error
	for i, g := range slices.Backward(s.generations) {
		if g.Number < first {
			break
		}
		err := filter.check(g, s.generations[:i])
		if g.Overtaking != nil && !s.pinned { // It cannot tell yet where a client's GTIDs lie in its files.
			err = errInterrupted("it has yet to catch up with the new source")
		}
		if err != nil {
			if refusal == nil {
				refusal = err
			}
			continue
		}
		switch at, err := searchFiles(files, g, filter); {
		case at >= 0:
			return place{generation: g, file: g.At(at), offset: logevent.FileStart}, nil
		case err != nil:
			return place{}, err
		}
		refusal = filter.errPurged()
	}
	return place{}, cmp.Or(refusal, store.ErrPurged)
}

// searchFiles returns -1 if even the oldest file begins too late. Most clients need one of the newest files, so the steps back
// begin small, and double. A file that cannot be read counts as too late, which can only make the stream begin earlier.
func searchFiles(files *store.Store, g *store.Generation, filter gtidFilter) (at int, err error) {
	tooLate := func(i int) bool {
		head, failure := files.FileHeader(g, g.At(i))
		if failure != nil && !errors.Is(failure, store.ErrPurged) {
			err = failure
		}
		return failure != nil || !filter.covers(g, head.GTIDs)
	}
	late, early := g.Len(), g.Len()-1
	for step := 1; early >= 0 && tooLate(early); step *= 2 {
		late, early = early, early-step
	}
	early = max(early, -1)
	return early + sort.Search(late-early-1, func(i int) bool { return tooLate(early + 1 + i) }), err
}
