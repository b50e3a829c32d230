// Package gtid reads and compares GTIDs: MySQL's as a [Set], MariaDB's as a [List], and the last ones of either as [Latest].
//
// A MariaDB position names the last GTID of each replication domain. Unless
// gtid_strict_mode is on, the sequence numbers of a domain need not grow: a
// replica that runs statements of its own takes numbers that its primary uses
// later. Only the numbers that one server gives in one domain are in order.
package gtid

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Origin is one server in one replication domain.
type Origin struct{ Domain, Server uint32 }

// MariaDB is a GTID, written domain-server-sequence.
type MariaDB struct {
	Origin
	Sequence uint64
}

func (g MariaDB) String() string { return fmt.Sprintf("%d-%d-%d", g.Domain, g.Server, g.Sequence) }

// ID returns the GTID in the form that both flavors share.
func (g MariaDB) ID() ID {
	return ID{Origin: fmt.Sprintf("%d-%d", g.Domain, g.Server), Number: g.Sequence}
}

// List is a position, such as gtid_binlog_pos, or a history with the last GTID
// of every origin, such as gtid_binlog_state.
type List []MariaDB

var mariaDBForm = regexp.MustCompile(`^(\d+)-(\d+)-(\d+)$`)

// ParseList reads GTIDs that are separated by commas. It passes over empty items.
func ParseList(text string) (list List, ok bool) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		parts := mariaDBForm.FindStringSubmatch(item)
		if parts == nil {
			return nil, false
		}
		domain, badDomain := strconv.ParseUint(parts[1], 10, 32)
		server, badServer := strconv.ParseUint(parts[2], 10, 32)
		sequence, badSequence := strconv.ParseUint(parts[3], 10, 64)
		if badDomain != nil || badServer != nil || badSequence != nil {
			return nil, false
		}
		list = append(list, MariaDB{Origin{uint32(domain), uint32(server)}, sequence})
	}
	return list, true
}

// ParsePosition is ParseList for a position, which names no domain twice.
func ParsePosition(text string) (List, bool) {
	list, ok := ParseList(text)
	for i, g := range list {
		if _, repeated := list[:i].InDomain(g.Domain); repeated {
			return nil, false
		}
	}
	return list, ok
}

// InDomain returns a position's GTID in a domain.
func (l List) InDomain(domain uint32) (MariaDB, bool) {
	for _, g := range l {
		if g.Domain == domain {
			return g, true
		}
	}
	return MariaDB{}, false
}

// With moves a GTID's origin to the end of a history, with that GTID as its last. It may change the list in place.
func (l List) With(g MariaDB) List {
	return append(slices.DeleteFunc(l, func(last MariaDB) bool { return last.Origin == g.Origin }), g)
}

// Position returns the last GTID of each domain of a history that has its latest GTIDs last.
func (l List) Position() (position List) {
	for _, g := range slices.Backward(l) {
		if _, found := position.InDomain(g.Domain); !found {
			position = append(position, g)
		}
	}
	return position
}

// Reaches reports whether the list names this GTID, or a later one of the same origin.
func (l List) Reaches(g MariaDB) bool {
	return slices.ContainsFunc(l, func(last MariaDB) bool { return last.Origin == g.Origin && last.Sequence >= g.Sequence })
}

// ReachesAll reports whether the list reaches every GTID of another.
func (l List) ReachesAll(other List) bool {
	return !slices.ContainsFunc(other, func(g MariaDB) bool { return !l.Reaches(g) })
}

// Latest returns the GTIDs in the form that both flavors share, and in their order.
func (l List) Latest() Latest {
	latest := make(Latest, len(l))
	for i, g := range l {
		latest[i] = g.ID()
	}
	return latest
}

// String sorts the GTIDs as text, so that equal positions print alike.
func (l List) String() string {
	items := make([]string, len(l))
	for i, g := range l {
		items[i] = g.String()
	}
	slices.Sort(items)
	return strings.Join(items, ",")
}
