package serve

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/replicatord/replicatord/internal/encoding/gtid"
	"github.com/replicatord/replicatord/internal/encoding/logevent"
)

// request is a dump command, together with the user variables that came before it.
type request struct {
	serverID uint32
	file     string
	offset   uint64
	// gtids is nil for a request by file and offset alone.
	gtids gtidFilter
	// waits is off for a client that wants an EOF at the end of the binlog.
	waits bool
	// annotations is set if a MariaDB client wants the statements that rows came from, and wideHeartbeats if a MySQL client
	// takes the second form of heartbeat. One flag of the command stands for both.
	annotations, wideHeartbeats bool
	// heartbeat is 0 for none.
	heartbeat time.Duration
	// checksum is the algorithm of the stream's first event. It is NULL if the client knows nothing of checksums.
	checksum value
}

func (s *session) parseRequest(kind byte, arguments []byte, mariaDB bool) (r request, err error) {
	const nonBlocking, flavorsOwn = 1, 2
	var flags uint64
	in := logevent.Fields{Rest: arguments}
	if kind == gomysql.COM_BINLOG_DUMP {
		r.offset, flags, r.serverID = in.Uint(4), in.Uint(2), uint32(in.Uint(4))
		r.file = string(in.Rest)
	} else {
		flags, r.serverID = in.Uint(2), uint32(in.Uint(4))
		r.file = string(in.Bytes(in.Uint(4)))
		r.offset = in.Uint(8)
		have, ok := logevent.DecodeSet(in.Bytes(in.Uint(4)))
		r.gtids, in.Short = &mySQLFilter{have: have}, in.Short || !ok
	}
	if in.Short {
		return r, gomysql.NewDefaultError(gomysql.ER_MALFORMED_PACKET)
	}
	r.file, _, _ = strings.Cut(r.file, "\x00")
	r.waits = flags&nonBlocking == 0 && r.serverID != 0
	r.annotations, r.wideHeartbeats = flags&flavorsOwn != 0 && mariaDB, flags&flavorsOwn != 0 && !mariaDB
	r.checksum = cmp.Or(s.variables["source_binlog_checksum"], s.variables["master_binlog_checksum"])
	const shortestHeartbeat = 10 * time.Millisecond
	if period, _ := strconv.ParseInt(cmp.Or(s.variables["source_heartbeat_period"], s.variables["master_heartbeat_period"]).text, 10, 64); period > 0 {
		r.heartbeat = max(time.Duration(period), shortestHeartbeat)
	}
	if mariaDB {
		err = s.completeMariaDBRequest(&r)
	}
	return r, err
}

func (s *session) completeMariaDBRequest(r *request) error {
	const understandsGTIDs = 4
	capability, _ := strconv.Atoi(s.variables["mariadb_slave_capability"].text)
	switch {
	case r.gtids != nil || capability < understandsGTIDs:
		return errCannotRead("This relay has MariaDB's binlog, and sends it only to MariaDB 10 or later, and to its tools")
	case s.variables["slave_until_gtid"].known:
		return errCannotRead("A relay cannot stop at a GTID. Use START SLAVE UNTIL with a file and a position")
	case !s.variables["slave_connect_state"].known:
		return nil
	}
	have, ok := gtid.ParsePosition(s.variables["slave_connect_state"].text)
	if !ok {
		return errCannotRead("Out of memory or malformed slave request when obtaining start position from GTID state")
	}
	r.file, r.gtids = "", &mariaDBFilter{have: have, strict: s.variables["slave_gtid_strict_mode"].text == "1"}
	return nil
}
