package store

import (
	"bytes"
	"errors"
	"time"

	"github.com/replicatord/replicatord/internal/encoding/gtid"
	"github.com/replicatord/replicatord/internal/encoding/logevent"
)

// stage is where in a file its last event has left off.
type stage uint8

const (
	beforeFormat stage = iota
	// beforeGTIDs lasts until the event that lists the earlier files' GTIDs. Together with the format description it is the file's head.
	beforeGTIDs
	betweenTransactions
	// beforeStatement follows a GTID. The next statement is BEGIN, or the whole transaction.
	beforeStatement
	beforeCommit
	// rotated follows the event that names the next file.
	rotated
)

var errMalformed = errors.New("an event is malformed or out of place")

// framing follows one file's events far enough to know where its transactions end, and which GTIDs they have.
type framing struct {
	stage        stage
	checksumming logevent.Checksumming
	created      uint32
	// Either set or state is in use, by the flavor. They hold whole transactions only.
	set        *gtid.Set
	state      gtid.List
	lastCommit time.Time

	begin     logevent.Begin
	beginKind logevent.Kind
	origins   logevent.Origins
}

// longestControlStatement bounds an event with BEGIN, COMMIT or the like, whose session variables take at most 64 KiB.
const longestControlStatement = 66 << 10

// needsBody reports whether follow reads more of an event than its header.
func needsBody(h logevent.Header) bool {
	return h.Kind.BeginsTransaction() || h.Kind == logevent.Format || h.Kind == logevent.PreviousGTIDs || h.Kind == logevent.GTIDList ||
		h.Kind == logevent.Query && h.Size <= longestControlStatement
}

// atBoundary reports whether the file may be committed up to the last event. A Rotate waits for the head of the file that it
// names, so that no reader is ever sent to a file that is not there.
func (f *framing) atBoundary() bool { return f.stage == betweenTransactions }

// follow takes the next event. Raw is all of it if needsBody says so.
func (f *framing) follow(h logevent.Header, raw []byte) error {
	e := logevent.Event{Header: h}
	if needsBody(h) {
		e.Body = f.checksumming.Body(raw)
	}
	switch f.stage {
	case beforeFormat:
		var ok bool
		if f.checksumming, ok = e.Checksumming(); !ok || h.Kind != logevent.Format {
			return errMalformed
		}
		f.created, f.stage = h.Time, beforeGTIDs
		return nil
	case beforeGTIDs:
		return f.followHead(e)
	case betweenTransactions:
		return f.followOutside(e)
	case beforeStatement, beforeCommit:
		return f.followInside(e)
	default:
		return errMalformed
	}
}

func (f *framing) followHead(e logevent.Event) error {
	var ok bool
	switch e.Kind {
	case logevent.StartEncryption:
		return nil
	case logevent.PreviousGTIDs:
		f.set, ok = logevent.DecodeSet(e.Body)
	case logevent.GTIDList:
		f.state, ok = e.GTIDList()
	default:
	}
	if !ok {
		return errMalformed
	}
	f.stage = betweenTransactions
	return nil
}

func (f *framing) followOutside(e logevent.Event) error {
	if e.Kind == logevent.Rotate {
		f.stage = rotated
	}
	if !e.Kind.BeginsTransaction() {
		return nil
	}
	var ok bool
	if f.begin, ok = e.Begin(); !ok || (e.Kind == logevent.MariaDBGTID) != (f.set == nil) {
		return errMalformed
	}
	f.beginKind, f.stage = e.Kind, beforeStatement
	if f.begin.Explicit {
		f.stage = beforeCommit
	}
	return nil
}

func (f *framing) followInside(e logevent.Event) error {
	var ends bool
	switch e.Kind {
	case logevent.XID, logevent.XAPrepare, logevent.Payload:
		ends = true
	case logevent.CompressedQuery, logevent.ExecuteLoad, logevent.Incident:
		ends = f.stage == beforeStatement
	case logevent.Query:
		switch text := statementOf(e); {
		case f.stage == beforeCommit:
			ends = string(text) == "COMMIT" || string(text) == "ROLLBACK" || bytes.HasPrefix(text, []byte("XA ROLLBACK"))
		case string(text) == "BEGIN" || bytes.HasPrefix(text, []byte("XA START")):
			f.stage = beforeCommit
		default:
			ends = true
		}
	default:
		if e.Kind.BeginsTransaction() || e.Kind == logevent.Rotate || e.Kind == logevent.Format {
			return errMalformed
		}
	}
	if ends {
		f.commit()
	}
	return nil
}

func (f *framing) commit() {
	f.stage, f.lastCommit = betweenTransactions, f.begin.Committed
	switch f.beginKind {
	case logevent.AnonymousGTID:
	case logevent.MariaDBGTID:
		f.state = f.state.With(f.begin.ID.MariaDB())
	default:
		f.set.Add(f.origins.MySQL(f.begin.ID))
	}
}

// statementOf returns nothing for an event whose body was not read.
func statementOf(e logevent.Event) []byte {
	in := logevent.Fields{Rest: e.Body}
	in.Bytes(8) // the thread and the duration
	databaseSize := in.Uint(1)
	in.Bytes(2) // the error code
	in.Bytes(in.Uint(2) + databaseSize + 1)
	return in.Rest
}

// gtids has the form of Generation.GTIDs.
func (f *framing) gtids() string {
	if f.set != nil {
		return f.set.String()
	}
	return f.state.Latest().String()
}

// framingAt returns the framing of an open file that is committed up to a boundary.
func framingAt(g *Generation, checksumming logevent.Checksumming, lastCommit time.Time) framing {
	f := framing{stage: betweenTransactions, checksumming: checksumming, created: g.Open.Created, lastCommit: lastCommit}
	if g.MariaDB() {
		f.state, _ = gtid.ParseList(g.GTIDs)
	} else {
		f.set, _ = gtid.ParseSet(g.GTIDs)
	}
	return f
}
