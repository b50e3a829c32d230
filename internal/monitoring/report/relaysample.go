package report

import (
	"time"

	"github.com/replicatord/replicatord/internal/fault"
)

// RelaySample is how a relay is doing, by its own account. Its JSON is for the page alone.
type RelaySample struct {
	// Name tells the relay's host and directory.
	Name string `json:"name"`
	// Address is where it serves the replication protocol.
	Address string `json:"address"`
	// State is the intake's: Starting, Following, Retrying or Blocked. The relay serves what it has in each.
	State string       `json:"state"`
	Error *fault.Error `json:"error"`
	// Source is the host that it reads, or "".
	Source string `json:"source"`
	// StalenessSeconds is nil while the relay is empty, and BehindBytes while the source has not told.
	StalenessSeconds *float64 `json:"staleness_seconds"`
	BehindBytes      *uint64  `json:"behind_bytes"`
	// LastGap is when this process last went on after a gap.
	LastGap time.Time `json:"last_gap,omitzero"`

	StoredBytes uint64 `json:"stored_bytes"`
	// RoomBytes is what it can take before it must purge for space, or pause. It is nil if the disk does not tell.
	RoomBytes        *uint64 `json:"room_bytes"`
	RetentionSeconds float64 `json:"retention_seconds"`
	// MaxSizeBytes is 0 if only the disk is a limit.
	MaxSizeBytes uint64 `json:"max_size_bytes"`
	// Generations are those that still have files, oldest first.
	Generations []RelayGeneration `json:"generations"`
	Damage      []RelayDamage     `json:"damage"`

	Connections int64         `json:"connections"`
	Streams     int64         `json:"streams"`
	Readers     []RelayReader `json:"readers"`
	Totals      RelayTotals   `json:"totals"`
}

// RelayGeneration is an unbroken run of one server's files.
type RelayGeneration struct {
	Number    int    `json:"number"`
	Server    string `json:"server"`
	Version   string `json:"version"`
	Files     int    `json:"files"`
	FirstFile string `json:"first_file"`
	LastFile  string `json:"last_file"`
	// Begins is the time in the first file's first event, by the source's clock.
	Begins time.Time `json:"begins"`
	// End is the position after the last transaction.
	End string `json:"end"`
}

// RelayDamage is a file that is not as it was written.
type RelayDamage struct {
	File string `json:"file"`
	// Lost is set once the source is known to lack the file.
	Lost bool `json:"lost"`
}

// The risks of a relay's reader.
const (
	ReaderSafe       = "safe"
	ReaderThreatened = "threatened"
	ReaderPurged     = "purged"
)

// RelayReader is one that a relay remembers. A client has chosen its name and its file, which are valid UTF-8 and may be any text.
type RelayReader struct {
	Name   string    `json:"name"`
	File   string    `json:"file"`
	Offset uint64    `json:"offset"`
	Seen   time.Time `json:"seen"`
	Risk   string    `json:"risk"`
	// The figures below are 0 once the position is purged.
	BehindBytes     uint64  `json:"behind_bytes"`
	HeadroomBytes   uint64  `json:"headroom_bytes"`
	HeadroomSeconds float64 `json:"headroom_seconds"`
}

// RelayTotals count from the start of the process.
type RelayTotals struct {
	ReceivedBytes  uint64  `json:"received_bytes"`
	SentBytes      uint64  `json:"sent_bytes"`
	Syncs          uint64  `json:"syncs"`
	SyncSeconds    float64 `json:"sync_seconds"`
	PurgedFiles    uint64  `json:"purged_files"`
	Damages        uint64  `json:"damages"`
	RefetchedFiles uint64  `json:"refetched_files"`
	Gaps           uint64  `json:"gaps"`
	Failovers      uint64  `json:"failovers"`
	Refusals       uint64  `json:"refusals"`
}
