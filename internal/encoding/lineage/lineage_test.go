package lineage

import (
	"reflect"
	"testing"

	"github.com/replicatord/replicatord/pkg/schema"
)

// Pipelines of different releases must read each other's markers.
func TestMarkerStays(t *testing.T) {
	name := schema.Name{Database: "shop", Table: "Orders"}
	m := Marker{Written: Set{Table(name): true}, Visited: Set{Place("a", name): true, Place("b", name): true}}
	const want = "replicatord_lineage_c8383751e6d0_590f4ab366d06a740e9fd53c"
	if got := m.String(); got != want || !IsMarker(got) || !reflect.DeepEqual(Parse(got), m) {
		t.Errorf("got %s, which reads as %v", got, Parse(got))
	}
}

func TestNoMarker(t *testing.T) {
	if text := (Marker{Visited: Set{"x": true}}).String(); text != "" || IsMarker("before_update") {
		t.Errorf("a transaction without tables has the marker %q, or a user's savepoint is one", text)
	}
	if m := Parse(prefix + "abc"); len(m.Written)+len(m.Visited) > 0 {
		t.Errorf("a name that is cut short reads as %v", m)
	}
}
