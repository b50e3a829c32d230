package binlog

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sort"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	mariadb "github.com/replicatord/replicatord/internal/encoding/gtid"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/pkg/position"
)

// gtid names one transaction. On MariaDB, origin holds the domain and the server.
type gtid struct {
	origin [16]byte
	tag    string
	number uint64
}

// gtidSet is empty for file positions.
type gtidSet struct {
	mysql *gomysql.MysqlGTIDSet
	maria *mariaDBSet
}

// mariaDBSet is a MariaDB GTID position to which transactions can be added.
type mariaDBSet struct {
	// position holds the last GTID of each domain.
	position mariadb.List
	// history holds the last GTID of each pair of domain and server id, since the starting position. So it still shows
	// that a GTID was read after another server's has replaced it in position.
	history mariadb.List
}

func parseGTIDs(p position.Position) (s gtidSet, err error) {
	ok := true
	switch p.Mode {
	case position.GTID:
		s.mysql = new(gomysql.NewMysqlGTIDSet())
		ok = s.mysql.Update(p.GTIDs) == nil
	case position.MariaDBGTID:
		s.maria = &mariaDBSet{}
		s.maria.position, ok = mariadb.ParsePosition(p.GTIDs)
		s.maria.history = slices.Clone(s.maria.position)
	case position.File:
	}
	if !ok {
		return s, fault.New(fault.StateUnreadable, fmt.Sprintf("the GTID set %q is malformed", p.GTIDs), "restore the state database")
	}
	return s, nil
}

func (s gtidSet) add(id gtid) {
	switch {
	case s.mysql != nil:
		tag, number := gomysql.NewTag(id.tag), int64(id.number)
		if tags, known := (*s.mysql)[id.origin]; known {
			tags[tag] = withNumber(tags[tag], number)
		} else {
			s.mysql.AddGTIDWithTag(id.origin, tag, number)
		}
	case s.maria != nil:
		le := binary.LittleEndian
		s.maria.add(mariadb.MariaDB{Origin: mariadb.Origin{Domain: le.Uint32(id.origin[:]), Server: le.Uint32(id.origin[4:])}, Sequence: id.number})
	}
}

// withNumber adds a number to sorted intervals, in place. go-mysql would sort
// and copy them all for each transaction, which is slow for a set with many gaps.
func withNumber(intervals gomysql.IntervalSlice, n int64) gomysql.IntervalSlice {
	i := sort.Search(len(intervals), func(i int) bool { return intervals[i].Stop >= n }) // Stop is exclusive
	switch {
	case i == len(intervals) || intervals[i].Start > n+1:
		return slices.Insert(intervals, i, gomysql.Interval{Start: n, Stop: n + 1})
	case intervals[i].Stop > n:
		intervals[i].Start = min(intervals[i].Start, n)
	case i+1 < len(intervals) && intervals[i+1].Start == n+1:
		intervals[i].Stop = intervals[i+1].Stop
		return slices.Delete(intervals, i+1, i+2)
	default:
		intervals[i].Stop = n + 1
	}
	return intervals
}

func (s *mariaDBSet) add(g mariadb.MariaDB) {
	s.position = replaceOrAppend(s.position, g, func(last mariadb.MariaDB) bool { return last.Domain == g.Domain })
	s.history = replaceOrAppend(s.history, g, func(last mariadb.MariaDB) bool { return last.Origin == g.Origin })
}

func replaceOrAppend(list mariadb.List, g mariadb.MariaDB, replaces func(mariadb.MariaDB) bool) mariadb.List {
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
	return s.mysql != nil && s.mysql.Contain(other.mysql) || s.maria != nil && s.maria.history.ReachesAll(other.maria.position)
}

// text returns a transaction's GTID, or its file and offset if it has none. Kind is the type of its first event.
func (id gtid) text(kind byte, at position.Position) string {
	le, o := binary.LittleEndian, id.origin
	switch kind {
	case anonymousEvent:
		return fmt.Sprintf("%s:%d", at.File, at.Offset)
	case mariaGTIDEvent:
		return fmt.Sprintf("%d-%d-%d", le.Uint32(o[:]), le.Uint32(o[4:]), id.number)
	}
	return fmt.Sprintf("%x-%x-%x-%x-%x%s:%d", o[:4], o[4:6], o[6:8], o[8:10], o[10:], strings.TrimSuffix(":"+id.tag, ":"), id.number)
}
