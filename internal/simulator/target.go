package simulator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// stored is all that the target has committed. It is never changed in place, so a backup is a copy of the value.
type stored struct {
	tables database
	// serial counts the commits of the pipeline's row, and is 0 while there is none.
	serial   int64
	position position.Position
	time     time.Time
	lag      time.Duration
	err      *fault.Error
	// intent and ledger are JSON, as on a real target.
	intent, ledger []byte
	collations     map[string]string
	listing        target.Listing
	records        []tablestate.Stored
	prepared       []xaPart
	requests       []target.Request

	token    int
	paused   bool
	settings map[string]string
}

// xaPart is one stored batch of an XA transaction.
type xaPart struct {
	xid     string
	part    int
	changes []rowChange
}

// targetServer is the target.
type targetServer struct {
	stored
	// epoch counts the events that end every connection.
	epoch int
	// These hold the named locks for as long as they are alive.
	leaseHolder *connection
	ddlHolder   ddlLocks
	// writer is the last leader that has begun a transaction.
	writer *writer
	// tokens and requestIDs count those that have been given out.
	tokens, requestIDs int
}

var targetInfo = server.Info{Version: 80402, Identity: "target", Instance: "target"}

// load reads the state as target.Store.Load does.
func (t *targetServer) load(withDefinitions bool) (*target.State, error) {
	if t.serial == 0 {
		return nil, nil
	}
	state := &target.State{
		Position: t.position, Time: t.time, Lag: t.lag, Now: time.Now(), Error: t.err, Paused: t.paused,
		Settings: t.settings, Collations: maps.Clone(t.collations), Listing: t.listing, Work: target.Work{Requests: t.requests},
	}
	if t.leaseHolder.alive() {
		state.Leader = t.leaseHolder.process.name
	}
	var err error
	if t.intent != nil {
		err = json.Unmarshal(t.intent, &state.Intent)
	}
	for _, record := range t.records {
		if record.Definition != nil && withDefinitions {
			record.Definition = new(*record.Definition)
		} else {
			record.Definition = nil
		}
		table, unreadable := record.Table()
		state.Tables, err = append(state.Tables, table), cmp.Or(err, unreadable)
	}
	return state, err
}

// update stores the records and the rest of an update.
func (s *stored) update(u target.Update, intent *target.Intent) (err error) {
	s.serial++
	s.intent = nil
	if intent != nil {
		s.intent, err = json.Marshal(intent)
	}
	if u.Withheld != nil && err == nil {
		s.ledger, err = json.Marshal(u.Withheld)
	}
	if u.Position != nil {
		s.position, s.time, s.lag = *u.Position, u.Time, u.Lag
		if !u.Stuck {
			s.err = nil
		}
	}
	if u.Collations != nil {
		s.collations, s.listing = maps.Clone(u.Collations), u.Listing
	}
	s.requests = slices.DeleteFunc(slices.Clone(s.requests), func(r target.Request) bool { return slices.Contains(u.Served, r.ID) })
	s.records = slices.DeleteFunc(slices.Clone(s.records), func(r tablestate.Stored) bool {
		return slices.Contains(u.Forget, r.Target) || slices.ContainsFunc(u.Tables, func(t *tablestate.Table) bool { return t.Target == r.Target })
	})
	for _, t := range u.Tables {
		if slices.ContainsFunc(s.records, func(r tablestate.Stored) bool { return r.Target == t.Target }) {
			return serverError(server.ErrDuplicateKey, fmt.Sprintf("one commit stores two records of %s", t.Target))
		}
		if t.Stalled() && t.Plan.StaleSince.IsZero() {
			t.Plan.StaleSince = time.Now()
		}
		s.records = append(s.records, t.Stored())
	}
	slices.SortFunc(s.records, func(a, b tablestate.Stored) int { return a.Target.Compare(b.Target) })
	return err
}

// submit stores a request, as a command does.
func (t *targetServer) submit(r target.Request) {
	t.requestIDs++
	r.ID = int64(t.requestIDs)
	t.requests = append(slices.Clip(t.requests), r)
}

// writeRow writes one change as package apply does. Where the writer expects exact rows, one that is missing or in the way is an error.
func (d database) writeRow(to *apply.Target, c change.Change) error {
	t, err := d.get(to.Name())
	if err != nil {
		return err
	}
	before, err := t.arrange(c.Table, c.Before)
	if err != nil {
		return err
	}
	after, err := t.arrange(c.Table, c.After)
	if err != nil {
		return err
	}
	drift := ""
	if before != nil {
		var found bool
		if t, found = t.without(before); !found {
			drift = "lacks a row that the source has just changed"
		}
	}
	if after != nil {
		if _, found := t.find(after); found && t.keyed {
			drift = "already has a row that the source has just inserted"
		}
		t = t.with(after)
	}
	if drift != "" && to.Exact && !to.Idempotent {
		return fault.About(c.Table.Name, fault.New(fault.TargetDrift, fmt.Sprintf("%s %s", to.Name(), drift), "run `replicatord verify --repair`"))
	}
	d[to.Name()] = t
	if after == nil && c.Cascades && len(to.Children) > 0 { // Foreign key checks are on for this one.
		d.cascadeDelete(to.Name(), before[0])
		to.Cascaded = true
	}
	return nil
}

// arrange puts the values of a row with some definition into the places that their columns have here. Nil stays nil.
func (l *layout) arrange(definition *schema.Table, encoded change.Row) (row, error) {
	if encoded == nil {
		return nil, nil
	}
	arranged := make(row, len(l.columns))
	for i, value := range decodeRow(encoded) {
		at := l.place(definition.Columns[i].Name)
		if at < 0 {
			return nil, serverError(server.ErrNoSuchColumn, "Unknown column "+definition.Columns[i].Name)
		}
		arranged[at] = value
	}
	return arranged, nil
}
