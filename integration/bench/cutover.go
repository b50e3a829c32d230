package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/servers"
)

const (
	// The application writes for this long before the command starts, and after it has ended.
	beforeCutover, afterCutover = 5 * time.Second, 2 * time.Second
	// tablesWithTriggers is how many of the tables have one.
	tablesWithTriggers = 10
)

// cutover switches a pipeline of 100 tables there and back, and cutoverMany one of 5,000.
func (b *bench) cutover(ctx context.Context) error { return b.cutoverOf(ctx, 100, time.Second) }

func (b *bench) cutoverMany(ctx context.Context) error { return b.cutoverOf(ctx, 5000, 2*time.Second) }

// migration is a pipeline that can be cut over.
type migration struct {
	binary daemon.Binary
	// config is the path of its file.
	config         string
	source, target *servers.Server
	tables         int
}

func (b *bench) cutoverOf(ctx context.Context, tables int, goal time.Duration) (err error) {
	m := &migration{binary: b.binary, config: filepath.Join(b.scratch, "cutover.yaml"), tables: tables}
	if m.source, err = b.start(ctx, infile); err != nil {
		return err
	}
	if m.target, err = b.start(ctx, infile); err != nil {
		return err
	}
	if err := cmp.Or(m.configure(), m.prepare(ctx)); err != nil {
		return err
	}
	return b.switchInTurns(ctx, m, goal)
}

func (m *migration) configure() error {
	return os.WriteFile(m.config, fmt.Appendf(nil, "source: {url: '%s'}\ntarget: {url: '%s'}\nobjects: [triggers]\nlog_level: debug\n",
		m.source.URL("repl", database), m.target.URL("apply", "")), 0o600)
}

// prepare makes the tables and copies them. The servers are not durable meanwhile, which only shortens that.
func (m *migration) prepare(ctx context.Context) error {
	onBoth := func(script string) error {
		return cmp.Or(m.source.Script(ctx, "", script), m.target.Script(ctx, "", script))
	}
	var tables strings.Builder
	fmt.Fprintf(&tables, "CREATE DATABASE %s; USE %[1]s; CREATE TABLE effects (serial BIGINT NOT NULL, KEY (serial));\n", database)
	for n := range m.tables {
		fmt.Fprintf(&tables, "CREATE TABLE t%d (id BIGINT AUTO_INCREMENT PRIMARY KEY, serial BIGINT NOT NULL);\n", n)
	}
	for n := range tablesWithTriggers {
		fmt.Fprintf(&tables, "CREATE TRIGGER effect%d AFTER INSERT ON t%[1]d FOR EACH ROW INSERT INTO effects VALUES (NEW.serial);\n", n)
	}
	err := onBoth(fmt.Sprintf(`SET GLOBAL sync_binlog=0, GLOBAL innodb_flush_log_at_trx_commit=0; GRANT ALL ON *.* TO repl, apply;
		CREATE USER app IDENTIFIED BY '%s'; GRANT INSERT ON %s.* TO app`, servers.Password, database))
	if err == nil {
		err = cmp.Or(m.source.Script(ctx, "", tables.String()), m.target.Script(ctx, "", "SET GLOBAL read_only=ON"))
	}
	if err == nil {
		_, err = m.run(ctx, "run", "--until", "caught-up")
	}
	return cmp.Or(err, onBoth("SET GLOBAL sync_binlog=1, GLOBAL innodb_flush_log_at_trx_commit=1"))
}

func (m *migration) run(ctx context.Context, arguments ...string) (*daemon.Process, error) {
	p, err := m.binary.Run(ctx, append(arguments, "--config", m.config)...)
	if err != nil && p != nil { // The blockers of a cutover are there.
		err = fmt.Errorf("%w%s", err, &p.Stdout)
	}
	return p, err
}

// direction is one of the two switches of a round, with the seconds that each round has measured.
type direction struct {
	name     string
	command  []string
	from, to *servers.Server

	usualGap, gap, reported, took []float64
}

func (b *bench) switchInTurns(ctx context.Context, m *migration, goal time.Duration) (err error) {
	leader, err := m.binary.Start(ctx, nil, "run", "--config", m.config)
	if err != nil {
		return err
	}
	defer func() {
		leader.Kill()
		log := filepath.Join(b.dir, fmt.Sprintf("cutover-%d.log", m.tables))
		err = errors.Join(err, os.WriteFile(log, []byte(leader.Stderr.String()), 0o644))
	}()
	if err := leader.Await(ctx, "leading"); err != nil {
		return err
	}
	directions := []*direction{
		{name: "cutover", command: []string{"cutover", "--yes", "--json"}, from: m.source, to: m.target},
		{name: "cutover --back", command: []string{"cutover", "--back", "--yes", "--json"}, from: m.target, to: m.source},
	}
	app := newApplication(m.tables)
	for range b.rounds {
		for _, d := range directions {
			if err := b.quiet(ctx); err != nil {
				return err
			}
			if err := m.switchUnderLoad(ctx, app, d); err != nil {
				return fmt.Errorf("%s: %w", d.name, err)
			}
		}
	}
	section := b.report.section(fmt.Sprintf("Cutover of %d tables and %d triggers, at %d transactions a second", m.tables, tablesWithTriggers, applicationRate))
	for _, d := range directions {
		section.add(summary(d.name+": longest gap between writes", "s", d.gap))
		section.add(summary(d.name+": the same before the command", "s", d.usualGap))
		section.add(summary(d.name+": the stop that it prints", "s", d.reported))
		section.add(summary(d.name+": the whole command", "s", d.took))
		section.atMost(slices.Max(d.gap), goal.Seconds(), "seconds without a write at worst, "+d.name)
	}
	return nil
}

func (m *migration) switchUnderLoad(ctx context.Context, app *application, d *direction) error {
	if _, err := m.run(ctx, "wait"); err != nil {
		return err
	}
	stop, err := app.start(ctx, d.from, d.to)
	if err != nil {
		return err
	}
	loaded := time.Now()
	time.Sleep(beforeCutover + rand.N(time.Second)) // so that the command comes at any phase of the timers
	began := time.Now()
	command, err := m.run(ctx, d.command...)
	took := time.Since(began)
	time.Sleep(afterCutover)
	ended := time.Now()
	if stop(); err != nil {
		return err
	}
	var printed struct {
		Switched struct {
			Seconds     float64 `json:"writes_stopped_seconds"`
			Replicating bool
		}
	}
	if err := json.Unmarshal([]byte(command.Stdout.String()), &printed); err != nil {
		return err
	}
	if !printed.Switched.Replicating {
		return errors.New("the command has ended before the way back began")
	}
	if rate := app.rate(loaded, ended); rate < 0.9*applicationRate {
		return fmt.Errorf("the application has made only %.0f transactions a second", rate)
	}
	d.usualGap, d.gap = append(d.usualGap, app.longestGap(loaded, began).Seconds()), append(d.gap, app.longestGap(began, ended).Seconds())
	d.reported, d.took = append(d.reported, printed.Switched.Seconds), append(d.took, took.Seconds())
	if _, err := m.run(ctx, "wait"); err != nil {
		return err
	}
	return app.audit(ctx, d.from, d.to)
}
