package report

import (
	"testing"
	"time"

	"github.com/replicatord/replicatord/internal/source"
)

func TestRetentionCountsRelays(t *testing.T) {
	const hour, week = time.Hour, 168 * time.Hour
	for name, c := range map[string]struct {
		ofSource *time.Duration
		held     []holding
		want     time.Duration
	}{
		"no relay has the position": {new(4 * hour), nil, 4 * hour},
		"a relay keeps up":          {new(4 * hour), []holding{{retention: week}}, week},
		"the source keeps longer":   {new(source.Forever), []holding{{retention: week, staleness: hour}}, source.Forever},
		"the source is unknown":     {nil, []holding{{retention: week, staleness: hour}}, week},
		// The source purges what the relay lacks in 3 hours, and the lag is 10.
		"a relay is stale":  {new(4 * hour), []holding{{retention: week, staleness: hour}}, 13 * hour},
		"the better of two": {new(4 * hour), []holding{{retention: week, staleness: hour}, {retention: 24 * hour}}, 24 * hour},
	} {
		s := Sample{Report: Report{ReplayLagSeconds: 10 * hour.Seconds()}, Retention: c.ofSource}
		if got := *s.counting(c.held).Retention; got != c.want {
			t.Errorf("%s: the retention is %s, want %s", name, got, c.want)
		}
	}
}
