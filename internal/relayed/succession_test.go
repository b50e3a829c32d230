package relayed

import (
	"context"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/position"
)

// keptFiles is a generation of a MariaDB server, with the last GTID of each origin.
type keptFiles struct {
	session.Source
	end position.Position
}

func (k keptFiles) Head(context.Context) (position.Position, error) { return k.end, nil }

func (k keptFiles) Provenance(context.Context, position.Position) (position.Provenance, error) {
	return position.Provenance{Copied: k.end.GTIDs}, nil
}

func on(serverID string, offset uint64, gtids string) position.Position {
	return position.Position{
		Mode: position.MariaDBGTID, Server: "server_id " + serverID, File: "binlog.000001", Offset: offset, GTIDs: gtids,
		Provenance: position.Provenance{Read: gtids},
	}
}

func TestWhoseTransactionsAreTakenWithoutTheSource(t *testing.T) {
	begunOn2 := on("1", 300, "0-1-3")
	begunOn2.Provenance.Instance = "server_id 2  db2 3306"
	type ends = []position.Position
	for name, c := range map[string]struct {
		at position.Position
		// kept are the ends of one relay's generations. The last one is asked about.
		kept ends
	}{
		"yes: its own server's":                     {on("1", 300, "0-1-3"), ends{on("1", 500, "0-1-5")}},
		"yes: the next generation's":                {on("1", 300, "0-1-3"), ends{on("1", 300, "0-1-3"), on("2", 500, "0-1-3,0-2-4")}},
		"yes: after a failback":                     {on("2", 500, "0-1-3,0-2-4"), ends{on("2", 500, "0-1-3,0-2-4"), on("1", 900, "0-2-4,0-1-5")}},
		"yes: its own server's, from a replica":     {on("2", 500, "0-1-3,0-2-4"), ends{on("3", 700, "0-1-3,0-2-6")}},
		"no: the old primary's":                     {on("2", 300, "0-1-3"), ends{on("1", 500, "0-1-5")}},
		"no: the old primary's, from a replica":     {on("2", 300, "0-1-3"), ends{on("3", 500, "0-1-5")}},
		"no: the old primary's, before any batch":   {begunOn2, ends{on("1", 500, "0-1-5")}},
		"no: a failback that the relay has missed":  {on("2", 900, "0-2-1,0-1-3"), ends{on("2", 100, "0-2-1"), on("1", 500, "0-2-1,0-1-5")}},
		"no: those of a replica that takes writes":  {on("1", 300, "0-1-3"), ends{on("3", 500, "0-1-3,0-3-4")}},
		"no: those of a server with a similar name": {on("1", 300, "0-1-3"), ends{on("3", 500, "0-1-3,0-11-4")}},
	} {
		r, seen := newRelay(server.Endpoint{}, nil), &look{}
		for i, end := range c.kept {
			endpoint := server.Endpoint{Generation: i + 1}
			seen.generations = append(seen.generations, source.Generation{Endpoint: endpoint, Server: end.Server})
			r.opened[i+1] = &generation{Source: keptFiles{end: end}, relay: r, endpoint: endpoint, head: end}
		}
		r.latest.Store(seen)
		if got := r.opened[len(c.kept)].mayFollow(t.Context(), c.at, nil); got != strings.HasPrefix(name, "yes") {
			t.Errorf("%s: it is %t", name, got)
		}
	}
}
