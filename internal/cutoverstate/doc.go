// Package cutoverstate holds what each of the two servers records of a cutover, and every legal change of that record. It does no I/O.
//
// A [Switch] makes the pipeline's target the new primary, and its source the old one. Going back is another switch, of the pipeline
// that runs the other way. Each server has one [Record] for a pipeline, and goes through phases of its own:
//
//	new primary:  requested ─▶ begun ─▶ committed ─▶ opened ─▶ releasing ─▶ (primary)
//	                  │          └────▶ undoing ─▶ (as before)
//	                  └─▶ (as before)
//	old primary:  staged ─▶ fencing ─▶ (replica, or as before)
//
// The step from begun to committed is the commit point. A record is replaced only if it is still as it was read, so of that step
// and the one to undoing, exactly one succeeds.
package cutoverstate
