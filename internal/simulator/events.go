package simulator

import (
	"fmt"
	"strconv"
	"time"

	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/schema"
)

// verb is one kind of event.
type verb struct {
	// arguments is the least number that it takes.
	arguments int
	isFault   bool
	// happen makes it take place before a call on a connection.
	happen func(w *world, c *connection, arguments []string)
	// afterCall, if set, takes place once the server has carried the call out, and before its reply arrives.
	afterCall func(c *connection)
}

// slowCommit is how long a slow transaction stays invisible, as one does that waits for a semi-synchronous replica.
const slowCommit = 700 * time.Millisecond

func onSource(arguments int, happen func(a *application, arguments []string)) verb {
	return verb{arguments: arguments, happen: func(w *world, _ *connection, arguments []string) { happen(w.application, arguments) }}
}

// movingData is for DDL that may give withheld data another name. No pipeline can know of what happened before it began, so that waits for its first commit.
func movingData(arguments int, happen func(a *application, arguments []string)) verb {
	return verb{arguments: arguments, happen: func(w *world, _ *connection, arguments []string) {
		if w.target.serial > 0 {
			happen(w.application, arguments)
		}
	}}
}

func faultOf(arguments int, happen func(w *world, c *connection, arguments []string)) verb {
	return verb{arguments: arguments, isFault: true, happen: happen}
}

// verbs holds every kind of event. One that cannot happen at its moment, such as a write to a table that is gone, does nothing.
var verbs = map[string]verb{
	// Each three arguments are a table, a key and a change.
	"write":        onSource(3, func(a *application, rows []string) { a.commit(parseWrites(rows), 0) }),
	"write-slowly": onSource(3, func(a *application, rows []string) { a.commit(parseWrites(rows), slowCommit) }),
	"xa-prepare":   onSource(1, func(a *application, table []string) { a.prepareXA(table[0]) }),
	"xa-commit":    onSource(0, func(a *application, _ []string) { a.endXA(true, 0) }),
	"xa-rollback":  onSource(0, func(a *application, _ []string) { a.endXA(false, 0) }),

	"create":   onSource(0, func(a *application, _ []string) { a.runDDL(createKeyed("extra", "w")) }),
	"drop":     onSource(1, func(a *application, table []string) { a.runDDL("DROP TABLE " + table[0]) }),
	"truncate": onSource(1, func(a *application, table []string) { a.runDDL("TRUNCATE TABLE " + table[0]) }),
	"rename":   onSource(2, func(a *application, names []string) { a.runDDL("RENAME TABLE " + names[0] + " TO " + names[1]) }),
	"swap-tables": movingData(2, func(a *application, names []string) {
		a.runDDL(fmt.Sprintf("RENAME TABLE %[1]s TO swapping, %[2]s TO %[1]s, swapping TO %[2]s", names[0], names[1]))
	}),
	"add-column": onSource(1, func(a *application, table []string) {
		a.runDDL("ALTER TABLE " + table[0] + " ADD COLUMN added int DEFAULT NULL")
	}),
	"drop-column": onSource(1, func(a *application, table []string) { a.runDDL("ALTER TABLE " + table[0] + " DROP COLUMN added") }),
	"swap-columns": onSource(1, func(a *application, table []string) {
		a.runDDL("ALTER TABLE " + table[0] + " RENAME COLUMN v TO w, RENAME COLUMN w TO v")
	}),
	"rename-secret": movingData(0, func(a *application, _ []string) { a.runDDL("ALTER TABLE users RENAME COLUMN secret TO harmless") }),
	// Generate leaves this one out, since nothing can reveal it if its binlog is purged before the table's first copy.
	"swap-secret": movingData(0, func(a *application, _ []string) {
		a.runDDL("ALTER TABLE users RENAME COLUMN secret TO v, RENAME COLUMN v TO secret")
	}),
	"back-up":      movingData(2, func(a *application, names []string) { a.backUp(names[0], names[1]) }),
	"alter-online": onSource(1, func(a *application, table []string) { a.alterOnline(table[0]) }),

	"refresh": {arguments: 1, happen: func(w *world, _ *connection, table []string) {
		w.request(target.Request{Refresh: []schema.Name{sourceName(table[0])}})
	}},
	"refresh-all": {happen: func(w *world, _ *connection, _ []string) { w.request(target.Request{RefreshAll: true}) }},
	"refresh-in-place": {arguments: 1, happen: func(w *world, _ *connection, table []string) {
		w.request(target.Request{Refresh: []schema.Name{sourceName(table[0])}, InPlace: true})
	}},
	"refresh-all-in-place": {happen: func(w *world, _ *connection, _ []string) { w.request(target.Request{RefreshAll: true, InPlace: true}) }},
	"pause":                {happen: func(w *world, _ *connection, _ []string) { w.pause() }},

	"lose-request": faultOf(0, func(_ *world, c *connection, _ []string) { c.Close() }),
	"lose-reply":   {isFault: true, afterCall: (*connection).Close},
	"crash-before": faultOf(0, func(_ *world, c *connection, _ []string) { c.process.kill() }),
	"crash-after":  {isFault: true, afterCall: func(c *connection) { c.process.kill() }},
	// Its argument is in milliseconds. The lease times out after two seconds.
	"freeze": faultOf(1, func(_ *world, c *connection, ms []string) {
		c.process.freeze(time.Duration(number(ms[0])) * time.Millisecond)
	}),
	// The leader loses the connection that holds its lease, and does not know.
	"depose": faultOf(0, func(w *world, _ *connection, _ []string) {
		if holder := w.target.leaseHolder; holder != nil {
			holder.Close()
		}
	}),
	// The instance ends its session in the middle of a call, and keeps the lease.
	"reload": faultOf(0, func(_ *world, c *connection, _ []string) {
		servers := c.process.servers()
		servers.Running = true
		c.process.instance.Reconfigure(c.process.config, servers, nil, true)
	}),
	"restart-target": faultOf(0, func(w *world, _ *connection, _ []string) { w.target.epoch++ }),
	// Its arguments are the age of the backup in commits, and whether the target is restarted or keeps running.
	"restore": faultOf(2, func(w *world, _ *connection, arguments []string) {
		w.restore(number(arguments[0]), arguments[1] == "running")
	}),
	// Its arguments are a table and a key.
	"meddle": faultOf(2, func(w *world, _ *connection, row []string) { w.meddle(sourceName(row[0]), number(row[1])) }),
	// Its argument is how many transactions the new source lacks.
	"failover": faultOf(1, func(w *world, _ *connection, lost []string) { w.failOver(number(lost[0])) }),
	// Its argument is how many transactions the binlog keeps.
	"purge": faultOf(1, func(w *world, _ *connection, kept []string) { w.purge(number(kept[0])) }),
	// Its arguments are a write that the source keeps, and that its binlog lacks.
	"crash-source": faultOf(3, func(w *world, _ *connection, row []string) { w.application.crash(parseWrites(row)[0]) }),

	// The instances cannot reach the source for so many milliseconds, and after cut-source neither can the relays. Its application goes on.
	"hide-source": faultOf(1, func(w *world, _ *connection, ms []string) { w.hideSource(after(ms[0])) }),
	"cut-source": faultOf(1, func(w *world, _ *connection, ms []string) {
		w.hideSource(after(ms[0]))
		for _, r := range w.relays {
			r.cutUntil = after(ms[0])
		}
	}),
	// Their arguments are a relay's number, and for how many milliseconds it is down or cannot reach the source.
	"stop-relay": onRelay(func(r *relayServer, ms string) { r.epoch, r.downUntil = r.epoch+1, after(ms) }),
	"cut-relay":  onRelay(func(r *relayServer, ms string) { r.cutUntil = after(ms) }),
	// Its arguments are a relay's number, and how many transactions it keeps.
	"purge-relay": onRelay(func(r *relayServer, kept string) { r.purge(number(kept)) }),
}

func onRelay(happen func(r *relayServer, argument string)) verb {
	return faultOf(2, func(w *world, _ *connection, arguments []string) {
		if n := number(arguments[0]); n < len(w.relays) {
			happen(w.relays[n], arguments[1])
		}
	})
}

func after(ms string) time.Time { return time.Now().Add(time.Duration(number(ms)) * time.Millisecond) }

func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func parseWrites(arguments []string) (writes []Write) {
	for ; len(arguments) >= 3; arguments = arguments[3:] {
		writes = append(writes, Write{Table: arguments[0], Key: number(arguments[1]), Change: map[string]Change{"delete": Delete, "move": Move}[arguments[2]]})
	}
	return writes
}

// createKeyed returns a table with a key, an index, and a third column of some name.
func createKeyed(table, third string) string {
	return fmt.Sprintf("CREATE TABLE %s (id int NOT NULL, v int DEFAULT NULL, %s int DEFAULT NULL, PRIMARY KEY (id), KEY by_v (v)) ENGINE=InnoDB", table, third)
}

// backUp copies a table with its rows.
func (a *application) backUp(table, to string) bool {
	if !a.runDDL("CREATE TABLE " + to + " LIKE " + table) {
		return false
	}
	a.insert(to, a.source.last().tables[sourceName(table)].rows)
	return true
}

// alterOnline replaces a table by a copy, as gh-ost does.
func (a *application) alterOnline(table string) {
	ghost, old := "_"+table+"_gho", "_"+table+"_del"
	if !a.backUp(table, ghost) {
		return
	}
	if a.runDDL(fmt.Sprintf("RENAME TABLE %[1]s TO %[2]s, %[3]s TO %[1]s", table, old, ghost)) {
		a.runDDL("DROP TABLE " + old)
	} else {
		a.runDDL("DROP TABLE " + ghost)
	}
}
