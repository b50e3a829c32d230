// Package position names places in a source's binlog.
//
// A position lies between two transactions. Where the source has GTIDs they
// decide, because they outlive a failover; the file and offset then only tell
// where the server last read from held that place.
package position

import (
	"cmp"
	"fmt"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
)

// Mode says what identifies a position.
type Mode string

// The modes.
const (
	File        Mode = "file"
	GTID        Mode = "gtid"
	MariaDBGTID Mode = "mariadb_gtid"
)

// Position is a place between two transactions.
type Position struct {
	Mode   Mode   `json:"mode"`
	GTIDs  string `json:"gtids,omitempty"`
	File   string `json:"file"`
	Offset uint64 `json:"offset"`
	// Server identifies the server that File belongs to.
	Server      string      `json:"server"`
	Fingerprint Fingerprint `json:"fingerprint,omitzero"`
}

// Fingerprint tells a binlog file from a later one with the same name.
type Fingerprint struct {
	// Created is the time in the file's first event.
	Created uint32 `json:"created,omitempty"`
	// Start and Sum are the offset and CRC-32 of the event before the position.
	Start uint64 `json:"start,omitempty"`
	Sum   uint32 `json:"sum,omitempty"`
}

func (p Position) String() string {
	if p == (Position{}) {
		return ""
	}
	if p.Mode == File || p.GTIDs == "" {
		return fmt.Sprintf("%s:%d", p.File, p.Offset)
	}
	return p.GTIDs
}

// Covers reports whether every transaction before q is also before p.
func (p Position) Covers(q Position) bool {
	if p.Mode == File || p.Mode != q.Mode {
		return p.Passed(q)
	}
	flavor := gomysql.MySQLFlavor
	if p.Mode == MariaDBGTID {
		flavor = gomysql.MariaDBFlavor
	}
	have, err := gomysql.ParseGTIDSet(flavor, p.GTIDs)
	if err != nil {
		return false
	}
	want, err := gomysql.ParseGTIDSet(flavor, q.GTIDs)
	if err != nil || !have.Contain(want) {
		return false
	}
	if ours, ok := have.(*gomysql.MariadbGTIDSet); ok { // two servers may give one number to different transactions
		for domain, theirs := range want.(*gomysql.MariadbGTIDSet).Sets {
			if last := ours.Sets[domain]; last.SequenceNumber == theirs.SequenceNumber && last.ServerID != theirs.ServerID {
				return false
			}
		}
	}
	return true
}

// Passed reports whether p is at or after q in the files of one server.
func (p Position) Passed(q Position) bool {
	// A file's number is padded to six digits, and then grows longer.
	return p.Server == q.Server &&
		cmp.Or(cmp.Compare(len(p.File), len(q.File)), strings.Compare(p.File, q.File), cmp.Compare(p.Offset, q.Offset)) >= 0
}
