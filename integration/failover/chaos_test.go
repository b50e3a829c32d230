package failover

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/replicatord/replicatord/integration/compare"
	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/proxy"
	"github.com/replicatord/replicatord/integration/servers"
)

var faultCount = flag.Int("faults", 25, "how many faults the chaos test makes")

const chaosLease = 2 * time.Second

// chaos is three instances under faults that overlap.
type chaos struct {
	*harness.Ledger
	r         *rand.Rand
	instances [3]instance
	relays    []*chaosRelay
	// healing counts the faults that have yet to end.
	healing sync.WaitGroup
	refresh *daemon.Process
	made    map[string]int
	found   verdict
}

type instance struct {
	*daemon.Process
	harness.Network
	// toRelays holds its way to each relay.
	toRelays []*proxy.Proxy
}

// verdict is all zero for a sound build. Drifted counts the processes that replay's own row counts have stopped. No one else writes
// the rows that replay meets, so a transaction was then lost or doubled, and the stop keeps the audit from telling which.
type verdict struct{ lost, doubled, drifted, torn, hangs int }

func newChaos(t *testing.T, build daemon.Binary, seed uint64) *chaos {
	version := []servers.Version{servers.MariaDB, servers.MySQL84, servers.MySQL84}[seed%3]
	source := harness.CrashSafe(version)
	if seed%3 == 2 {
		source.Flags = append(source.Flags, "--gtid-mode=OFF")
	}
	f := harness.NewFixture(t, harness.Private(t, source), harness.Private(t, harness.CrashSafe(version, "--local-infile=ON")))
	f.Binary, f.Lifetime = build, 4*time.Hour
	f.Lease(chaosLease.String())
	f.Meddle("")
	c := &chaos{Ledger: harness.NewLedger(f), r: rand.New(rand.NewPCG(seed, 0)), made: map[string]int{}}
	f.Write("CREATE TABLE stock (id INT PRIMARY KEY, n INT); INSERT INTO stock SELECT n-1500, 0 FROM " + harness.Numbers(2000) + "; CREATE TABLE moves (KEY (id)) SELECT * FROM stock")
	for i := range c.instances {
		c.instances[i].Network = f.Network()
	}
	return c
}

// begin starts an instance that dies or freezes by itself at a point, unless that is "".
func (c *chaos) begin(in *instance, point string, nth int, action string) {
	in.Process = c.Behind(in.Network, func() *daemon.Process {
		return c.Launch([]string{
			in.relaySetting(),
			fmt.Sprintf("REPLICATORD_HOOK=%s %d %s", point, nth, action),
			fmt.Sprint("REPLICATORD_BATCH_BYTES=", 1<<(10+c.r.IntN(10))), fmt.Sprint("REPLICATORD_CHUNK_BYTES=", 1<<(11+c.r.IntN(5))),
		}, "run")
	})
}

// replace starts new instances for those that have died.
func (c *chaos) replace() {
	c.replaceRelays()
	for i := range c.instances {
		if in := &c.instances[i]; harness.Exited(in.Process) {
			points := []string{"", "", "batch-written", "before-commit", "before-commit", "after-commit", "before-ddl", "after-ddl", "before-chunk-commit", "before-patch-commit", "after-patch-commit"}
			c.begin(in, points[c.r.IntN(len(points))], 1+c.r.IntN(3)*c.r.IntN(20), "kill")
		}
	}
}

// open has the first leader sleep on a chunk through a takeover, and wake with no word of it.
func (c *chaos) open(seed uint64) {
	first := &c.instances[0]
	env := c.Env
	c.Env = append(slices.Clone(env), "REPLICATORD_COPY_WORKERS=1") // so that the chunk is of accounts
	c.begin(first, "chunk-read", 1, "stop")
	c.Env = env
	c.Await(first.Process, "hook chunk-read")
	first.Target.Strand("")
	c.begin(&c.instances[1], "", 0, "")
	c.begin(&c.instances[2], "", 0, "")
	c.Wait()
	c.Write("BEGIN; UPDATE accounts SET balance=balance+id+1; UPDATE savings SET balance=balance-id-1; COMMIT")
	c.Wait()
	first.Signal(syscall.SIGCONT)
	c.Await(first.Process, "standing by")
	if source, target := c.Sides(); compare.EqualRows(c.Context(), source, target) != nil {
		c.found.lost++
	}
	c.Work(seed)
}

// victim is mostly the leader.
func (c *chaos) victim() *instance {
	chosen := &c.instances[c.r.IntN(len(c.instances))]
	if c.r.IntN(4) > 0 {
		leader := c.Status().Leader
		for i := range c.instances {
			if c.instances[i].Is(leader) {
				chosen = &c.instances[i]
			}
		}
	}
	return chosen
}

func (c *chaos) strike() {
	in, lasts := c.victim(), time.Duration(c.r.Int64N(int64(2*chaosLease)))
	process, link, side := in.Process, in.Target, "target"
	if c.r.IntN(3) == 0 {
		link, side = in.Source, "source"
	}
	until := func(heal func()) { c.healing.Go(func() { time.Sleep(lasts); heal() }) }
	way, name := proxy.Direction(1+c.r.IntN(2)), ""
	switch n := c.r.IntN(100); {
	case n < 14:
		name = "kill"
		process.Kill()
	case n < 18:
		name = "SIGTERM"
		process.Signal(syscall.SIGTERM)
	case n < 34:
		name = "freeze"
		process.Signal(syscall.SIGSTOP)
		until(func() { process.Signal(syscall.SIGCONT) })
	case n < 62:
		if name = "one-way cut from the " + side; n < 46 {
			name, way = "two-way cut from the "+side, proxy.Both
		}
		link.Hold(way)
		until(func() { link.Hold(0) })
	case n < 77:
		name = "cut in mid-packet"
		link.CutAfter(way, 1+c.r.IntN(2000))
	case n < 82:
		name = "silent cut in a statement"
		in.Target.Trap([]string{"REPLACE INTO", "LOAD DATA", "COMMIT", "ALTER TABLE"}[c.r.IntN(4)], func() {})
	case n < 95:
		name = "lost COMMIT reply"
		in.Target.DropReplyTo("COMMIT")
	default:
		name = "crash of the " + side
		s := map[string]*servers.Server{"source": c.Source, "target": c.Target}[side]
		harness.Must(c.T, errors.Join(s.Crash(c.Context()), s.Revive(c.Context())))
	}
	c.made[name]++
}

// broken reports whether the verdict is already bad, and keeps three instances running.
func (c *chaos) broken() bool {
	c.replace()
	c.found.torn = int(c.Torn.Load())
	return c.found != verdict{}
}

// settle lets the faults end, and demands that rows flow again and that no instance has asked for a person.
func (c *chaos) settle() {
	c.healing.Wait()
	if !c.Flows(c.broken) && !c.broken() {
		c.found.hangs++
	}
	for _, p := range c.Started {
		if strings.Contains(p.Stderr.String(), `"blocked"`) || harness.Exited(p) && p.Wait() > 0 {
			c.Logf("a process gave up:\n%s", &p.Stderr)
			c.found.hangs++
			if strings.Contains(p.Stderr.String(), "target_drift") {
				c.found.drifted++
			}
		}
	}
}

// finish lets the pipeline catch up, and compares the ledgers.
func (c *chaos) finish() {
	waiter := c.Launch(nil, "wait", "--timeout", harness.Patience.String())
	for ; !harness.Exited(waiter); time.Sleep(20 * time.Millisecond) {
		c.replace()
	}
	if c.settle(); c.found.hangs > 0 {
		return
	}
	if c.refresh != nil {
		c.Exits(c.refresh, 0)
	}
	c.found.lost, c.found.doubled = c.Audit()
	// A crash of the source puts the tables in doubt. Their repair must not hide a row that replay has got wrong.
	for _, p := range c.Started {
		for line := range strings.Lines(p.Stderr.String()) {
			if repairedRows.MatchString(line) && !spoiledTables.MatchString(line) {
				c.Logf("a process has repaired rows:\n%s", &p.Stderr)
				c.found.lost++
			}
		}
	}
}

var (
	repairedRows  = regexp.MustCompile(`differs from the source's|rows differ|repairing a table`)
	spoiledTables = regexp.MustCompile(`\.(stock|moves)"`)
)

// spoil makes rows of two tables wrong on the target, and asks for their repair. Those tables are apart from the ledger, whose
// faults a repair would hide. Replay never meets the wrong rows, which have negative ids.
func (c *chaos) spoil() {
	c.Meddle(fmt.Sprintf(`SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
		UPDATE stock SET n=n+1 WHERE id<0 AND id%%%[1]d=0; DELETE FROM stock WHERE id=-%[1]d-1;
		DELETE FROM moves WHERE id=-%[1]d; INSERT INTO moves VALUES (-%[1]d, 1)`, 2+c.r.IntN(50)))
	c.refresh = c.Launch(nil, "refresh", "--in-place", "stock", "moves")
}

// restock changes those two tables on the source.
func (c *chaos) restock() {
	c.Write(fmt.Sprintf(`BEGIN; UPDATE stock SET n=n+1 WHERE id>=0 AND id%%9=%[1]d%%9; DELETE FROM stock WHERE id=%[1]d; REPLACE INTO stock VALUES (%[1]d+1, 0);
		INSERT INTO moves VALUES (%[1]d, 0); DELETE FROM moves WHERE id=%[1]d+1; COMMIT`, c.r.IntN(500)))
}

func (c *chaos) play(seed uint64, faults int) verdict {
	c.open(seed)
	for n := 1; n <= faults && !c.broken(); n++ {
		switch {
		case n%5 != 1 || c.refresh != nil && !harness.Exited(c.refresh): // The faults have settled only after every fifth.
		case n%20 == 6:
			c.refresh = c.Launch(nil, "refresh", "savings")
		default:
			c.spoil()
		}
		c.restock()
		if c.strike(); c.relays != nil && c.r.IntN(2) == 0 {
			c.strikeRelays()
		}
		if time.Sleep(time.Duration(c.r.IntN(600)) * time.Millisecond); n%5 == 0 {
			c.settle()
		}
	}
	c.healing.Wait()
	if c.StopWork(); !c.broken() {
		c.finish()
	}
	takeovers := 0
	for _, p := range c.Started {
		takeovers += strings.Count(p.Stderr.String(), `"leading"`)
	}
	c.Logf("%+v after %d transfers, %d checked reads and %d starts as leader; faults: %v", c.found, c.Commits.Load(), c.Reads.Load(), takeovers, c.made)
	return c.found
}

func build(t *testing.T, flags ...string) daemon.Binary {
	t.Helper()
	b, err := daemon.Build(t.Context(), t.TempDir(), append(flags, "-tags=hooks")...)
	harness.Must(t, err)
	return b
}

func TestChaos(t *testing.T) {
	t.Parallel()
	raced := build(t, "-race")
	for _, seed := range harness.Seeds(harness.Always(1)) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			c := newChaos(t, raced, seed)
			c.addRelays(*relayCount)
			if v := c.play(seed, *faultCount); v != (verdict{}) || c.Reads.Load() == 0 || c.Commits.Load() == 0 {
				t.Fatalf("the verdict is %+v", v)
			}
			c.Equal()
			c.auditRelays()
			if accounts, ledger := c.Table("accounts"), c.Table("ledger"); accounts.Recopies+ledger.Recopies > 0 {
				t.Error("a new copy may have hidden a fault")
			}
			if stock, moves := c.Table("stock"), c.Table("moves"); stock.Repairs == 0 || moves.Repairs == 0 || stock.Recopies+moves.Recopies > 0 {
				t.Errorf("the spoiled tables were not repaired in place: %+v and %+v", stock, moves)
			} else {
				t.Logf("%d repairs", stock.Repairs+moves.Repairs)
			}
			for _, in := range c.instances { // each checks for leaked goroutines as it ends
				in.Signal(syscall.SIGTERM)
				in.Wait()
			}
		})
	}
}

// mutant builds replicatord with text replaced: file, old and new, for each change.
func mutant(t *testing.T, changes ...[3]string) daemon.Binary {
	t.Helper()
	dir, overlay := t.TempDir(), map[string]string{}
	for _, change := range changes {
		path, err := filepath.Abs(filepath.Join("..", "..", change[0]))
		harness.Must(t, err)
		text, err := os.ReadFile(path)
		harness.Must(t, err)
		harness.Contains(t, string(text), change[1])
		overlay[path] = filepath.Join(dir, filepath.Base(path))
		harness.Must(t, os.WriteFile(overlay[path], []byte(strings.Replace(string(text), change[1], change[2], 1)), 0o600))
	}
	text, err := json.Marshal(map[string]map[string]string{"Replace": overlay})
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(filepath.Join(dir, "overlay.json"), text, 0o600))
	return build(t, "-overlay", filepath.Join(dir, "overlay.json"))
}

func TestChaosCatchesBrokenBuilds(t *testing.T) {
	t.Parallel()
	variants := map[string][][3]string{
		"no token check": {
			{"internal/target/session.go", `failsUnless("COUNT(*)=1")`, `failsUnless("TRUE")`},
		},
		"the position commits apart": {
			{"internal/target/commit.go", "script.Exec(l.advanceSQL(", `_ = r.Exec(ctx, "COMMIT", "BEGIN")` + "\nscript.Exec(l.advanceSQL("},
		},
	}
	for name, changes := range harness.LeaveToMatrix(t, variants, "the position commits apart") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if v := newChaos(t, mutant(t, changes...), 1).play(1, 200); v.lost+v.doubled+v.drifted+v.torn == 0 {
				t.Fatalf("the verdict is %+v", v)
			}
		})
	}
}
