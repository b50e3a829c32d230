package target

import (
	"context"
	"strconv"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Request is work that a verb hands to whichever instance leads.
type Request struct {
	ID int64 `json:"-"`
	// Refresh names source tables to copy again.
	Refresh []schema.Name `json:"refresh,omitempty"`
	// RefreshAll copies every table again, from a new position.
	RefreshAll bool `json:"refresh_all,omitempty"`
}

// Submit stores a request.
func (s *Store) Submit(ctx context.Context, r Request) error {
	return at(s.Exec(ctx, "INSERT INTO "+s.table(requestsTable)+" (pipeline, request) VALUES ("+server.String(s.Pipeline)+", "+encode(&r)+")"))
}

// Requests returns those that wait, oldest first.
func (s *Store) Requests(ctx context.Context) ([]Request, error) {
	records, err := server.Records(ctx, s.Conn.Conn, "SELECT id, request FROM "+s.table(requestsTable)+s.mine()+" ORDER BY id")
	requests := make([]Request, len(records))
	for i, r := range records {
		if err := decode(r["request"], &requests[i]); err != nil {
			return nil, err
		}
		requests[i].ID, _ = strconv.ParseInt(r["id"], 10, 64)
	}
	return requests, err
}
