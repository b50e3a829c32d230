package simulator

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

const (
	sourceDatabase = "shop"
	tableCollation = "utf8mb4_bin"
	// Each transaction takes this many bytes of the binlog.
	transactionBytes = 100
)

// transaction is one entry of the binlog.
type transaction struct {
	// number is its place in the binlog, from 1. It is the originSequence-th transaction of the server where it began.
	number, origin, originSequence int
	// gtids is the set after it.
	gtids string

	changes   []rowChange
	statement string
	// prepares names the XA transaction whose rows these are, if they wait for an XA COMMIT.
	prepares string
	// followsCrash is set for the first entry after a crash.
	followsCrash bool
	// rotations counts the files before its own.
	rotations int

	// tables is what a reader sees once it is visible.
	tables              database
	loggedAt, visibleAt time.Time
}

type rowChange struct {
	table         schema.Name
	layout        *layout
	before, after row
}

// sourceServer is the source. After a failover it is another server with the same history, or with most of it.
type sourceServer struct {
	hasGTIDs bool
	// rotates is set if each restart begins a file. Offsets go on from one file to the next.
	rotates bool
	// hiddenUntil is when the instances can reach it again.
	hiddenUntil time.Time
	// generation counts the failovers, and epoch all events that end every connection.
	generation, epoch int
	log               []*transaction
	// setUp counts the transactions that made the first tables. No failover loses those.
	setUp int
	// purged counts the transactions that the binlog no longer has.
	purged int
	// known holds every transaction that any generation has logged, by the text of the position after it.
	known map[string]*transaction
	// prepared holds the XA transactions that wait for their outcome.
	prepared []*transaction
}

func newSourceServer(hasGTIDs bool) *sourceServer {
	s := &sourceServer{hasGTIDs: hasGTIDs, known: map[string]*transaction{}}
	s.append(&transaction{tables: database{}}, 0)
	return s
}

func uuid(generation int) string { return fmt.Sprintf("00000000-0000-0000-0000-%012d", generation+1) }

func (s *sourceServer) info() server.Info {
	return server.Info{Version: 80402, Identity: uuid(s.generation), Instance: uuid(s.generation) + " source"}
}

// last is the newest transaction. Writers see its tables, even before readers do.
func (s *sourceServer) last() *transaction { return s.log[len(s.log)-1] }

// append logs a transaction. It becomes visible after a delay, and not before those ahead of it.
func (s *sourceServer) append(t *transaction, delay time.Duration) {
	t.number, t.origin, t.originSequence = len(s.log)+1, s.generation, 1
	t.loggedAt = time.Now()
	t.visibleAt = t.loggedAt.Add(delay)
	earlier := ""
	if len(s.log) > 0 {
		last := s.last()
		earlier = last.gtids + ","
		if t.rotations = last.rotations; t.followsCrash && s.rotates {
			t.rotations++
		}
		if last.origin == t.origin {
			t.originSequence, earlier = last.originSequence+1, last.gtids[:strings.LastIndex(last.gtids, ",")+1]
		}
		if last.visibleAt.After(t.visibleAt) {
			t.visibleAt = last.visibleAt
		}
	}
	t.gtids = fmt.Sprintf("%s%s:1-%d", earlier, uuid(t.origin), t.originSequence)
	s.log = append(s.log, t)
	s.known[key(s.after(t.number))] = t
}

// settle makes every transaction visible.
func (s *sourceServer) settle() {
	now := time.Now()
	for _, t := range s.log[s.visible():] {
		t.visibleAt = now
	}
}

// visible counts the transactions that readers see.
func (s *sourceServer) visible() int {
	n, now := len(s.log), time.Now()
	for s.log[n-1].visibleAt.After(now) {
		n--
	}
	return n
}

// shown returns the tables as readers see them.
func (s *sourceServer) shown() database { return s.log[s.visible()-1].tables }

// after returns the position after so many transactions.
func (s *sourceServer) after(n int) position.Position {
	p := position.Position{Mode: position.File, Server: uuid(s.generation), File: "binlog.000001", Offset: uint64(n * transactionBytes)}
	if n > 0 && s.log[n-1].rotations > 0 {
		p.File = fmt.Sprintf("binlog.%06d", 1+s.log[n-1].rotations)
	}
	if s.hasGTIDs && n > 0 {
		p.Mode, p.GTIDs = position.GTID, s.log[n-1].gtids
	}
	return p
}

// head is the end of the binlog. As on MySQL, its GTIDs are only those that are visible.
func (s *sourceServer) head() position.Position {
	p := s.after(len(s.log))
	if s.hasGTIDs {
		p.GTIDs = s.log[s.visible()-1].gtids
	}
	return p
}

func key(p position.Position) string {
	if p.Mode == position.GTID {
		return p.GTIDs
	}
	return p.Server + ":" + strconv.FormatUint(p.Offset, 10)
}

// locate returns how many of this server's transactions lie before a position. It fails if the server has another history.
func (s *sourceServer) locate(p position.Position) (int, error) {
	if p.Mode == position.File && p.Server == uuid(s.generation) && int(p.Offset)/transactionBytes <= len(s.log) {
		return int(p.Offset) / transactionBytes, nil
	}
	if t := s.known[key(p)]; p.Mode == position.GTID && t != nil && t.number <= len(s.log) && s.log[t.number-1] == t {
		return t.number, nil
	}
	return 0, fault.New(fault.SourceChanged, "the source lacks a part of "+p.String(), "run `replicatord refresh --all --in-place`")
}

// checkNotPurged fails unless the binlog has all after so many transactions.
func (s *sourceServer) checkNotPurged(n int) error {
	if n < s.purged {
		return fault.New(fault.BinlogUnavailable, "the source has purged the binlog that is needed", "run `replicatord refresh --all --in-place`")
	}
	return nil
}

// failOver puts a replica in the source's place, which lacks the last few transactions.
func (s *sourceServer) failOver(lost int) {
	s.generation++
	s.epoch++
	s.log = slices.Clip(s.log[:len(s.log)-lost])
	s.settle()
	s.prepared = nil
	for _, t := range s.log {
		s.known[key(s.after(t.number))] = t
		s.noteXA(t)
	}
	s.purged = min(s.purged, len(s.log))
}

// noteXA keeps the list of prepared transactions up to date.
func (s *sourceServer) noteXA(t *transaction) {
	if t.prepares != "" {
		s.prepared = append(s.prepared, t)
	} else if strings.HasPrefix(t.statement, "XA") {
		s.prepared = slices.DeleteFunc(s.prepared, func(p *transaction) bool { return strings.HasSuffix(t.statement, " "+p.prepares) })
	}
}
