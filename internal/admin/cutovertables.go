package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/cutover"
	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/internal/withheld"
	"github.com/replicatord/replicatord/pkg/schema"
)

const withoutWayBack = "; or give up the way back with --no-reverse"

// inspectTables does all of a switch's work for each table, so that none is left for when writes are stopped.
func (s *cutoverPlanner) inspectTables(ctx context.Context) error {
	tables := s.session.Tables
	chosen, err := s.session.Lister.Chosen(ctx)
	if err != nil {
		return err
	}
	own := wanted{Rules: *tables.Rules, withMappings: true}
	if unmet := own.unmet(chosen, s.state.Tables); unmet != "" {
		s.block(unmet, "run `replicatord wait`"+adviceOnConfiguration)
	}
	back, err := s.openWayBack(ctx)
	if err != nil {
		return err
	}
	var reverse *config.Config
	if back != nil {
		defer back.Close()
		reverse = back.Config
	}
	for t := range tables.Each {
		if err := s.inspectTable(ctx, t, back); err != nil {
			return err
		}
	}
	for _, difference := range slices.Sorted(maps.Keys(s.differing)) {
		s.risk(fmt.Sprintf("the target %s, in %s", difference, listFirstFew(s.differing[difference], schema.Name.String)), "alter that on the target if the application relies on it")
	}
	err = cmp.Or(s.inspectSequences(ctx), s.inspectHandover(ctx, reverse))
	s.inspectFilters()
	s.inspectUnwatchedParents()
	return err
}

func (s *cutoverPlanner) inspectHandover(ctx context.Context, reverse *config.Config) error {
	found, err := s.planObjectHandover(ctx, s.session, s.state, reverse)
	if err != nil {
		return s.addBlockers(err)
	}
	s.plan.planned.Plan.Handover, s.plan.wayBack.Objects = found.Handover, found.Reverse
	if s.Config.File == nil {
		s.plan.planned.Unpaired.Objects = found.Unpaired
	}
	s.findings.Errors, s.findings.Advice = append(s.findings.Errors, found.Blockers...), append(s.findings.Advice, found.Risks...)
	return nil
}

// openWayBack returns a session of the pipeline as it will run after the switch. It is nil if there is no way back, or none can begin.
func (s *cutoverPlanner) openWayBack(ctx context.Context) (_ *session.Session, err error) {
	planned := &s.plan.planned
	if !planned.WayBack {
		return nil, nil
	}
	back, err := s.openOpposite(ctx, nil)
	if back == nil || s.Config.File != nil { // File is set while the pipeline runs in reverse, so this switch goes back.
		return back, err
	}
	// The file's ledger of withheld data is where the file's direction has left it. The other direction begins a new one each time.
	s.plan.wayBack.Withheld = &withheld.Ledger{}
	planned.Unpaired.Tables = unpaired(s.session, back)
	if len(planned.Unpaired.Tables) == 0 {
		return back, nil
	}
	back.Close() // Its rules would choose the unpaired tables.
	return s.openOpposite(ctx, planned.Unpaired.Tables)
}

// unpaired lists the target's databases and tables that the way back would choose, and that have not come from the source.
func unpaired(forward, back *session.Session) (names []schema.Name) {
	paired := map[schema.Name]bool{}
	for database := range forward.Lister.Listed.Collations {
		paired[schema.Name{Database: forward.Tables.Rules.TargetDatabaseOf(database)}] = true
	}
	for t := range forward.Tables.Each {
		paired[t.Target], paired[schema.Name{Database: t.Target.Database}] = true, true
	}
	for _, database := range slices.Sorted(maps.Keys(back.Lister.Listed.Collations)) {
		if whole := (schema.Name{Database: database}); !paired[whole] {
			names = append(names, whole)
		}
	}
	for _, name := range back.Lister.Listed.Tables {
		if paired[schema.Name{Database: name.Database}] && !paired[name] && back.Tables.Rules.Chooses(name) {
			names = append(names, name)
		}
	}
	return names
}

// opposite returns the settings by which the target would be replicated to a host of the source, and from nowhere else.
func (p *Pipeline) opposite(to server.Endpoint, unpaired []schema.Name) (config.Config, error) {
	c, err := p.Config.Opposite(to.Address(), cutoverstate.Unpaired{Tables: unpaired})
	c.Sources, c.Relays = []server.Endpoint{p.Config.Target}, nil
	return c, err
}

func (s *cutoverPlanner) openOpposite(ctx context.Context, unpaired []schema.Name) (*session.Session, error) {
	c, err := s.opposite(s.old.Endpoint, unpaired)
	if err != nil {
		return nil, err
	}
	opposite := &Pipeline{Config: c, Log: s.Log, Meter: s.Meter}
	back := opposite.newSession()
	if _, err = opposite.openTarget(ctx, back); err == nil {
		err = openSource(ctx, back, nil)
	}
	if err == nil {
		_, err = back.Lister.Chosen(ctx)
	}
	if err == nil {
		s.plan.planned.Plan.Collations = maps.Clone(back.Lister.Listed.Collations)
		err = s.addWayBackBlockers(cmp.Or(back.Source.CheckBinlog(ctx), back.Source.CheckLogged(ctx, slices.Collect(maps.Keys(back.Lister.Listed.Collations)))))
	}
	if err != nil {
		back.Close()
		return nil, fault.At("the way back", err)
	}
	return back, nil
}

// addWayBackBlockers is addBlockers for what the checks of the opposite direction have found, which call the new primary the source.
func (s *cutoverPlanner) addWayBackBlockers(err error) error {
	for _, found := range fault.All(err) {
		f := *found
		if f.Code == fault.GrantMissing { // inspectGrants names those.
			continue
		}
		if f.Fix != nil {
			f.Fix = &fault.Fix{Server: map[string]string{"source": "target", "target": "source"}[f.Fix.Server], SQL: f.Fix.SQL, Setting: f.Fix.Setting}
		}
		f.Message, f.Remedy = "on the way back, whose source is the new primary: "+f.Message, f.Remedy+withoutWayBack
		if err := s.addBlockers(&f); err != nil {
			return err
		}
	}
	return nil
}

func (s *cutoverPlanner) inspectTable(ctx context.Context, t *tableset.Table, back *session.Session) error {
	if s.findings.Fail(cutover.CheckLive(&t.Table)) {
		return nil
	}
	projection, err := t.Project(t.Definition)
	if err != nil {
		return s.addBlockers(err)
	}
	if err := s.inspectOtherRows(ctx, projection); err != nil {
		return err
	}
	copied, err := schema.Read(ctx, s.new.Conn.Conn, t.Target)
	if err != nil {
		return s.addBlockers(fault.At("target", err))
	}
	if !t.Plan.Mapping.Secondary {
		if err := s.inspectCopy(ctx, t, projection.Final(), copied.WithoutAddedKey()); err != nil {
			return err
		}
	}
	if back == nil {
		return nil
	}
	record, why := reversed(t, copied, s.session.Tables, back.Tables)
	if why != "" {
		s.findings.Fail(fault.About(t.Source, fault.New(fault.CutoverBlocked, fmt.Sprintf("%s cannot be brought back to %s: %s", t.Target, t.Source, why),
			"change the table or its settings so that both servers hold it alike, or exclude it"+withoutWayBack)))
		return nil
	}
	s.plan.wayBack.Tables = append(s.plan.wayBack.Tables, record)
	return nil
}

// inspectCopy finds what a table lacks to take the application's writes.
func (s *cutoverPlanner) inspectCopy(ctx context.Context, t *tableset.Table, original, copied *schema.Table) error {
	tables := s.session.Tables
	if !t.Irreplaceable() {
		s.findings.Fail(tables.Servers.CheckMirror(original, copied, t.Plan.Inactive))
	}
	gaps := translate.AsPrimary(original, copied)
	for _, k := range copied.ForeignKeys {
		if slices.ContainsFunc(original.ForeignKeys, func(own schema.ForeignKey) bool {
			return tables.Has(own.Parent) && tables.Rules.TargetName(own.Parent) == k.Parent
		}) {
			continue
		}
		parent, err := s.session.Store.Definition(ctx, k.Parent)
		if err := unlessDenied(err); err != nil {
			return err
		}
		if parent == nil {
			gaps.Missing = append(gaps.Missing, fmt.Sprintf("has the foreign key %s to %s, which is not there", k.Name, k.Parent))
		}
	}
	if len(gaps.Missing) > 0 {
		remedy := "add that on the target; if the target's version cannot have it, remove it on the source"
		if tables.Servers.Source.MariaDB != tables.Servers.Target.MariaDB {
			remedy += "; a stored generated column must be virtual or plain to pass between MySQL and MariaDB"
		}
		s.findings.Fail(fault.About(t.Source, fault.New(fault.CutoverBlocked, fmt.Sprintf("%s on the target %s", t.Target, strings.Join(gaps.Missing, ", and ")), remedy)))
	}
	for _, difference := range gaps.Otherwise {
		s.differing[difference] = append(s.differing[difference], t.Target)
	}
	return nil
}

// reversed returns the record by which the opposite direction writes a table's copy back, with no copy of its own. Otherwise it says why not.
func reversed(t *tableset.Table, copied *schema.Table, forward, back *tableset.Set) (_ *tablestate.Table, why string) {
	if why := whyIrreversible(t, forward); why != "" {
		return nil, why
	}
	records := back.Unrecorded(t.Target)
	if len(records) != 1 || records[0].Target != t.Source {
		return nil, "its name there does not lead back to that table alone"
	}
	r := records[0]
	there, _ := t.Project(t.Definition) // The caller has done this.
	home, err := r.Project(copied)
	if err != nil {
		return nil, fault.From(err).Message
	}
	for _, c := range t.Definition.Columns {
		if name := there.TargetColumn(c.Name); copied.Column(name) < 0 || !server.SameName(home.TargetColumn(name), c.Name) {
			return nil, "column " + c.Name + " would not get its own values"
		}
	}
	plan, tr := r.Plan, back.Translator()
	plan.Contents, plan.UserDefined = t.Plan.Contents, plan.Mapping.Confined
	if plan.Mapping.Where != t.Plan.Mapping.Where {
		return nil, "its filter would be another there"
	}
	if back.Servers.CheckMirror(home.Final(), t.Definition, nil) != nil { // The old primary's table is then like one that a DBA has made.
		err, plan.UserDefined = tr.CheckAcceptsRows(home, t.Definition, true), true
	}
	if err = cmp.Or(err, tr.CheckSameCascades(home.Final(), t.Definition, back.Rules.Chooses)); err != nil {
		_, differences, _ := strings.Cut(fault.From(err).Message, ": ")
		return nil, "on the old primary, " + cmp.Or(differences, fault.From(err).Message)
	}
	record, err := r.Apply(tablestate.Created{Definition: copied, Plan: plan})
	if err != nil {
		return nil, err.Error()
	}
	return &record, ""
}

// whyIrreversible names the setting by which a target table holds more or less than its source table, or returns "".
func whyIrreversible(t *tableset.Table, tables *tableset.Set) string {
	switch mapping := t.Plan.Mapping; {
	case len(tables.Of(t.Source)) > 1:
		return "the table has several destinations"
	case mapping.Accumulates():
		return "it is a history, an archive, or a shard of a merged table"
	case mapping.HidesColumns():
		return "it leaves columns out, or masks them"
	case mapping.Metadata || len(mapping.Key) > 0:
		return "it has metadata columns or a key of its own"
	case t.HasForeignRows():
		return "it also holds rows that did not come from the source"
	case t.AllowsTriggers():
		return "it may have triggers of its own"
	}
	return ""
}

func (s *cutoverPlanner) inspectSequences(ctx context.Context) error {
	rules := s.session.Tables.Rules
	for _, name := range s.session.Lister.Listed.Sequences {
		if !rules.Chooses(name) {
			continue
		}
		s.plan.planned.Plan.Sequences = append(s.plan.planned.Plan.Sequences, name)
		to := rules.TargetName(name)
		found, err := s.session.Store.Values(ctx, "SELECT 1 FROM information_schema.tables WHERE table_type='SEQUENCE' AND table_schema="+
			server.String(to.Database)+" AND table_name="+server.String(to.Table))
		if err != nil {
			return err
		}
		if len(found) == 0 {
			s.block(fmt.Sprintf("the target lacks the sequence %s", to), "create it there, or exclude "+filter.Only(name).String())
		}
	}
	return nil
}
