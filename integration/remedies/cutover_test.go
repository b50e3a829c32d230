package remedies

import "github.com/replicatord/replicatord/integration/harness"

// switchable gives the trial servers of its own, and a daemon that may be cut over.
func (o *operator) switchable(yaml string) harness.Switchable {
	o.Helper()
	o.ownSource()
	o.ownTarget()
	o.Configure(yaml)
	s := harness.Switchable{Fixture: o.Fixture}
	s.GrantAsPrinted()
	o.daemon = o.Start()
	o.Wait()
	return s
}

// cutoverTrials each go back at the end, since a trial ends with a write to the source.
func cutoverTrials() []trial {
	const failing = "cutover: {fence_command: exit 3, unfence_command: 'true', quiet: 100ms}"
	corrects := func(o *operator, s harness.Switchable) {
		o.Reload(o.daemon, "cutover: {fence_command: 'true', unfence_command: 'true', quiet: 100ms}")
		s.Cutover(0, "--fence", "command")
		s.Cutover(0, "--back")
	}
	return []trial{
		{"cutover_blocked", "a missing index", func(o *operator) {
			s := o.switchable("{}")
			o.Write("ALTER TABLE a ADD KEY by_v (v)")
			o.Wait()
			o.Meddle("ALTER TABLE a DROP KEY by_v")
			o.fails("cutover", "--yes")
			o.told("apply their remedies")
			harness.Contains(o.T, s.Cutover(1, "--dry-run").Plan.Blockers[0].Remedy, "add that on the target")
			o.Meddle("ALTER TABLE a ADD KEY by_v (v)")
			s.Cutover(0, "--dry-run")
		}},
		{"cutover_risk", "no verification", func(o *operator) {
			s := o.switchable("{}")
			o.remedy = harness.Find(s.Cutover(0, "--dry-run").Plan.Risks, o.code, "no verification").Remedy
			o.runs("verify")
			if harness.Find(s.Cutover(0, "--dry-run").Plan.Risks, o.code, "no verification") != nil {
				o.Error("the risk stays")
			}
		}},
		{"cutover_undone", "a fence that fails", func(o *operator) {
			s := o.switchable(failing)
			o.fails("cutover", "--yes", "--fence", "command")
			o.told("correct it")
			corrects(o, s)
		}},
		{"command_failed", "a fence that fails", func(o *operator) {
			s := o.switchable(failing)
			s.Cutover(1, "--fence", "command")
			o.logs()
			o.told("correct it")
			corrects(o, s)
		}},
		{"cutover_unfinished", "a hook that fails", func(o *operator) {
			s := o.switchable(`cutover: {hook: test $CUTOVER_SERVER = source}`)
			o.fails("cutover", "--yes")
			o.told("send the application to " + o.Target.Address())
			s.ExpectPrimary(o.Target)
			s.Cutover(0, "--back")
		}},
		{"fence_breached", "a write by root", func(o *operator) {
			s := o.switchable("{}")
			s.Cutover(0)
			o.Write("UPDATE a SET v=77")
			o.remedy = o.Blocked(o.code).Remedy
			o.runs("refresh")
			s.Cutover(0, "--back")
		}},
		{"cut_over", "status without the source", func(o *operator) {
			s := o.switchable("{}")
			s.Cutover(0)
			o.printed(o.Command(nil, "status", "--target", o.TargetURL, "--name", o.Database))
			o.told("--source")
			o.Verb(0, "status")
			s.Cutover(0, "--back")
		}},
	}
}
