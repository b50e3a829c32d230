package binlog

import (
	"encoding/binary"
	"fmt"
	"slices"

	gtids "github.com/replicatord/replicatord/internal/encoding/gtid"
	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/pkg/position"
)

// gtid is an entry in a batch's list of GTIDs.
type gtid struct {
	logevent.GTID
	effect effect
}

// effect is what an entry in a batch's list of GTIDs has done. It is zero for a transaction without decoded rows.
type effect uint8

const (
	// hasRows marks a transaction of which rows were decoded.
	hasRows effect = iota + 1
	// deletesDomain marks no transaction, but the end of a MariaDB domain.
	deletesDomain
)

func deletionOf(domain uint32) gtid {
	id := gtid{effect: deletesDomain}
	binary.LittleEndian.PutUint32(id.Origin[:], domain)
	return id
}

// gtidSet is empty for file positions.
type gtidSet struct {
	mysql *gtids.Set
	maria *mariaDBSet
	// origins holds the text of each origin, by its GTID with the number 0.
	origins map[gtid]string
}

// mariaDBSet is a MariaDB GTID position to which transactions can be added.
type mariaDBSet struct {
	// position holds the last GTID of each domain.
	position gtids.List
	// history holds the last GTID of each pair of domain and server id, since the starting position. So it still shows
	// that a GTID was read after another server's has replaced it in position.
	history gtids.List
}

func parseGTIDs(p position.Position) (s gtidSet, err error) {
	ok := true
	s.origins = map[gtid]string{}
	switch p.Mode {
	case position.GTID:
		s.mysql, ok = gtids.ParseSet(p.GTIDs)
	case position.MariaDBGTID:
		s.maria = &mariaDBSet{}
		s.maria.position, ok = gtids.ParsePosition(p.GTIDs)
		s.maria.history = slices.Clone(s.maria.position)
	case position.File:
	}
	if !ok {
		return s, errMalformedGTIDs(p)
	}
	return s, nil
}

func errMalformedGTIDs(p position.Position) error {
	return fault.New(fault.StateUnreadable, fmt.Sprintf("the GTID set %q is malformed", p.GTIDs), "restore the state database")
}

// named returns a GTID with its origin as text, which is formatted only once.
func (s gtidSet) named(id gtid) gtids.ID {
	key := gtid{GTID: logevent.GTID{Origin: id.Origin, Tag: id.Tag}}
	origin, known := s.origins[key]
	if !known {
		if origin = id.MySQL().Origin; s.maria != nil {
			origin = id.MariaDB().ID().Origin
		}
		s.origins[key] = origin
	}
	return gtids.ID{Origin: origin, Number: id.Number}
}

func (s gtidSet) add(id gtid) {
	switch {
	case s.mysql != nil:
		s.mysql.Add(s.named(id))
	case s.maria == nil:
	case id.effect == deletesDomain:
		s.maria.delete(id.MariaDB().Domain)
	default:
		s.maria.add(id.MariaDB())
	}
}

// addBatch adds a batch's transactions, and notes the last ones of each origin in its hints.
func (s gtidSet) addBatch(p *pendingBatch) {
	for _, id := range p.gtids {
		if s.add(id); id.effect == deletesDomain {
			continue
		}
		named := s.named(id)
		p.hints.Read = p.hints.Read.With(named)
		if id.effect == hasRows {
			p.hints.WithRows = p.hints.WithRows.With(named)
		}
	}
	p.End.GTIDs = s.String()
}

func (s *mariaDBSet) add(g gtids.MariaDB) {
	s.position = replaceOrAppend(s.position, g, func(last gtids.MariaDB) bool { return last.Domain == g.Domain })
	s.history = replaceOrAppend(s.history, g, func(last gtids.MariaDB) bool { return last.Origin == g.Origin })
}

func replaceOrAppend(list gtids.List, g gtids.MariaDB, replaces func(gtids.MariaDB) bool) gtids.List {
	if i := slices.IndexFunc(list, replaces); i >= 0 {
		list[i] = g
		return list
	}
	return append(list, g)
}

func (s gtidSet) String() string {
	switch {
	case s.mysql != nil:
		return s.mysql.String()
	case s.maria != nil:
		return s.maria.position.String()
	}
	return ""
}

func (s gtidSet) contains(other gtidSet) bool {
	return s.mysql != nil && s.mysql.Contains(other.mysql) || s.maria != nil && s.maria.history.ReachesAll(other.maria.position)
}

// text returns a transaction's GTID, or its file and offset if it has none. Kind is the type of its first event.
func (id gtid) text(kind logevent.Kind, at position.Position) string {
	switch kind {
	case logevent.AnonymousGTID:
		return fmt.Sprintf("%s:%d", at.File, at.Offset)
	case logevent.MariaDBGTID:
		return id.MariaDB().String()
	}
	return id.MySQL().String()
}
