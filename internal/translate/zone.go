package translate

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/pkg/schema"
)

// An event names its session's time zone, but SYSTEM and a zone's name mean what each server's host or tables make of them. So
// both servers are asked for the zone's offsets at some moments, and the statement runs under a zone that gives the source's.

// Zone is the time zone under which the target runs a statement.
type Zone struct {
	// Name is a value for time_zone.
	Name string
	// StandIn is set if Name is a fixed offset in the place of a zone whose offset varies. Shifted is then another offset.
	StandIn bool
	Shifted string
	// FitsClock and FitsLiterals say whether a stand-in is right for the statement's own time, and for all dates that it holds.
	FitsClock, FitsLiterals bool
}

var leadingDate = regexp.MustCompile(`^\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d)?`)

// literalMoments returns the first and the last moment that each date in the statement can stand for, in any zone.
func (d DDL) literalMoments() (moments []time.Time) {
	const furthestEast, furthestWest = 14 * time.Hour, 12 * time.Hour
	for _, t := range d.Tokens {
		for _, layout := range []string{time.DateTime, time.DateOnly} {
			if local, err := time.Parse(layout, leadingDate.FindString(t.Text)); err == nil && t.Kind == ddl.String {
				moments = append(moments, local.Add(-furthestEast), local.Add(furthestWest))
			}
		}
	}
	return moments
}

// ZoneSamples returns the moments at which ChooseZone needs a zone's offsets: the statement's own, those of its dates, each week
// of the years around it, and both halves of each year that a TIMESTAMP can hold.
func (d DDL) ZoneSamples() []time.Time {
	moments := append([]time.Time{d.Logged.Time}, d.literalMoments()...)
	for week := -52; week <= 52; week++ {
		moments = append(moments, d.Logged.Time.AddDate(0, 0, 7*week))
	}
	for year := 1970; year < 2038; year++ {
		winter := time.Date(year, time.January, 15, 0, 0, 0, 0, time.UTC)
		moments = append(moments, winter, winter.AddDate(0, 6, 0))
	}
	return moments
}

// ChooseZone takes the offsets of the statement's zone at its ZoneSamples. The target's are nil if it does not know that zone.
func (d DDL) ChooseZone(source, target []time.Duration) Zone {
	switch {
	case slices.Equal(source, target):
		return Zone{Name: d.Logged.Session.TimeZone}
	case slices.Min(source) == slices.Max(source):
		return Zone{Name: offsetName(source[0])}
	}
	offset, literals := source[0], source[1:1+len(d.literalMoments())]
	fitsLiterals := len(literals) > 0 && slices.Min(literals) == slices.Max(literals) && !d.Has("INTERVAL")
	if fitsLiterals {
		offset = literals[0]
	}
	shifted := offset - time.Hour
	if offset < 0 {
		shifted = offset + time.Hour
	}
	return Zone{Name: offsetName(offset), StandIn: true, Shifted: offsetName(shifted), FitsClock: offset == source[0], FitsLiterals: fitsLiterals}
}

// UnknownZone stands in for a zone whose offsets cannot be asked for. It fits no moment.
func UnknownZone() Zone {
	return Zone{Name: offsetName(0), StandIn: true, Shifted: offsetName(-time.Hour)}
}

func offsetName(offset time.Duration) string {
	sign, minutes := "+", int(offset.Abs().Minutes())
	if offset < 0 {
		sign = "-"
	}
	return fmt.Sprintf("%s%02d:%02d", sign, minutes/60, minutes%60)
}

// Misconverts reports whether an ALTER TABLE may give existing rows other values under this zone than under the source's.
func (z Zone) Misconverts(d DDL, before, after *schema.Table) bool {
	if !z.StandIn {
		return false
	}
	has := func(holds func(schema.Column) bool) bool {
		return slices.ContainsFunc(before.Columns, holds) || slices.ContainsFunc(after.Columns, holds)
	}
	zoned := d.Has("UNIX_TIMESTAMP", "FROM_UNIXTIME", "CONVERT_TZ") || has(func(c schema.Column) bool { return c.Kind == schema.Timestamp })
	// A server that rebuilds a table computes its stored columns again.
	computes := d.ComputesValues(before, after) != "" || has(func(c schema.Column) bool { return c.Generation == schema.Stored })
	return zoned && computes || !z.FitsClock && d.ReadsClock(before, after)
}
