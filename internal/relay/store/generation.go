package store

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/replicatord/replicatord/internal/encoding/gtid"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/position"
)

// File is one binlog file, or as much of the open one as is committed.
type File struct {
	// Serial numbers all files that the relay has ever had, in order.
	Serial uint64 `json:"serial"`
	Name   string `json:"name"`
	// Size is 0 for an open file whose start is damaged.
	Size uint64 `json:"size"`
	// Sum is the CRC-32 of those bytes.
	Sum uint32 `json:"sum"`
	// Created is the time in its first event.
	Created uint32 `json:"created"`
	// Received is when the relay committed its last bytes. Retention counts from then.
	Received time.Time `json:"received"`
}

// Origin is what a generation knows of its server, beyond the files.
type Origin struct {
	// Server is that server's identity.
	Server string       `json:"server"`
	Facts  source.Facts `json:"facts,omitzero"`
	// Skew is its clock minus ours.
	Skew time.Duration `json:"skew"`
	// Unlogged holds the GTIDs that MySQL counts as executed, and that no file shows, as after loading a dump.
	Unlogged string `json:"unlogged,omitempty"`
	// Applied holds those of MariaDB's gtid_slave_pos that its binlog had not reached as the generation began, as after a restore.
	Applied string `json:"applied,omitempty"`
}

// Generation is an unbroken run of one server's files. It is never changed once a View holds it.
type Generation struct {
	Number int `json:"number"`
	Origin
	// FirstName and LastName are those of the first and the last file that it has ever had. They outlast the files, so that a
	// name which two generations have used is never taken for the wrong one.
	FirstName string `json:"first_name"`
	LastName  string `json:"last_name"`
	Closed    []File `json:"closed"`
	// Open is nil once the generation has ended.
	Open *File `json:"open"`
	// GTIDs is what its files hold and what came before them: MySQL's set, or MariaDB's gtid_binlog_state with the latest GTID last.
	GTIDs string `json:"gtids"`
	// BeforeOpen is what GTIDs was at the start of the open file.
	BeforeOpen string `json:"before_open"`
	// Overtaking is where the earlier generations have ended, for as long as this one has not come as far. Until then its files only
	// repeat theirs.
	Overtaking *position.Position `json:"overtaking,omitempty"`
}

// Furthest returns the position that the relay has reached, in this generation or in an earlier one.
func (g *Generation) Furthest() position.Position {
	if g.Overtaking != nil {
		return *g.Overtaking
	}
	return g.End()
}

func (g *Generation) hasReached(p position.Position) bool {
	if end := g.End(); end.Mode != position.MariaDBGTID || p.Mode != end.Mode {
		return end.Mode == position.File || p.Mode != end.Mode || end.Covers(p)
	}
	known, _ := gtid.ParseList(g.GTIDs + "," + g.Applied)
	wanted, _ := gtid.ParsePosition(p.GTIDs)
	return known.ReachesAll(wanted)
}

// MariaDB tells the flavor.
func (o *Origin) MariaDB() bool { return strings.Contains(o.Facts.Variables["version"], "MariaDB") }

// Mode is the best kind of position that the server had when it was last asked.
func (o *Origin) Mode() position.Mode {
	return source.ModeOf(o.MariaDB(), o.Facts.Variables["gtid_mode"])
}

// Len counts the files. It is 0 once all are purged.
func (g *Generation) Len() int {
	if g.Open == nil {
		return len(g.Closed)
	}
	return len(g.Closed) + 1
}

// At returns a file by its place, the oldest first.
func (g *Generation) At(i int) File {
	if i == len(g.Closed) {
		return *g.Open
	}
	return g.Closed[i]
}

// Last returns the newest file.
func (g *Generation) Last() File { return g.At(g.Len() - 1) }

// Named finds a file.
func (g *Generation) Named(name string) (File, bool) {
	for i := g.Len() - 1; i >= 0; i-- {
		if g.At(i).Name == name {
			return g.At(i), true
		}
	}
	return File{}, false
}

// HasHad reports whether the generation has, or has purged, a file of this name.
func (g *Generation) HasHad(name string) bool {
	fromFirst := source.NamedAlike(name, g.FirstName) && !precedes(name, g.FirstName)
	upToLast := source.NamedAlike(name, g.LastName) && !precedes(g.LastName, name)
	if source.NamedAlike(g.FirstName, g.LastName) {
		return fromFirst && upToLast
	}
	return fromFirst || upToLast // The server's log_bin was changed in between.
}

func precedes(a, b string) bool { return position.CompareFiles(a, b) < 0 }

// PositionOf turns GTIDs of the form of Generation.GTIDs into what the server would show as executed.
func (o *Origin) PositionOf(gtids string) string {
	if o.MariaDB() {
		state, _ := gtid.ParseList(gtids)
		return state.Position().String()
	}
	if o.Unlogged == "" {
		return gtids
	}
	set, _ := gtid.ParseSet(gtids + "," + o.Unlogged)
	return set.String()
}

// End is the end of the generation's files.
func (g *Generation) End() position.Position {
	last := g.Last()
	head := source.StartOf(g.Server, last.Name)
	head.Mode, head.Offset, head.Fingerprint.Created = g.Mode(), max(head.Offset, last.Size), last.Created
	if head.Mode != position.File {
		head.GTIDs = g.PositionOf(g.GTIDs)
	}
	return head
}

func (g *Generation) directory() string { return fmt.Sprintf("%04d", g.Number) }

// PathOf is where a file lies, within the relay's directory.
func (g *Generation) PathOf(f File) string { return path.Join(g.directory(), f.Name) }

// View is all that the store holds at one moment.
type View struct {
	// Generations includes those whose files are all purged, oldest first.
	Generations []Generation
	// LastEvent is the offset of the open file's last event, and LastCommit the source's time of its last transaction.
	LastEvent  uint64
	LastCommit time.Time
	// Outdated is closed when there is a newer View.
	Outdated chan struct{}

	// commits counts those of the open file.
	commits uint64
	// closedBytes is what the closed files take on disk.
	closedBytes uint64
}

// Current returns the generation that has the open file, or nil if the store is empty.
func (v *View) Current() *Generation {
	if len(v.Generations) == 0 {
		return nil
	}
	return &v.Generations[len(v.Generations)-1]
}

// Generation returns one that still has files, or nil.
func (v *View) Generation(number int) *Generation {
	if number < 1 || number > len(v.Generations) || v.Generations[number-1].Len() == 0 {
		return nil
	}
	return &v.Generations[number-1]
}

// Held lists the generations that still have files, oldest first.
func (v *View) Held() (held []*Generation) {
	for number := range len(v.Generations) {
		if g := v.Generation(number + 1); g != nil {
			held = append(held, g)
		}
	}
	return held
}

// Find returns a file by its serial, with its generation. That is nil if the file is purged, or has yet to come.
func (v *View) Find(serial uint64) (*Generation, File) {
	for i := range slices.Backward(v.Generations) {
		if g := &v.Generations[i]; g.Len() > 0 && g.At(0).Serial <= serial && serial <= g.Last().Serial {
			return g, g.At(int(serial - g.At(0).Serial))
		}
	}
	return nil, File{}
}

// Bytes is what the files and their checksums take on disk.
func (v *View) Bytes() uint64 {
	if g := v.Current(); g != nil {
		return v.closedBytes + footprint(g.Open.Size)
	}
	return 0
}
