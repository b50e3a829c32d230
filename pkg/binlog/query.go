package binlog

import (
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/internal/encoding/lineage"
	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/pkg/change"
)

func (d *decoder) query(e logevent.Event) error {
	in := logevent.Fields{Rest: e.Body}
	in.Bytes(8) // thread and duration
	databaseSize, errorCode := in.Uint(1), in.Uint(2)
	statusSize := in.Uint(2)
	if e.Kind == logevent.ExecuteLoad {
		in.Bytes(13) // where the file's name is in the text, and what becomes of duplicates
	}
	status := in.Bytes(statusSize)
	database := in.Bytes(databaseSize)
	in.Bytes(1)
	text := in.Rest
	if in.Short {
		return cell.ErrMalformed
	}
	if e.Kind == logevent.CompressedQuery {
		var err error
		if text, err = inflate(text); err != nil {
			return err
		}
	}
	if string(text) == "BEGIN" { // by far the most common
		d.txn.explicit = true
		return nil
	}
	s := &change.Statement{SQL: string(text), Database: string(database), At: d.place(), Failed: errorCode != 0, Commit: d.txn.commit}
	x := readSession(status, &s.Session, d.source)
	s.Time, s.Session.Provisional = time.Unix(int64(e.Time), 0).Add(x.fraction), d.txn.provisional
	s.Session.UsedTemporaryTable = e.Flags&logevent.ThreadSpecificFlag != 0
	parsed := ddl.Parse(s.SQL, ddl.DialectOf(d.source.MariaDB, d.source.Version, s.Session.SQLMode))
	if d.emptiedByRestart(e, x, parsed) {
		s.SQL = "TRUNCATE TABLE " + s.SQL[parsed.Tables[0].Start:]
		return d.barrier(s)
	}
	s.Writes, s.Databases = parsed.Kind == ddl.Write, x.databases
	return d.statement(s, parsed)
}

// emptiedByRestart recognises the DELETE that older servers log, whatever the binlog format, for a MEMORY table that a
// restart has emptied. That DELETE fires no trigger. A client's DELETE differs from it in that it never has
// logevent.NoDatabaseFlag, and on MySQL lists its databases.
func (d *decoder) emptiedByRestart(e logevent.Event, x extras, s ddl.Statement) bool {
	whole := s.Verb == "DELETE" && len(s.Tables) == 1 && s.Tables[0].End == s.Tokens[len(s.Tokens)-1].End
	return whole && (e.Flags&logevent.NoDatabaseFlag != 0 || !d.source.MariaDB && !x.namesDatabases)
}

func (d *decoder) statement(s *change.Statement, parsed ddl.Statement) error {
	switch parsed.Kind {
	case ddl.Begin:
		d.txn.explicit = true
		return nil
	case ddl.XAStart:
		d.txn.explicit, d.txn.xa = true, parsed.Name
		return d.isolate()
	case ddl.Commit:
		return d.commit()
	case ddl.Rollback:
		return d.rollback()
	case ddl.Savepoint, ddl.RollbackTo:
		if lineage.IsMarker(parsed.Name) {
			d.pending.hints.addMarker(parsed.Name)
			return nil
		}
		return d.savepoint(savepointPrefix+parsed.Name, parsed.Kind == ddl.RollbackTo)
	case ddl.Write:
		if d.config.PassWrites {
			return d.barrier(s)
		}
		if !staysInSystemDatabase(parsed.Access(), s.Database) {
			return d.notRowFormat(parsed.Verb)
		}
	case ddl.Passive:
		if _, sequence := parsed.CreatedSequence(); d.config.PassWrites && (sequence || parsed.ConcernsObject()) {
			return d.barrier(s)
		}
	case ddl.XAEnd:
	default:
		return d.barrier(s)
	}
	if d.txn.explicit {
		return nil
	}
	return d.commit()
}

// staysInSystemDatabase recognises the statements by which managed services keep their own tables in "mysql".
// Any other write may reach any table, through a view or a trigger.
func staysInSystemDatabase(a ddl.Access, database string) bool {
	elsewhere := func(ref ddl.Ref) bool { return ref.In(database).Database != "mysql" }
	return a.Opaque == "" && a.Created == nil && !slices.ContainsFunc(slices.Concat(a.Written, a.Read), elsewhere)
}

// barrier delivers a statement, and waits until the caller has dealt with it.
func (d *decoder) barrier(s *change.Statement) error {
	if err := d.isolate(); err != nil {
		return err
	}
	d.pending.Statement = s
	var err error
	if d.txn.explicit {
		d.pending.Open, d.pending.Time = true, d.txn.time
		err = d.deliver(true)
	} else {
		err = d.commit()
	}
	if err == nil {
		err = d.buffer.drain()
	}
	clear(d.maps)
	if err != nil || !d.txn.active {
		return err
	}
	return d.open()
}
