package serve

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/replicatord/replicatord/internal/relay/store"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/position"
)

// scope is the part of a View that a session sees, and the names under which it sees the files.
//
// After a failover, two servers may have files of one name, and a request by name and offset does not say which it means. Taking
// the wrong one could apply the wrong transactions without an error. Such a name is therefore shown, and must be asked for, with
// its generation's number before it, as in 2-binlog.000007.
type scope struct {
	view *store.View
	// generations is not empty, and has the oldest first.
	generations []*store.Generation
	pinned      bool
}

// newest is the generation as whose server the relay answers.
func (s scope) newest() *store.Generation { return s.generations[len(s.generations)-1] }

func (s scope) nameOf(g *store.Generation, f store.File) string {
	if s.isAmbiguous(g, f.Name) {
		return qualified(g, f.Name)
	}
	return f.Name
}

func qualified(g *store.Generation, name string) string { return fmt.Sprintf("%d-%s", g.Number, name) }

func (s scope) isAmbiguous(g *store.Generation, name string) bool {
	if s.pinned {
		return false
	}
	for i := range s.view.Generations {
		other := &s.view.Generations[i]
		// Another server has had files before those that the relay took.
		hadEarlier := other.Server != g.Server && source.NamedAlike(name, other.LastName) && position.CompareFiles(name, other.LastName) <= 0
		if other.Number != g.Number && (hadEarlier || other.HasHad(name)) {
			return true
		}
	}
	return false
}

// find returns the file that a client names. No name stands for the oldest.
func (s scope) find(name string) (*store.Generation, store.File, error) {
	if name == "" {
		return s.generations[0], s.generations[0].At(0), nil
	}
	var meanings []string
	for _, g := range s.generations {
		f, found := g.Named(name)
		switch {
		case !found:
		case !s.isAmbiguous(g, name):
			return g, f, nil
		default:
			meanings = append(meanings, fmt.Sprintf("%s for that of %s", qualified(g, name), g.Server))
		}
	}
	if len(meanings) > 0 {
		return nil, store.File{}, errCannotRead("Since a failover, more than one server has had a file named %s. Use GTIDs, or ask for %s", name, strings.Join(meanings, ", or "))
	}
	prefix, rest, _ := strings.Cut(name, "-")
	number, _ := strconv.Atoi(prefix)
	if g := s.view.Generation(number); g != nil && !s.pinned {
		if f, found := g.Named(rest); found {
			return g, f, nil
		}
	}
	return nil, store.File{}, errCannotRead("Could not find first log file name in binary log index file")
}
