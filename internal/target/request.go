package target

import (
	"cmp"
	"context"

	"github.com/replicatord/replicatord/internal/cutoverstate"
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
	// InPlace has those tables repaired, where their definitions can stay.
	InPlace bool `json:"in_place,omitempty"`
	// Audit has the leader look for changes that the source's binlog lacks.
	Audit bool `json:"audit,omitempty"`
}

// Submit stores a request.
func (s *Store) Submit(ctx context.Context, r Request) error {
	return at(s.Exec(ctx, "INSERT INTO "+s.table(requestsTable)+" (pipeline, request) VALUES ("+server.String(s.Pipeline)+", "+encode(&r)+")"))
}

// Work is what verbs have asked of the leader.
type Work struct {
	// Requests and Verifying are those that wait, oldest first.
	Requests  []Request
	Verifying []*Verification
	// Verified is the last verification that covered all tables, or nil.
	Verified *Verification
	Cutover  cutoverstate.Record
}

// Work reads it.
func (s *Store) Work(ctx context.Context) (work Work, err error) {
	script := s.Script()
	s.askWork(script, &work)
	err = script.Run(ctx)
	return work, at(err)
}

func (s *Store) askWork(script *server.Script, work *Work) {
	script.Ask("SELECT id, request FROM "+s.table(requestsTable)+s.mine()+" ORDER BY id", func(result server.Result) error {
		for _, r := range result.Records() {
			var request Request
			if err := cmp.Or(decode(r["request"], &request), decode(r["id"], &request.ID)); err != nil {
				return err
			}
			work.Requests = append(work.Requests, request)
		}
		return nil
	})
	s.askVerifications(script, work)
	script.Ask(s.cutoverSQL(), func(r server.Result) error { return decode(r.Text(0), &work.Cutover) })
}
