// Package testhook names the points at which a test can crash, freeze or hold the process.
package testhook

// Hook is called at each named point. It is nil outside tests.
type Hook func(point string)

// At calls the hook, if there is one.
func (h Hook) At(point string) {
	if h != nil {
		h(point)
	}
}
