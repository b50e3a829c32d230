package source

import (
	"testing"

	"github.com/replicatord/replicatord/internal/encoding/gtid"
	"github.com/replicatord/replicatord/pkg/position"
)

func TestMariaDBHistory(t *testing.T) {
	h := history{head: position.Position{Mode: position.MariaDBGTID, GTIDs: "0-1-4,5-2-9"}}
	h.logged, _ = gtid.ParseList("0-2-6,0-1-4,5-2-9")
	h.applied, _ = gtid.ParseList("0-1-4,5-3-8,6-3-1")
	for gtids, want := range map[string]bool{
		"": true, "0-1-4": true, "0-2-6": true, "0-1-3,5-3-8": true,
		"0-1-5": false, "0-2-7": false, "0-3-1": false, "6-3-1": false,
	} {
		if h.holds(position.Position{Mode: position.MariaDBGTID, GTIDs: gtids}) != want {
			t.Errorf("holds %q: want %t", gtids, want)
		}
	}
}
