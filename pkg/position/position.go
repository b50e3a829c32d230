package position

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/replicatord/replicatord/internal/encoding/gtid"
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
	Provenance  Provenance  `json:"provenance,omitzero"`
}

// Fingerprint distinguishes a binlog file from a later one with the same name.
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
//
// MariaDB's sequence numbers order only the transactions of one server id. If the last transactions of a domain have
// different server ids, the file and offset decide. If p and q are not from one server's files either, sequence
// numbers are assumed to grow, as they do under gtid_strict_mode.
func (p Position) Covers(q Position) bool {
	switch {
	case p.Mode == File || p.Mode != q.Mode:
		return p.Passed(q)
	case p.Mode == MariaDBGTID:
		return p.coversMariaDB(q)
	case p.GTIDs == q.GTIDs:
		return true
	}
	have, haveOK := gtid.ParseSet(p.GTIDs)
	want, wantOK := gtid.ParseSet(q.GTIDs)
	return haveOK && wantOK && have.Contains(want)
}

func (p Position) coversMariaDB(q Position) bool {
	have, haveOK := gtid.ParsePosition(p.GTIDs)
	want, wantOK := gtid.ParsePosition(q.GTIDs)
	sameFiles := p.Server == q.Server && p.File != "" && q.File != ""
	for _, wanted := range want {
		var covered bool
		switch last, found := have.InDomain(wanted.Domain); {
		case !found: // The server may have deleted the domain, which it does between two files.
			covered = sameFiles && p.File != q.File && p.Passed(q)
		case last.Server == wanted.Server:
			covered = last.Sequence >= wanted.Sequence
		case sameFiles:
			covered = p.Passed(q)
		default:
			covered = last.Sequence > wanted.Sequence
		}
		if !covered {
			return false
		}
	}
	return haveOK && wantOK
}

// Passed reports whether p is at or after q in the files of one server.
func (p Position) Passed(q Position) bool {
	return p.Server == q.Server && cmp.Or(CompareFiles(p.File, q.File), cmp.Compare(p.Offset, q.Offset)) >= 0
}

// CompareFiles orders the names of one server's binlog files, the oldest first, as [cmp.Compare] orders values.
func CompareFiles(a, b string) int {
	// A file's number is padded to six digits, and then grows longer.
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}
