package cell

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/replicatord/replicatord/pkg/schema"
)

func TestAssignable(t *testing.T) {
	for _, c := range []struct {
		kind       schema.Kind
		value      string
		assignable bool
	}{
		{schema.Double, "1.23", true}, {schema.Double, "999.99", true}, {schema.Double, "0", true},
		{schema.Double, "1.23456", false}, {schema.Double, "123456.78", false}, {schema.Double, "-0", false},
		{schema.Float, "1.2300000190734863", true}, {schema.Float, "1.2345600128173828", false},
	} {
		if got := DigitsOf(&schema.Column{Kind: c.kind, Size: 5, Scale: 2}).Assignable([]byte(c.value)); (got != nil) != c.assignable {
			t.Errorf("%s: got %q", c.value, got)
		}
	}
}

// MariaDB can get only assignable values, so whatever an ordinary assignment has stored must be one.
func TestAssignedValuesAreAssignable(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 100_000 {
		c := schema.Column{Kind: []schema.Kind{schema.Float, schema.Double}[r.IntN(2)], Scale: r.IntN(31)}
		whole := r.IntN(20)
		c.Size = int64(c.Scale + whole)
		d := DigitsOf(&c)
		number := (2*r.Float64() - 1) * math.Pow10(whole-r.IntN(24))
		if r.IntN(20) == 0 {
			number = math.Copysign(d.largest, number)
		}
		stored, fits := d.store(number)
		if value := strconv.AppendFloat(nil, stored, 'g', -1, 64); fits && d.Assignable(value) == nil {
			t.Fatalf("%+v stores %v as %s, which is not assignable", c, number, value)
		}
	}
}
