package target

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/pkg/schema"
)

// errNone ends the reading of a state that is not there.
var errNone = errors.New("no state")

// Load returns the pipeline's state at one moment, or nil if it has none.
func (s *Store) Load(ctx context.Context, definitions bool) (*State, error) {
	if s.Blind {
		return nil, nil
	}
	state, script := &State{}, s.Script()
	script.Try(s.formatSQL(), func(r server.Result, err error) error {
		if found, err := s.checkFormat(r.Int(0), err); !found {
			return cmp.Or(err, errNone)
		}
		return nil
	})
	script.Exec("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "START TRANSACTION READ ONLY")
	s.askPipeline(script, state)
	s.askTables(script, definitions, &state.Tables)
	s.askObjects(script, &state.Objects)
	s.askWork(script, &state.Work)
	s.askInstances(script, state)
	script.Exec("COMMIT")
	if err := script.Run(ctx); errors.Is(err, errNone) {
		return nil, nil
	} else if err != nil {
		return nil, at(err)
	}
	return state, nil
}

func (s *Store) askPipeline(script *server.Script, state *State) {
	script.Ask(`SELECT position, source_micros, lag_seconds, error, intent, collations, paused, conduct, transactions, changed_rows,
		TIMESTAMPDIFF(MICROSECOND, measured_at, NOW(6)) age, `+clockMicros+` now FROM `+s.table(pipelinesTable)+" LEFT JOIN "+s.table(leasesTable)+" USING (pipeline)"+s.mine(),
		func(r server.Result) error { return state.read(r.Records()) })
}

func (state *State) read(records []server.Record) error {
	if len(records) == 0 {
		return errNone
	}
	r := records[0]
	lag, _ := strconv.ParseFloat(r["lag_seconds"], 64)
	age, _ := strconv.ParseInt(r["age"], 10, 64)
	micros, _ := strconv.ParseInt(r["source_micros"], 10, 64)
	now, _ := strconv.ParseInt(r["now"], 10, 64)
	state.Now = time.UnixMicro(now)
	state.Time, state.Lag, state.Age, state.Paused = time.UnixMicro(micros), time.Duration(lag*float64(time.Second)), time.Duration(age)*time.Microsecond, r["paused"] == "1"
	return cmp.Or(decode(r["position"], &state.Position), decode(r["error"], &state.Error), decode(r["intent"], &state.Intent), decode(r["collations"], &state.Collations),
		decode(r["conduct"], &state.Settings), decode(r["transactions"], &state.Transactions), decode(r["changed_rows"], &state.Rows), state.takeListing())
}

func (s *Store) askInstances(script *server.Script, state *State) {
	script.Ask("SELECT name, error, headroom, IS_USED_LOCK("+instanceLock+")=IS_USED_LOCK("+s.lock("leader")+") leads FROM "+
		s.table(instancesTable)+s.mine()+" AND NOT IS_FREE_LOCK("+instanceLock+") ORDER BY name", func(r server.Result) error { return state.readInstances(r.Records()) })
}

func (state *State) readInstances(records []server.Record) error {
	for _, r := range records {
		instance, note := Instance{Name: r["name"]}, instanceCondition{}
		if err := cmp.Or(decode(r["error"], &note), decode(r["headroom"], &instance.Headroom)); err != nil {
			return err
		}
		instance.Error, instance.OnRelayAlone = note.Error, note.Reading.WithoutSource != ""
		if r["leads"] == "1" {
			if note.Reading != (Reading{}) {
				state.Reading = &note.Reading
			}
			state.Leader, state.Headroom = instance.Name, cmp.Or(instance.Headroom, state.Headroom)
		} else {
			state.Standbys, state.Headroom = append(state.Standbys, instance), cmp.Or(state.Headroom, instance.Headroom)
		}
	}
	return nil
}

func (s *Store) loadTables(ctx context.Context) (tables []*tablestate.Table, err error) {
	script := s.Script()
	s.askTables(script, true, &tables)
	err = script.Run(ctx)
	return tables, err
}

func (s *Store) askTables(script *server.Script, definitions bool, into *[]*tablestate.Table) {
	columns := "target_database, target_table, source_database, source_table, phase, copy_cursor, copied_rows, copied, plan"
	if definitions {
		columns += ", definition"
	}
	script.Ask("SELECT "+columns+" FROM "+s.table(tablesTable)+s.mine()+notLedger+" ORDER BY 1, 2", func(r server.Result) (err error) {
		*into, err = readTables(r.Records())
		return err
	})
}

func readTables(records []server.Record) (tables []*tablestate.Table, err error) {
	tables = make([]*tablestate.Table, len(records))
	for i, r := range records {
		stored := tablestate.Stored{
			Source: schema.Name{Database: r["source_database"], Table: r["source_table"]},
			Target: schema.Name{Database: r["target_database"], Table: r["target_table"]},
			Phase:  tablestate.Phase(r["phase"]),
			Copied: r["copied"] == "1",
		}
		stored.Target.Table, _, _ = strings.Cut(stored.Target.Table, tablestate.ShardSeparator)
		stored.Rows, _ = strconv.ParseInt(r["copied_rows"], 10, 64)
		if r["copy_cursor"] != "" {
			stored.Cursor = []byte(r["copy_cursor"])
		}
		if err := cmp.Or(decode(r["plan"], &stored.Plan), decode(r["definition"], &stored.Definition)); err != nil {
			return nil, err
		}
		if tables[i], err = stored.Table(); err != nil {
			return nil, err
		}
	}
	return tables, nil
}
