package serve

import (
	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/replicatord/replicatord/internal/encoding/gtid"
	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/relay/store"
	"github.com/replicatord/replicatord/pkg/position"
)

// mySQLFilter is the gtidFilter for COM_BINLOG_DUMP_GTID.
type mySQLFilter struct {
	have    *gtid.Set
	origins logevent.Origins
}

func (f *mySQLFilter) check(g *store.Generation, _ []*store.Generation) error {
	if g.Mode() != position.GTID {
		return errCannotRead("The replication sender thread cannot start in AUTO_POSITION mode: this server has GTID_MODE = %s instead of ON.", g.Facts.Variables["gtid_mode"])
	}
	if g.Open == nil { // The client may have got more of that server's transactions from its successor.
		return nil
	}
	executed, _ := gtid.ParseSet(g.PositionOf(g.GTIDs))
	if f.have.Without(executed).HasOrigin(g.Server) {
		return errCannotRead("Replica has more GTIDs than the source has, using the source's SERVER_UUID. The relay may be behind the source, " +
			"or the source may have lost the end of its binary log.")
	}
	return nil
}

func (f *mySQLFilter) covers(g *store.Generation, before string) bool {
	set, ok := gtid.ParseSet(g.PositionOf(before))
	return ok && f.have.Contains(set)
}

func (f *mySQLFilter) start(before string) bool {
	set, _ := gtid.ParseSet(before)
	return !set.Contains(f.have)
}

func (f *mySQLFilter) wants(kind logevent.Kind, id logevent.GTID) (bool, error) {
	if kind == logevent.AnonymousGTID {
		return false, errCannotRead("Cannot replicate anonymous transaction when AUTO_POSITION = 1")
	}
	named := f.origins.MySQL(id)
	if f.have.Has(named) {
		return false, nil
	}
	f.have.Add(named)
	return true, nil
}

func (*mySQLFilter) skipped(sender logevent.Sender, file string, offset uint64) []byte {
	return sender.NewHeartbeat(file, offset)
}

func (*mySQLFilter) errPurged() *gomysql.MyError {
	return errCannotRead("Cannot replicate because the source purged required binary logs. The relay does not have all the transactions that the replica lacks.")
}
