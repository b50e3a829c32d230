package server

import (
	gomysql "github.com/go-mysql-org/go-mysql/mysql"
)

// Outcome is what a server's OK packet says of a statement. go-sql-driver drops it for the statements of a Script.
type Outcome struct {
	// Affected counts, for an UPDATE, the rows that were found, even if they had the new values already.
	Affected int
	// Warnings stops counting at 65,535.
	Warnings int
}

// LastOutcome returns where the outcome of the last statement without a result is kept. While a Script's reader runs, that is
// the last such statement before the reader's query. It is nil for a session from Adopt, whose packets do not pass through here.
func (c *Conn) LastOutcome() *Outcome { return c.lastOutcome }

// longestOKStart is the size of an OK packet up to its count of warnings, with both numbers at their longest.
const longestOKStart = 1 + 9 + 9 + 2 + 2

// note is given the start of a payload that is not a row. Of those, only an OK begins with a zero.
func (o *Outcome) note(start []byte) {
	if len(start) == 0 || start[0] != gomysql.OK_HEADER {
		return
	}
	in := payloadReader{rest: start[1:]}
	affected := in.length()
	in.length() // the last insert id
	in.uint(2)  // the status
	*o = Outcome{Affected: int(affected), Warnings: int(in.uint(2))}
}
