package intake

import (
	"slices"
	"testing"

	"github.com/replicatord/replicatord/internal/relay/storetest"
	"github.com/replicatord/replicatord/pkg/position"
)

func TestSeam(t *testing.T) {
	for _, c := range []struct {
		before, logged string
		gap            bool
	}{
		{"", "0-1-4,0-1-5,0-1-9", false},
		{"", "0-1-6", false},
		{"", "0-3-9,0-1-5", false},
		{"0-1-5", "0-1-9", false},
		{"", "1-1-9,0-1-7", true},
	} {
		b := storetest.NewBinlog(true, 2, c.before).Commit(c.logged, 1)
		s := newSeam(position.Position{Mode: position.MariaDBGTID, GTIDs: "0-1-5"}, b.Origin)
		if got := slices.ContainsFunc(b.Files[0].Events, func(raw []byte) bool { return s.revealsGap(true, raw) }); got != c.gap {
			t.Errorf("%+v gives %t", c, got)
		}
	}
}
