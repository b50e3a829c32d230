package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/replicatord/replicatord/internal/admin"
	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/monitoring/report"
)

type cutoverVerb struct {
	pipelineFlags
	consent
	DryRun    bool           `help:"Print the plan, and change nothing. Exit 1 if something blocks the switch."`
	Timeout   *time.Duration `placeholder:"10s" help:"Undo the switch if writes would be stopped for longer."`
	Fence     string         `placeholder:"read_only" help:"'read_only', or 'command' for the file's cutover.fence_command. Default: that of the last switch, or else read_only."`
	NoReverse bool           `help:"Do not replicate to the old primary, and so give up the way back."`
	Back      bool           `help:"Make the source the primary again."`
	Finish    bool           `help:"End the way back. The old primary stays fenced."`
	JSON      bool           `name:"json" help:"Print JSON."`
}

func (cutoverVerb) Help() string {
	return `It shows its plan and asks. Then the leader fences the source, applies the rest of its binlog, carries the counters, triggers and events over, opens the target and runs cutover.hook. Until the commit point, any failure undoes it all.

Afterwards the same daemons, with the same file, replicate from the target to the source. This is the only command that changes the source, and it needs the grants that 'check' prints for it.

    replicatord cutover --config replicatord.yaml --dry-run
    replicatord cutover --config replicatord.yaml
    replicatord cutover --config replicatord.yaml --back`
}

// cutoverOutput is the output of cutover. Its JSON names are a compatibility promise.
type cutoverOutput struct {
	// Plan is nil for --finish, and Switched unless the switch has committed.
	Plan     *admin.CutoverPlan `json:"plan"`
	Switched *admin.Switched    `json:"switched"`
	Finished bool               `json:"finished"`
}

func (v cutoverVerb) Run(p *process) error {
	request, err := v.request()
	if err != nil {
		return err
	}
	var out cutoverOutput
	if v.Finish {
		err = v.finish(p, &out)
	} else {
		err = v.switchOver(p, request, &out)
	}
	if v.JSON && out != (cutoverOutput{}) {
		return cmp.Or(show(p.stdout, out, true), err)
	}
	out.Print(p.stdout)
	return err
}

func (v cutoverVerb) request() (admin.CutoverRequest, error) {
	const defaultTimeout, longestTimeout = 10 * time.Second, time.Hour
	r := admin.CutoverRequest{
		Direction: cutoverstate.Reverse, Fence: cutoverstate.Fence(strings.ReplaceAll(strings.ToLower(v.Fence), "-", "_")),
		WayBack: !v.NoReverse, Timeout: *cmp.Or(v.Timeout, new(defaultTimeout)),
	}
	if v.Back {
		r.Direction = cutoverstate.Forward
	}
	switch {
	case v.Finish && (v.Back || v.DryRun || v.NoReverse || v.Fence != "" || v.Timeout != nil):
		return r, fault.New(fault.ConfigInvalid, "--finish makes no switch", "leave out --back, --dry-run, --no-reverse, --fence and --timeout")
	case r.Fence != "" && r.Fence != cutoverstate.ReadOnly && r.Fence != cutoverstate.ByCommand:
		return r, fault.New(fault.ConfigInvalid, "--fence has a value that is not known", "give read_only or command")
	case r.Timeout <= 0 || r.Timeout > longestTimeout:
		return r, fault.New(fault.ConfigInvalid, "--timeout must be above 0, and at most 1h", "give a duration such as 10s")
	}
	return r, nil
}

// forPeople returns the process with the output that is not JSON. Beside JSON, that is needed only for a question.
func (v cutoverVerb) forPeople(p *process) *process {
	people := *p
	switch {
	case v.JSON && (v.Yes || v.DryRun):
		people.stdout = io.Discard
	case v.JSON:
		people.stdout = p.stderr
	}
	return &people
}

func (v cutoverVerb) finish(p *process, out *cutoverOutput) error {
	pipeline, err := v.asConfigured(p, config.Input{})
	if err != nil {
		return err
	}
	err = pipeline.FinishCutover(p.ctx, v.confirm(v.forPeople(p)))
	out.Finished = err == nil
	return err
}

func (v cutoverVerb) switchOver(p *process, request admin.CutoverRequest, out *cutoverOutput) error {
	pipeline, err := v.pipeline(p, config.Input{})
	if err != nil {
		return err
	}
	people := v.forPeople(p)
	approve := func(plan *admin.CutoverPlan) error {
		out.Plan = plan
		switch err := show(people.stdout, cutoverPlan{plan}, false); {
		case err != nil:
			return err
		case len(plan.Blockers) > 0:
			return fault.New(fault.CutoverBlocked, fmt.Sprintf("nothing was changed; blockers: %d", len(plan.Blockers)), "apply their remedies, and run the command again")
		case v.DryRun:
			return nil
		}
		return v.confirm(people)("\nThe application's writes will stop for a moment, and then go to the new primary.")
	}
	if !v.DryRun {
		out.Switched, err = pipeline.Cutover(p.ctx, request, approve)
		return err
	}
	plan, err := pipeline.PlanCutover(p.ctx, request)
	if err != nil {
		return err
	}
	return approve(plan)
}

func (o cutoverOutput) Print(w io.Writer) {
	if o.Finished {
		fmt.Fprintln(w, "The way back has ended. The daemons go on watching the old primary's fence until you stop them.")
	}
	s := o.Switched
	if s == nil {
		return
	}
	fmt.Fprintf(w, "%s is the primary.", report.Plain(s.Primary))
	if s.WritesStoppedSeconds > 0 {
		fmt.Fprintf(w, " Writes were stopped for %.3f s.", s.WritesStoppedSeconds)
	}
	fmt.Fprintln(w)
	switch {
	case s.Replicating:
		fmt.Fprintln(w, "It is being replicated to the old primary.")
	case o.Plan.WayBack:
		fmt.Fprintln(w, "No instance replicates it to the old primary yet: see that `replicatord run` is running.")
	}
}

type cutoverPlan struct{ *admin.CutoverPlan }

func (c cutoverPlan) Print(w io.Writer) {
	wayBack := "no"
	if c.WayBack {
		wayBack = "yes"
	}
	fmt.Fprintf(w, "old primary\t%s\nnew primary\t%s\ntables\t%d\nfence\t%s\nway back\t%s\n\n", report.Plain(c.From), report.Plain(c.To), c.Tables, c.Fence, wayBack)
	for i, step := range c.Steps {
		fmt.Fprintf(w, "%2d. On %s: %s\n", i+1, report.Plain(step.Server), step.What)
		for _, statement := range step.SQL {
			for line := range strings.Lines(statement + ";") {
				fmt.Fprintf(w, "      %s\n", report.Plain(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
			}
		}
		if step.Command != "" {
			fmt.Fprintf(w, "      $ %s\n", report.Plain(step.Command))
		}
	}
	for _, risk := range c.Risks {
		fmt.Fprintln(w)
		report.PrintFault(w, "to accept", risk)
	}
	for _, blocker := range c.Blockers {
		fmt.Fprintln(w)
		report.PrintFault(w, "BLOCKER", blocker)
	}
	fmt.Fprintf(w, "\nblockers: %d, to accept: %d\n", len(c.Blockers), len(c.Risks))
}
