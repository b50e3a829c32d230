package position

// Provenance says how the transactions before a GTID position have affected the target. It decides whether replay can go on
// from a server that lacks some of them. Only the daemon keeps it. Each list has one GTID for each origin.
type Provenance struct {
	// Known is false for a position that the daemon has yet to read from. Every transaction counts as applied then.
	Known bool `json:"known,omitempty"`
	// Copied lists the last transactions that may have reached the target without replay, by a copy, a backup or a repair.
	Copied string `json:"copied,omitempty"`
	// Applied lists the last transactions for which replay has changed the target.
	Applied string `json:"applied,omitempty"`
	// Read lists the last transactions of all, the latest one last. It is for MariaDB, whose position names only one origin in
	// each domain.
	Read string `json:"read,omitempty"`
	// Instance is the server that was read last. It begins with that server's identity, and tells it from others that share it.
	Instance string `json:"instance,omitempty"`
}
