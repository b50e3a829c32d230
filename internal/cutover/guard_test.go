package cutover

import (
	"testing"

	"github.com/replicatord/replicatord/internal/cutoverstate"
)

// Both servers record the same switch, and an address may be moved from one to the other.
func TestAGuardFencesOnlyTheOldPrimary(t *testing.T) {
	g := Guard{Last: cutoverstate.Switch{ID: "1", WayBack: true}}
	for role, want := range map[cutoverstate.Role]bool{cutoverstate.Replica: true, cutoverstate.Primary: false} {
		if got := g.isResponsibleFor(cutoverstate.Record{Role: role, Last: &g.Last}); got != want {
			t.Errorf("for the %s: %t", role, got)
		}
	}
}
