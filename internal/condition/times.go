package condition

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// A date is compared as a text of this form, which sorts as a server sorts dates, even those that are not in the calendar.
const (
	zeroMoment = "0000-00-00 00:00:00.000000"
	// MomentLayout is that form for package time.
	MomentLayout = "2006-01-02 15:04:05.000000"
)

var (
	momentForm   = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)([-+]\d\d:\d\d)?)?$`)
	durationForm = regexp.MustCompile(`^(-?)(\d{1,3}):([0-5]\d)(?::([0-5]\d)(?:\.(\d{1,6}))?)?$`)
)

func wholeMoment(start string) string { return start + zeroMoment[min(len(start), len(zeroMoment)):] }

// readMoment returns a literal in the whole form, and its offset from UTC if it has one.
func readMoment(text string) (moment, offset string, valid bool) {
	parts := momentForm.FindStringSubmatch(text)
	if parts == nil {
		return "", "", false
	}
	moment = wholeMoment(parts[1] + " " + parts[2])
	_, err := time.Parse(MomentLayout, moment)
	return moment, parts[3], err == nil || moment == zeroMoment
}

// LocalTimes returns the strings of a condition that would name a time in the source's zone if a TIMESTAMP were compared with
// them. They are sorted, and have the MomentLayout.
func (c *Condition) LocalTimes() (moments []string) {
	c.root.walk(func(n *node) {
		if moment, offset, valid := readMoment(n.text); n.form == textLiteral && valid && offset == "" && moment != zeroMoment {
			moments = append(moments, moment)
		}
	})
	slices.Sort(moments)
	return slices.Compact(moments)
}

// times returns the family for a comparison with a temporal column.
func (b *binder) times(first *schema.Column) family {
	if first.Kind == schema.Time {
		return ordered[time.Duration]{order: cmp.Compare[time.Duration], operand: func(n *node) operand[time.Duration] { return b.duration(n, first) }}
	}
	return ordered[string]{order: strings.Compare, operand: func(n *node) operand[string] { return b.moment(n, first) }}
}

func (b *binder) moment(n *node, first *schema.Column) operand[string] {
	c, at := b.column(n)
	moment, offset, valid := readMoment(n.text)
	switch isInstant := first.Kind == schema.Timestamp; {
	case c != nil && (c.Kind == first.Kind || !isInstant && (c.Kind == schema.Date || c.Kind == schema.DateTime)):
		return stored(c, at, func(cell []byte) string { return wholeMoment(string(cell)) })
	case n.form == nullLiteral:
	case n.form != textLiteral || !valid || offset != "" && !isInstant:
		b.refuse(n, fmt.Sprintf("compare a %s with a column of its type, or with a date such as '2030-01-31' or '2030-01-31 12:00:00'", strings.ToUpper(first.Base)))
	case first.Kind == schema.Date && !strings.HasSuffix(moment, zeroMoment[len(time.DateOnly):]):
		b.refuse(n, "some servers drop the time of day where they compare a DATE; write the date alone")
	case b.fitsScale(n, moment[len(time.DateTime)+1:], first):
		if isInstant && moment != zeroMoment {
			moment = b.instant(n, moment, offset)
		}
		shown := moment
		if first.Kind == schema.Date {
			shown = moment[:len(time.DateOnly)]
		}
		return constant(server.String(strings.TrimSuffix(shown, ".000000")), moment)
	}
	return null[string]()
}

// instant returns a literal's time in UTC, which is the zone of a TIMESTAMP's cells.
func (b *binder) instant(n *node, moment, offset string) string {
	inUTC := b.scope.Instants[moment]
	if offset != "" {
		at, err := time.Parse(MomentLayout+"-07:00", moment+offset)
		if err != nil {
			b.refuse(n, "no time zone has this offset")
		}
		inUTC = at.UTC().Format(MomentLayout)
	}
	if inUTC == "" {
		b.refuse(n, "this is not known to be a single moment in the source's time zone; add its offset, as in '2030-01-31 12:00:00+01:00'")
	}
	return inUTC
}

// fitsScale refuses a fraction of a second that a column cannot hold, which some servers would round.
func (b *binder) fitsScale(n *node, fraction string, c *schema.Column) bool {
	fits := len(strings.TrimRight(fraction, "0")) <= c.Scale
	if !fits {
		b.refuse(n, fmt.Sprintf("column %s has %d digits after the seconds, and some servers would round the others", c.Name, c.Scale))
	}
	return fits
}

func parseDuration(text []byte) (d time.Duration) {
	digits, negative := strings.CutPrefix(string(text), "-")
	clock, fraction, _ := strings.Cut(digits, ".")
	for i, part := range strings.SplitN(clock, ":", 3) {
		count, _ := strconv.Atoi(part)
		d += time.Duration(count) * [...]time.Duration{time.Hour, time.Minute, time.Second}[i]
	}
	micros, _ := strconv.Atoi((fraction + "000000")[:6])
	if d += time.Duration(micros) * time.Microsecond; negative {
		return -d
	}
	return d
}

func (b *binder) duration(n *node, first *schema.Column) operand[time.Duration] {
	const longest = 839*time.Hour - time.Second
	c, at := b.column(n)
	switch parts := durationForm.FindStringSubmatch(n.text); {
	case c != nil && c.Kind == schema.Time:
		return stored(c, at, parseDuration)
	case n.form == nullLiteral:
	case n.form != textLiteral || parts == nil || parseDuration([]byte(n.text)).Abs() > longest:
		b.refuse(n, "compare a TIME with another, or with a time such as '12:00:00'")
	case b.fitsScale(n, parts[5], first): // As a plain string, IN would compare it as text on some servers.
		return constant(fmt.Sprintf("CAST(%s AS TIME(%d))", server.String(n.text), first.Scale), parseDuration([]byte(n.text)))
	}
	return null[time.Duration]()
}
