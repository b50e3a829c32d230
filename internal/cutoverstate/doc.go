// Package cutoverstate holds what each of the two servers records of a cutover, and every legal change of that record. It does no I/O.
package cutoverstate
