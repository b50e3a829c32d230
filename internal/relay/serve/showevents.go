package serve

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/relay/store"
)

// eventTypes has the servers' names of the kinds that frame transactions and files.
var eventTypes = map[logevent.Kind]string{
	logevent.Format: "Format_desc", logevent.PreviousGTIDs: "Previous_gtids", logevent.GTIDList: "Gtid_list", logevent.Rotate: "Rotate", logevent.Stop: "Stop",
	logevent.MySQLGTID: "Gtid", logevent.TaggedGTID: "Gtid", logevent.MariaDBGTID: "Gtid", logevent.AnonymousGTID: "Anonymous_Gtid",
	logevent.Query: "Query", logevent.TableMap: "Table_map", logevent.XID: "Xid",
}

// eventRange is what SHOW BINLOG EVENTS asks for.
type eventRange struct {
	file              string
	from, skip, count uint64
}

func (q *statement) eventRange() (r eventRange, ok bool) {
	r.from, r.count, ok = logevent.FileStart, math.MaxUint64, true
	if q.rest.take("IN") {
		r.file = q.rest.next().Text
	}
	if q.rest.take("FROM") {
		r.from, ok = q.rest.number()
	}
	if ok && q.rest.take("LIMIT") {
		if r.count, ok = q.rest.number(); ok && q.rest.take(",") {
			r.skip = r.count
			r.count, ok = q.rest.number()
		}
	}
	return r, ok && len(q.rest) == 0
}

// showEvents tells each event's place and type, and of its content only the GTIDs.
func (q *statement) showEvents() error {
	wanted, ok := q.eventRange()
	if !ok {
		return errCannotAnswer()
	}
	g, f, err := q.scope.find(wanted.file)
	if err != nil {
		return gomysql.NewDefaultError(gomysql.ER_ERROR_WHEN_EXECUTING_COMMAND, "SHOW BINLOG EVENTS", "Could not find target log")
	}
	files, w := q.session.server.Store, q.session.wire
	head, err := files.FileHeader(g, f)
	if err != nil {
		return err
	}
	r := files.Read(g, f)
	defer r.Close()
	r.Seek(max(wanted.from, logevent.FileStart))
	w.beginResult("Log_name", "Pos", "Event_type", "Server_id", "End_log_pos", "Info")
	for seen := uint64(0); seen < wanted.skip || seen-wanted.skip < wanted.count; seen++ {
		start := r.Offset()
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		var info string
		if err == nil && seen >= wanted.skip {
			if info, err = describeGTIDs(r, h, head); err == nil {
				w.sendRow(q.scope.nameOf(g, f), decimal(start), cmp.Or(eventTypes[h.Kind], fmt.Sprint("Type_", h.Kind)), decimal(uint64(h.Server)), decimal(r.Offset()), info)
			}
		}
		if err = cmp.Or(err, w.failure()); err != nil {
			return err
		}
	}
	w.sendEOF()
	return nil
}

func describeGTIDs(r *store.EventReader, h logevent.Header, head store.FileHeader) (string, error) {
	switch {
	case h.Kind == logevent.PreviousGTIDs || h.Kind == logevent.GTIDList:
		return head.GTIDs, nil
	case h.Kind == logevent.AnonymousGTID:
		return "SET @@SESSION.GTID_NEXT= 'ANONYMOUS'", nil
	case !h.Kind.BeginsTransaction() || h.Size > wholeEventSize:
		return "", nil
	}
	raw, err := r.Whole()
	if err != nil {
		return "", err
	}
	begin, _ := logevent.Event{Header: h, Body: head.Checksumming.Body(raw)}.Begin()
	if h.Kind == logevent.MariaDBGTID {
		return "GTID " + begin.ID.MariaDB().String(), nil
	}
	return "SET @@SESSION.GTID_NEXT= '" + begin.ID.MySQL().String() + "'", nil
}
