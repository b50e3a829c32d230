package target

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Config names a pipeline's state.
type Config struct {
	Endpoint      server.Endpoint
	StateDatabase string
	Pipeline      string
	LeaseTimeout  time.Duration
	// Hook is called at named points, where tests crash or hold the process.
	Hook func(point string)
}

// Silence is how long a leader at work may go without a commit.
func (c Config) Silence() time.Duration { return min(c.LeaseTimeout, 10*time.Second) }

func (c Config) hook(point string) {
	if c.Hook != nil {
		c.Hook(point)
	}
}

// lock names one of the pipeline's locks, within the server's 64 characters.
func (c Config) lock(purpose string) string {
	return server.String(fmt.Sprintf("replicatord %s %.16x", purpose, sha256.Sum256([]byte(c.StateDatabase+"\x00"+c.Pipeline))))
}

func (c Config) mine() string { return " WHERE pipeline=" + server.String(c.Pipeline) }

func (c Config) record(target schema.Name) string {
	return c.mine() + " AND target_database=" + server.String(target.Database) + " AND target_table=" + server.String(target.Table)
}

// Store is a session on the target that reads the state, and can become a Leader's.
type Store struct {
	Config
	*server.Conn
	// Blind makes it pass for a store without state tables, so that checks can go on where those are unreadable.
	Blind bool
}

// Open connects.
func Open(ctx context.Context, c Config) (*Store, error) {
	conn, err := server.Connect(ctx, c.Endpoint)
	if err != nil {
		return nil, at(err)
	}
	return &Store{Config: c, Conn: conn}, nil
}

func at(err error) error { return fault.At("target", err) }

// Load returns the pipeline's state at one moment, or nil if it has none.
func (s *Store) Load(ctx context.Context, definitions bool) (*State, error) {
	if found, err := s.Exists(ctx); !found {
		return nil, at(err)
	}
	if err := s.Exec(ctx, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "START TRANSACTION READ ONLY"); err != nil {
		return nil, at(err)
	}
	state, err := s.loadPipeline(ctx)
	if state != nil && err == nil {
		state.Tables, err = s.loadTables(ctx, definitions)
	}
	if state != nil && err == nil {
		state.Requests, err = s.Requests(ctx)
	}
	if state != nil && err == nil {
		err = s.loadInstances(ctx, state)
	}
	if state != nil && err == nil {
		state.Verifying, state.Verified, err = s.Verifications(ctx)
	}
	if err == nil {
		err = s.Exec(ctx, "COMMIT")
	}
	return state, at(err)
}

func (s *Store) loadPipeline(ctx context.Context) (*State, error) {
	records, err := server.Records(ctx, s.Conn.Conn, `SELECT position, source_micros, lag_seconds, error, intent, collations, paused, conduct, transactions, changed_rows,
		TIMESTAMPDIFF(MICROSECOND, measured_at, NOW(6)) age FROM `+s.table(pipelinesTable)+" LEFT JOIN "+s.table(leasesTable)+" USING (pipeline)"+s.mine())
	if len(records) == 0 {
		return nil, err
	}
	r := records[0]
	lag, _ := strconv.ParseFloat(r["lag_seconds"], 64)
	age, _ := strconv.ParseInt(r["age"], 10, 64)
	micros, _ := strconv.ParseInt(r["source_micros"], 10, 64)
	state := &State{
		Time: time.UnixMicro(micros), Lag: time.Duration(lag * float64(time.Second)), Age: time.Duration(age) * time.Microsecond, Paused: r["paused"] == "1",
	}
	for _, err := range []error{decode(r["position"], &state.Position), decode(r["error"], &state.Error), decode(r["intent"], &state.Intent),
		decode(r["collations"], &state.Collations), decode(r["conduct"], &state.Conduct), decode(r["transactions"], &state.Transactions), decode(r["changed_rows"], &state.Rows)} {
		if err != nil {
			return nil, err
		}
	}
	return state, nil
}

func (s *Store) loadInstances(ctx context.Context, state *State) error {
	records, err := server.Records(ctx, s.Conn.Conn, "SELECT name, error, headroom, IS_USED_LOCK("+instanceLock+")=IS_USED_LOCK("+s.lock("leader")+") leads FROM "+
		s.table(instancesTable)+s.mine()+" AND NOT IS_FREE_LOCK("+instanceLock+") ORDER BY name")
	for _, r := range records {
		instance := Instance{Name: r["name"]}
		if err := cmp.Or(decode(r["error"], &instance.Error), decode(r["headroom"], &instance.Headroom)); err != nil {
			return err
		}
		if r["leads"] == "1" {
			state.Leader, state.Headroom = instance.Name, cmp.Or(instance.Headroom, state.Headroom)
		} else {
			state.Standbys, state.Headroom = append(state.Standbys, instance), cmp.Or(state.Headroom, instance.Headroom)
		}
	}
	return err
}

func (s *Store) loadTables(ctx context.Context, definitions bool) ([]*Table, error) {
	columns := "target_database, target_table, source_database, source_table, phase, copy_cursor, copied_rows, copied, plan"
	if definitions {
		columns += ", definition"
	}
	records, err := server.Records(ctx, s.Conn.Conn, "SELECT "+columns+" FROM "+s.table(tablesTable)+s.mine()+" ORDER BY 1, 2")
	if err != nil {
		return nil, err
	}
	tables := make([]*Table, len(records))
	for i, r := range records {
		t := &Table{
			Source: schema.Name{Database: r["source_database"], Table: r["source_table"]},
			Target: schema.Name{Database: r["target_database"], Table: r["target_table"]},
			Phase:  Phase(r["phase"]),
		}
		t.Target.Table, _, _ = strings.Cut(t.Target.Table, shardMark)
		t.Copied = r["copied"] == "1"
		t.Rows, _ = strconv.ParseInt(r["copied_rows"], 10, 64)
		if r["copy_cursor"] != "" {
			t.Cursor = []byte(r["copy_cursor"])
		}
		if err := decode(r["plan"], &t.Plan); err != nil {
			return nil, err
		}
		if err := decode(r["definition"], &t.Definition); err != nil {
			return nil, err
		}
		tables[i] = t
	}
	return tables, nil
}

func decode[T any](text string, into *T) error {
	if text != "" && json.Unmarshal([]byte(text), into) != nil {
		return fault.New(fault.StateUnreadable, fmt.Sprintf("a stored %T is damaged", *into), "restore the state database, or start over")
	}
	return nil
}

// encode returns the SQL literal of a value's JSON.
func encode[T any](value *T) string {
	if value == nil {
		return "NULL"
	}
	text, _ := json.Marshal(value) // plain data cannot fail
	return server.String(string(text))
}

// Claim is another pipeline's on a target table.
type Claim struct {
	Pipeline string
	// Shared is set if that writes only shards of it, and Live if some of its rows should be there.
	Shared, Live bool
}

// Claims returns the target tables that other pipelines write.
func (s *Store) Claims(ctx context.Context) (map[schema.Name]Claim, error) {
	if found, err := s.Exists(ctx); !found {
		return nil, at(err)
	}
	records, err := server.Records(ctx, s.Conn.Conn, "SELECT pipeline p, target_database d, target_table t, phase FROM "+s.table(tablesTable)+
		" WHERE phase<>'"+string(Detached)+"' AND pipeline<>"+server.String(s.Pipeline)+" ORDER BY phase='"+string(Live)+"'")
	claims := map[schema.Name]Claim{}
	for _, r := range records {
		table, _, shared := strings.Cut(r["t"], shardMark)
		claims[schema.Name{Database: r["d"], Table: table}] = Claim{Pipeline: r["p"], Shared: shared, Live: r["phase"] == string(Live)}
	}
	return claims, at(err)
}

// Definition reads a target table's definition, or nil if there is no such table.
func Definition(ctx context.Context, conn *server.Conn, name schema.Name) (*schema.Table, error) {
	t, err := schema.Read(ctx, conn.Conn, name)
	if server.Absent(err) {
		return nil, nil
	}
	return t, at(err)
}

// Collations maps each collation, as server.Collation spells it, to this server's spelling.
func (s *Store) Collations(ctx context.Context) (map[string]string, error) {
	records, err := server.Records(ctx, s.Conn.Conn, s.Info.CollationsSQL())
	names := map[string]string{}
	for _, r := range records {
		names[server.Collation(r["n"])] = r["n"]
	}
	return names, at(err)
}
