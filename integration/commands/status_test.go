package commands

import (
	"syscall"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

func TestWaitAndStatus(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write(harness.TwoTables)
	harness.Contains(t, f.Exits(f.Launch(nil, "status"), 1).Stderr.String(), "no_state")
	harness.Contains(t, f.Exits(f.Launch(nil, "wait", "--timeout", "3s"), 1).Stderr.String(), "timeout", "has not begun")
	early := f.Launch(nil, "wait")
	p := f.Start()
	f.Exits(early, 0)
	f.Equal()
	if s := f.Status(); s.State != "following" || s.Leader == "" || s.Name != f.Database || s.Error != nil || len(s.Tables) != 2 {
		t.Fatalf("status is %+v", s)
	}
	harness.Contains(t, f.Exits(f.Launch(nil, "status"), 0).Stdout.String(), "following", f.Database+".a", "live")
	p.Signal(syscall.SIGINT)
	f.Exits(p, 0)
	f.Eventually("the lease is free", func() bool { return f.Status().State == "stopped" })
	f.Write("UPDATE a SET v=2")
	harness.Contains(t, f.Exits(f.Launch(nil, "wait", "--timeout", "1s"), 1).Stderr.String(), "no instance is running")
	if s := f.Status(); s.LagSeconds < 1 {
		t.Fatalf("the lag does not grow while nothing runs: %+v", s)
	}
}
