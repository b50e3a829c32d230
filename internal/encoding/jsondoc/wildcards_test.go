package jsondoc

import (
	"slices"
	"testing"
)

func TestDoubtPlaces(t *testing.T) {
	// The root; then a, b, d, and c; then the two cells of a, and the one of the inner array.
	places, total := DoubtPlaces([]byte(`{"a": [[1], 2], "b": {"c": 3}, "d": "text"}`))
	if !slices.Equal(places, []int{7, 6, 4}) || total != 8 {
		t.Errorf("got %v of %d", places, total)
	}
	if places, total = DoubtPlaces([]byte("1.5")); !slices.Equal(places, []int{0}) || total != 1 {
		t.Errorf("got %v of %d for a scalar", places, total)
	}
}
