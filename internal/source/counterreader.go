package source

import (
	"context"
	"database/sql"
	"strconv"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// CounterReader reads the AUTO_INCREMENT counters of whole databases. Only its first reading may have to open every table.
//
// MySQL 5.7 and MariaDB open each table for information_schema.tables, so their list is exact. MySQL 8.0 and later do not. For a table
// that InnoDB has evicted from its cache, or not opened since a restart, they list the last value that was used, and not the next.
// Nothing tells such a table from another. So SHOW CREATE TABLE, which takes ten times as long, is asked where the list leaves a doubt.
type CounterReader struct {
	Dictionary *Dictionary

	known knownCounters
	// scripted is a second session, which asks for many tables in one round trip. It is nil until it is needed.
	scripted *server.Conn
}

// listedCounter is a row of information_schema.tables.
type listedCounter struct {
	value uint64
	// written is set if the table has an update time. InnoDB keeps that only in its cache, so the value is exact.
	written bool
}

// knownCounters holds what the last reading has found.
type knownCounters map[schema.Name]knownCounter

type knownCounter struct {
	// listed is what the list shows for as long as nothing happens to the table.
	next, listed uint64
}

// update takes in a new list, and returns the tables whose counters it leaves in doubt.
func (k knownCounters) update(list map[schema.Name]listedCounter) (doubtful []schema.Name) {
	var seemUnchanged []schema.Name
	evictions := false
	for name, now := range list {
		switch was, known := k[name]; {
		case now.written:
			k[name] = knownCounter{next: now.value, listed: now.value}
		case known && now.value+1 == was.next:
			evictions = evictions || was.listed != now.value
			k[name] = knownCounter{next: was.next, listed: now.value}
		case known && now.value == was.next && now.value == was.listed:
			seemUnchanged = append(seemUnchanged, name)
		default:
			doubtful = append(doubtful, name)
		}
	}
	if evictions { // A table that has spent one value and then been evicted looks as it did. InnoDB evicts many tables at a time.
		return append(doubtful, seemUnchanged...)
	}
	return doubtful
}

// Read returns the next value of each table that has a counter.
func (r *CounterReader) Read(ctx context.Context, databases []string) (map[schema.Name]uint64, error) {
	list, err := r.list(ctx, databases)
	if err != nil {
		return nil, err
	}
	if r.known == nil {
		r.known = knownCounters{}
	}
	if r.Dictionary.Info.MySQL(80000) {
		if err := r.ask(ctx, r.known.update(list)); err != nil {
			return nil, err
		}
	}
	counters := make(map[schema.Name]uint64, len(list))
	for name, listed := range list {
		counters[name] = max(listed.value, r.known[name].next)
	}
	return counters, nil
}

func (r *CounterReader) list(ctx context.Context, databases []string) (map[schema.Name]listedCounter, error) {
	list := map[schema.Name]listedCounter{}
	for _, database := range databases {
		query := "SELECT table_name, auto_increment, update_time FROM information_schema.tables WHERE table_schema=" + server.String(database)
		err := server.Rows(ctx, r.Dictionary.Conn.Conn, query, 3, func(cells []sql.RawBytes) {
			if value, err := strconv.ParseUint(string(cells[1]), 10, 64); err == nil {
				list[schema.Name{Database: database, Table: string(cells[0])}] = listedCounter{value: value, written: cells[2] != nil}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return list, nil
}

// ask reads some counters exactly. A table that is not chosen may be gone by now, or be one that the account may not open.
func (r *CounterReader) ask(ctx context.Context, tables []schema.Name) (err error) {
	if len(tables) == 0 {
		return nil
	}
	if r.scripted == nil {
		if r.scripted, err = server.ConnectScripted(ctx, r.Dictionary.Endpoint); err != nil {
			return err
		}
	}
	if r.scripted.Info.Identity != r.Dictionary.Info.Identity {
		return server.ErrMoved()
	}
	script := r.scripted.Script()
	for _, name := range tables {
		script.Try("SHOW CREATE TABLE "+name.SQL(), func(shown server.Result, err error) error {
			if server.Absent(err) || fault.Is(err, fault.GrantMissing) {
				return nil
			}
			next := ddl.Counter(shown.Text(1))
			r.known[name] = knownCounter{next: next, listed: next}
			return err
		})
	}
	return script.Run(ctx)
}

// Close ends the second session.
func (r *CounterReader) Close() {
	if r.scripted != nil {
		r.scripted.Close()
		r.scripted = nil
	}
}
