//go:build race || hooks

package invariant

const tagged = true
