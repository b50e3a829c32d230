package cell

import (
	"math"
	"strconv"

	"github.com/replicatord/replicatord/pkg/schema"
)

// Digits is how a FLOAT(M,D) or DOUBLE(M,D) column rounds and clips a number that is assigned to it.
//
// Such a column can still hold any float. ALTER TABLE … MODIFY keeps the values that a plain
// column had, and on MySQL so does INSERT … SELECT.
type Digits struct {
	// scale is 10 to the power of D.
	scale, largest float64
	single         bool
}

// DigitsOf returns nil for any other column.
func DigitsOf(c *schema.Column) *Digits {
	if c.Kind != schema.Float && c.Kind != schema.Double || c.Scale < 0 {
		return nil
	}
	d := &Digits{scale: powerOfTen(c.Scale), single: c.Kind == schema.Float}
	if d.largest = powerOfTen(max(int(c.Size)-c.Scale, 0)) - 1/d.scale; d.single {
		d.largest = min(d.largest, math.MaxFloat32)
	}
	return d
}

// powerOfTen is the nearest double, which math.Pow10 does not always give.
func powerOfTen(n int) float64 {
	power, _ := strconv.ParseFloat("1e"+strconv.Itoa(n), 64)
	return power
}

// store repeats the servers' arithmetic step by step. They warn unless the number fits.
func (d *Digits) store(number float64) (stored float64, fits bool) {
	whole := math.Floor(number)
	stored = whole + math.RoundToEven((number-whole)*d.scale)/d.scale
	if math.Abs(stored) > d.largest {
		return 0, false
	}
	if d.single {
		stored = float64(float32(stored))
	}
	return stored, true
}

func (d *Digits) gives(number, wanted float64) bool {
	stored, fits := d.store(number)
	return fits && math.Float64bits(stored) == math.Float64bits(wanted)
}

// Keeps reports whether the column stores a printed float as it is.
func (d *Digits) Keeps(value []byte) bool {
	number, _ := strconv.ParseFloat(string(value), 64)
	return d.gives(number, number)
}

// Assignable returns a number that the column stores as the printed float, or nil if there is none.
// That is nearly always the float itself. But the largest number that a FLOAT admits may round up past
// itself, and with 16 digits or so the rounding can move a number that it has rounded before.
func (d *Digits) Assignable(value []byte) []byte {
	wanted, _ := strconv.ParseFloat(string(value), 64)
	if d.gives(wanted, wanted) {
		return value
	}
	const reach = 4
	near := math.Copysign(min(math.Abs(wanted), d.largest), wanted)
	magnitude := max(math.Abs(near), near-math.Floor(near)) // a negative number is rounded by its distance from the whole one below
	step := math.Nextafter(magnitude, math.Inf(1)) - magnitude
	for steps := -reach; steps <= reach; steps++ {
		if number := near + float64(steps)*step/2; d.gives(number, wanted) {
			return strconv.AppendFloat(nil, number, 'g', -1, 64)
		}
	}
	return nil
}
