package invariant

import "testing"

func TestAssert(t *testing.T) {
	panicOf := func(holds bool) (text any) {
		defer func() { text = recover() }()
		Assert(holds, "it holds")
		return nil
	}
	if got := panicOf(true); got != nil {
		t.Errorf("an invariant that holds panics with %v", got)
	}
	if got := panicOf(false); got != "it holds" {
		t.Errorf("a broken invariant panics with %v", got)
	}
	Enabled = false
	defer func() { Enabled = true }()
	if got := panicOf(false); got != nil {
		t.Errorf("a normal build panics with %v", got)
	}
}
