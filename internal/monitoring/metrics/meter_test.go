package metrics

import (
	"fmt"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
)

func TestTableLabelsAreBounded(t *testing.T) {
	m := New("p", "v")
	for n := range 5000 {
		m.Rows(fmt.Sprint("d.t", n), Changes{Inserts: 1})
	}
	if series, rest := testutil.CollectAndCount(m.rows), testutil.ToFloat64(m.rows.WithLabelValues(otherTables, "insert")); series != 4*1001 || rest != 4000 {
		t.Errorf("there are %d series, and %v rows of other tables", series, rest)
	}
}
