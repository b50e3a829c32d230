package serve

import (
	"slices"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/replicatord/replicatord/internal/encoding/gtid"
	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/relay/store"
)

// mariaDBFilter is the gtidFilter for @slave_connect_state. Sequence numbers need not grow within a domain, so a domain is skipped
// until the client's own GTID has gone by, as the server does it.
type mariaDBFilter struct {
	// have holds the client's last GTID in each domain.
	have   gtid.List
	strict bool
	// awaited holds the domains that are still being skipped.
	awaited map[uint32]awaitedGTID
	// reached is the awaited GTID that has just gone by, until the client has been told.
	reached *gtid.MariaDB

	// A server that was made from a backup begins its binlog with no GTIDs, as if nothing had come before, and would itself serve any
	// older position from there. These two keep the relay from doing so when it is the one that has changed servers.
	behind        []uint32
	afterFailover bool
}

type awaitedGTID struct {
	gtid.MariaDB
	where whereabouts
}

// whereabouts says what a generation knows of a client's GTID.
type whereabouts uint8

const (
	inBinlog whereabouts = iota
	// onlyApplied is the server's gtid_slave_pos, from before its binlog began. Only the number can tell what comes after it.
	onlyApplied
	// inUnknownDomain is no error until that domain has a transaction.
	inUnknownDomain
)

func (f *mariaDBFilter) check(g *store.Generation, earlier []*store.Generation) error {
	logged, _ := gtid.ParseList(g.GTIDs)
	applied, _ := gtid.ParseList(g.Applied)
	f.awaited = map[uint32]awaitedGTID{}
	for _, last := range f.have {
		awaited := awaitedGTID{MariaDB: last}
		switch _, known := logged.InDomain(last.Domain); {
		case logged.Reaches(last):
		case slices.Contains(applied, last):
			awaited.where = onlyApplied
		case !known:
			awaited.where = inUnknownDomain
		default:
			return errNotInBinlog(last)
		}
		f.awaited[last.Domain] = awaited
	}
	f.behind, f.afterFailover = f.domainsBehind(earlier, logged), g.Number > 1
	return nil
}

// domainsBehind returns the domains in which the client lacks transactions that earlier generations have.
func (f *mariaDBFilter) domainsBehind(earlier []*store.Generation, logged gtid.List) (domains []uint32) {
	var before gtid.List
	for _, g := range earlier {
		state, _ := gtid.ParseList(g.GTIDs)
		before = append(before, state...)
	}
	if slices.ContainsFunc(f.have, func(last gtid.MariaDB) bool { return logged.Reaches(last) && !before.Reaches(last) }) {
		return nil // It has crossed already, and a domain that it lacks has been deleted.
	}
	for _, end := range before.Position() {
		if last, _ := f.have.InDomain(end.Domain); last.Sequence < end.Sequence {
			domains = append(domains, end.Domain)
		}
	}
	return domains
}

func errNotInBinlog(g gtid.MariaDB) *gomysql.MyError {
	return errCannotRead("Error: connecting slave requested to start from GTID %s, which is not in the master's binlog", g)
}

func (f *mariaDBFilter) covers(_ *store.Generation, before string) bool {
	logged, _ := gtid.ParseList(before)
	for _, domain := range f.behind {
		if _, known := logged.InDomain(domain); !known {
			return false
		}
	}
	for _, last := range logged.Position() {
		switch awaited, found := f.awaited[last.Domain]; {
		case !found:
			return false
		case awaited.where == onlyApplied && last.Sequence > awaited.Sequence:
			return false
		case logged.Reaches(awaited.MariaDB) && last != awaited.MariaDB:
			return false
		}
	}
	return true
}

func (f *mariaDBFilter) start(before string) bool {
	logged, _ := gtid.ParseList(before)
	for _, last := range logged.Position() {
		if f.awaited[last.Domain].MariaDB == last {
			delete(f.awaited, last.Domain)
		}
	}
	return len(f.awaited) > 0
}

func (f *mariaDBFilter) wants(_ logevent.Kind, id logevent.GTID) (bool, error) {
	next := id.MariaDB()
	awaited, skipping := f.awaited[next.Domain]
	switch {
	case !skipping:
	case next == awaited.MariaDB:
		delete(f.awaited, next.Domain)
		f.reached = &next
		return false, nil
	case awaited.where == inUnknownDomain:
		return false, errNotInBinlog(awaited.MariaDB)
	case next.Sequence <= awaited.Sequence, awaited.where == inBinlog && next.Origin != awaited.Origin:
		return false, nil
	case awaited.where == onlyApplied, f.afterFailover && next.Sequence == awaited.Sequence+1:
	case f.afterFailover:
		return false, f.errPurged()
	case f.strict:
		return false, errCannotRead("The binlog on the master is missing the GTID %s requested by the slave (even though a subsequent sequence number does exist), "+
			"and GTID strict mode is enabled", awaited.MariaDB)
	}
	delete(f.awaited, next.Domain)
	f.have = append(slices.DeleteFunc(f.have, func(last gtid.MariaDB) bool { return last.Domain == next.Domain }), next)
	return true, nil
}

func (f *mariaDBFilter) skipped(sender logevent.Sender, _ string, offset uint64) (event []byte) {
	if f.reached != nil {
		event, f.reached = sender.NewGTIDList(*f.reached, offset), nil
	}
	return event
}

func (*mariaDBFilter) errPurged() *gomysql.MyError {
	return errCannotRead("Could not find GTID state requested by slave in any binlog files. Probably the slave state is too old and required binlog files have been purged.")
}
