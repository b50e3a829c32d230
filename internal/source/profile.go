package source

import "github.com/replicatord/replicatord/internal/server"

// Profile is what a session learns of its source on connecting.
type Profile struct {
	// Info has Relay set in a session on a relay alone.
	Info     server.Info
	Endpoint server.Endpoint
	Defaults Defaults
	// SnapshotOnly is set for `load`, which reads no binlog. Its source always ends at the zero position.
	SnapshotOnly bool
}

// XACommitsLate is as for a Source.
func (p Profile) XACommitsLate() bool { return xaCommitsLate(p.Info) }

func xaCommitsLate(info server.Info) bool { return !info.MySQL(80030) }
