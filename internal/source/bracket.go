package source

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/position"
)

const (
	beginViewSQL        = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"
	snapshotPositionSQL = "SHOW STATUS LIKE 'Binlog_snapshot_%'"
	anonymousCountSQL   = "SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'"
	ownedSQL            = "SELECT @@global.gtid_owned, @@global.binlog_order_commits+0"
)

// Committing describes the transactions that MySQL may have logged, and not yet made visible.
// Each owns a GTID, or is counted as anonymous, from before it is logged until after it is visible.
type Committing struct {
	// Count is an upper bound on their number.
	Count int
	// Ordered is set if transactions become visible in the order of the binlog.
	Ordered bool
}

// Excludes reports whether a transaction must be visible, given how many others were logged after it
// before the count was taken. If it were still committing, all of those would be too.
func (c Committing) Excludes(loggedAfter int) bool {
	// A session that has also written a table without transactions logs two at once.
	return c.Count == 0 || c.Ordered && loggedAfter >= 2*c.Count
}

// Committing counts the transactions that are committing now. It is for MySQL only.
func (s *Source) Committing(ctx context.Context) (c Committing, err error) {
	var owned string
	if err := s.QueryRowContext(ctx, ownedSQL).Scan(&owned, &c.Ordered); err != nil {
		return c, fault.At("source", server.Explain(err))
	}
	status, err := server.Status(ctx, s.Conn.Conn, "Ongoing_anonymous_transaction_count")
	anonymous, _ := strconv.Atoi(status)
	c.Count = anonymous + countOwned(owned)
	return c, fault.At("source", err)
}

// countOwned counts the GTIDs in gtid_owned, each of which is followed by # and its thread.
func countOwned(owned string) int { return strings.Count(owned, "#") }

// XACommitsLate reports whether an XA COMMIT can be invisible although the server reports its
// position or GTID as committed. It can then also be overtaken by later transactions.
func (s *Source) XACommitsLate() bool { return xaCommitsLate(s.Info) }

// PreparedXA lists the XA transactions that are prepared or still committing, by the names
// that the binlog gives them. MySQL 8 lists them only to an account with XA_RECOVER_ADMIN.
func (s *Source) PreparedXA(ctx context.Context) (xids []string, permitted bool, err error) {
	const errResourceManager = 1401 // how MySQL 8 refuses the statement
	records, err := s.records(ctx, "XA RECOVER")
	if server.Number(err) == errResourceManager || fault.Is(err, fault.GrantMissing) {
		return nil, false, nil
	}
	for _, r := range records {
		xids = append(xids, xidName(r["formatID"], r["gtrid_length"], r["data"]))
	}
	return xids, true, err
}

func xidName(format, globalLength, data string) string {
	n, _ := strconv.Atoi(globalLength)
	n = max(0, min(n, len(data)))
	return fmt.Sprintf("x%x,x%x,%s", data[:n], data[n:], format)
}

// Bracket is what a server said right before and right after it opened a read view.
type Bracket struct {
	// Before and After are marks in the binlog. The view holds nothing that follows After.
	// On MySQL with GTIDs, it holds every GTID of Before.
	Before, After position.Position
	// Committing was counted between Before and the view.
	Committing Committing
	// Prepared lists the XA transactions of that moment, where those commit late.
	Prepared []string
	// Reported is set where After is the view's own position, as MariaDB reports it.
	Reported bool
}

// Exact reports whether the view is known to be at After, whatever the binlog holds.
func (b Bracket) Exact() bool {
	return b.Before.Passed(b.After) && b.Committing.Count == 0 && len(b.Prepared) == 0
}

// Logged identifies a transaction in the binlog.
type Logged struct {
	End position.Position
	// GTID is only read if the source's positions are MySQL GTID sets.
	GTID string
	// LateXID is the name in an XA COMMIT, on a server where those commit late.
	LateXID string
}

// Holds reports whether the view is sure to hold a transaction. At least loggedAfter others lie between it and Before.
func (b Bracket) Holds(t Logged, loggedAfter int) bool {
	switch {
	case b.Reported && t.LateXID == "":
		return b.After.Passed(t.End)
	case !b.Before.Passed(t.End) || slices.Contains(b.Prepared, t.LateXID):
		return false
	case b.Committing.Excludes(loggedAfter):
		return true
	}
	return b.Before.Mode == position.GTID && t.GTID != "" && b.Before.Covers(position.Position{Mode: position.GTID, GTIDs: t.GTID})
}

// Batcher sends statements to the source in one packet, and returns the rows of each.
type Batcher func(statements ...string) ([][][]string, error)

// BeginView opens a read view on the batcher's session, in place of any that it has. The marks go
// in the same packet, so that they are close together however slow the link is.
func (s *Source) BeginView(run Batcher, listXA bool) (b Bracket, err error) {
	mark := s.Info.BinlogStatusSQL()
	if s.Info.MariaDB {
		mark = snapshotPositionSQL
	}
	statements := []string{"ROLLBACK", mark}
	if !s.Info.MariaDB {
		statements = append(statements, ownedSQL)
	}
	if !s.Info.MariaDB && s.Mode() == position.File {
		statements = append(statements, anonymousCountSQL)
	}
	if listXA {
		statements = append(statements, "XA RECOVER")
	}
	results, err := run(append(statements, beginViewSQL, mark)...)
	if err != nil {
		return b, fault.At("source", err)
	}
	rowsOf := func(statement string) [][]string {
		if at := slices.Index(statements, statement); at >= 0 {
			return results[at]
		}
		return nil
	}
	b = Bracket{Before: s.markOf(rowsOf(mark)), After: s.markOf(results[len(results)-1]), Reported: s.Info.MariaDB}
	if b.Before.File == "" || b.After.File == "" {
		return b, s.Info.Service.NoBinlog()
	}
	b.Committing.Ordered = s.Info.MariaDB
	for _, row := range rowsOf(ownedSQL) {
		b.Committing = Committing{Count: countOwned(field(row, 0)), Ordered: field(row, 1) == "1"}
	}
	for _, row := range rowsOf(anonymousCountSQL) {
		anonymous, _ := strconv.Atoi(field(row, 1))
		b.Committing.Count += anonymous
	}
	for _, row := range rowsOf("XA RECOVER") {
		b.Prepared = append(b.Prepared, xidName(field(row, 0), field(row, 1), field(row, 3)))
	}
	return b, nil
}

// markOf reads the result of SHOW BINARY LOG STATUS, or of MariaDB's snapshot position.
func (s *Source) markOf(rows [][]string) position.Position {
	p := position.Position{Mode: position.File, Server: s.Info.Identity}
	for _, row := range rows {
		switch name := field(row, 0); {
		case !s.Info.MariaDB:
			p.Mode, p.File, p.GTIDs = s.Mode(), name, strings.ReplaceAll(field(row, 4), "\n", "")
			p.Offset, _ = strconv.ParseUint(field(row, 1), 10, 64)
		case strings.EqualFold(name, "Binlog_snapshot_file"):
			p.File = field(row, 1)
		case strings.EqualFold(name, "Binlog_snapshot_position"):
			p.Offset, _ = strconv.ParseUint(field(row, 1), 10, 64)
		}
	}
	return p
}

// field tolerates a row that is shorter than a server should send.
func field(row []string, column int) string {
	if column >= len(row) {
		return ""
	}
	return row[column]
}
