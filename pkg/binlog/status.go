package binlog

import (
	"bytes"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
)

// The status variables of a query event, by the servers' numbers.
const (
	flagsStatus            = 0
	sqlModeStatus          = 1
	autoIncrementStatus    = 3
	charsetsStatus         = 4
	timeZoneStatus         = 5
	catalogStatus          = 6
	localeStatus           = 7
	databaseCharsetStatus  = 8
	updatedTablesStatus    = 9
	relayedSizeStatus      = 10
	invokerStatus          = 11
	databasesStatus        = 12
	microsecondsStatus     = 13
	explicitDefaultsStatus = 16
	xidStatus              = 17
	utf8mb4CollationStatus = 18
	requireKeyStatus       = 19
	encryptionStatus       = 20

	mariaMicrosecondsStatus = 128
	mariaXIDStatus          = 129
	mariaCollationsStatus   = 131
)

// extras is what a query event's status variables hold besides the session's settings.
type extras struct {
	// fraction adds to the event's second.
	fraction time.Duration
	// namesDatabases is set if the databases that the statement wrote to are listed.
	namesDatabases bool
	// databases is that list, or nil if it is not complete.
	databases []string
}

// readSession reads a query event's status variables. A variable does not state its length, so reading must stop at
// the first unknown one. That is mostly harmless, because servers mean to write new variables last. MariaDB 11.2 put a
// new one before the character sets, so that one must be known.
func readSession(status []byte, s *change.Session, source server.Info) (x extras) {
	const noForeignKeyChecks, explicitDefaults = 1 << 26, 1 << 24
	s.ForeignKeyChecks = true
	for in := (logevent.Fields{Rest: status}); len(in.Rest) > 0; {
		switch code := in.Uint(1); code {
		case flagsStatus:
			flags := in.Uint(4)
			s.ForeignKeyChecks = flags&noForeignKeyChecks == 0
			if source.FlagsExplicitDefaults() {
				s.HasExplicitDefaults, s.ExplicitDefaults = true, flags&explicitDefaults != 0
			}
		case sqlModeStatus:
			s.SQLMode = in.Uint(8)
		case charsetsStatus:
			s.ClientCollation, s.ConnectionCollation, s.ServerCollation = uint16(in.Uint(2)), uint16(in.Uint(2)), uint16(in.Uint(2))
		case timeZoneStatus:
			s.TimeZone = string(in.Counted())
		case microsecondsStatus, mariaMicrosecondsStatus:
			x.fraction = time.Duration(in.Uint(3)) * time.Microsecond
		case explicitDefaultsStatus:
			s.HasExplicitDefaults, s.ExplicitDefaults = true, in.Uint(1) != 0
		case utf8mb4CollationStatus:
			s.DefaultCollations = append(s.DefaultCollations, uint16(in.Uint(2)))
		case mariaCollationsStatus: // character_set_collations, as pairs of a character set and a collation
			for range in.Uint(1) {
				in.Bytes(2)
				s.DefaultCollations = append(s.DefaultCollations, uint16(in.Uint(2)))
			}
		case catalogStatus:
			in.Counted()
		case invokerStatus:
			in.Counted()
			in.Counted()
		case databasesStatus: // a count above 16 stands alone
			x.namesDatabases = true
			for n := in.Uint(1); n > 0 && n <= 16; n-- {
				x.databases = append(x.databases, string(bytes.TrimSuffix(in.Bytes(uint64(bytes.IndexByte(in.Rest, 0)+1)), []byte{0})))
			}
			if slices.Contains(x.databases, "") { // it stands for the children of a foreign key
				x.databases = nil
			}
		case encryptionStatus:
			s.EncryptsByDefault = in.Uint(1) != 0
		case requireKeyStatus:
			in.Bytes(1)
		case localeStatus, databaseCharsetStatus:
			in.Bytes(2)
		case autoIncrementStatus, relayedSizeStatus:
			in.Bytes(4)
		case updatedTablesStatus, xidStatus, mariaXIDStatus:
			in.Bytes(8)
		default:
			return x
		}
	}
	return x
}
