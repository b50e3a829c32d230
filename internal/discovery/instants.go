package discovery

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/condition"
)

// ResolveTimes finds the moments that the times in the filters stand for in one of the source's time zones. A SELECT in that zone
// compares a TIMESTAMP with them, and a row's cells are in UTC.
func (l *Lister) ResolveTimes(ctx context.Context, zone string) error {
	instants := map[string]string{}
	for _, p := range l.Tables.Rules.Tables {
		if p.Settings == nil {
			continue
		}
		for _, local := range p.Settings.LocalTimes() {
			if _, resolved := instants[local]; resolved {
				continue
			}
			var err error
			if instants[local], err = l.instant(ctx, zone, local); err != nil {
				return err
			}
		}
	}
	l.Tables.Instants = instants
	return nil
}

// instant returns a local time in UTC. It returns "" for one that the clocks skip or show twice.
func (l *Lister) instant(ctx context.Context, zone, local string) (inUTC string, _ error) {
	const day = 24 * time.Hour
	// A server converts only within the range of a TIMESTAMP, and no value beyond it is compared with the result.
	offsetsAt := func(moments ...time.Time) ([]time.Duration, error) {
		for i, moment := range moments {
			moments[i] = time.Unix(min(max(moment.Unix(), int64(day.Seconds())), math.MaxInt32-int64(day.Seconds())), 0)
		}
		return l.Source.ZoneOffsets(ctx, zone, moments)
	}
	shown, _ := time.Parse(condition.MomentLayout, local) // The condition has checked it.
	around, err := offsetsAt(shown.Add(-day), shown.Add(day))
	around = slices.Compact(around)
	found := 0
	for i := 0; i < len(around) && err == nil; i++ {
		candidate, actual := shown.Add(-around[i]), around[i:i+1]
		if len(around) > 1 {
			actual, err = offsetsAt(candidate)
		}
		if slices.Equal(actual, around[i:i+1]) && candidate.Year() <= 9999 {
			inUTC, found = candidate.Format(condition.MomentLayout), found+1
		}
	}
	if found != 1 {
		return "", err
	}
	return inUTC, err
}
