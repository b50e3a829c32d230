package target

import (
	"encoding/json"
	"maps"

	"github.com/replicatord/replicatord/pkg/schema"
)

// Listing is what a pipeline remembers of the source's catalog, for a session on a relay alone, which cannot ask.
type Listing struct {
	// Selection is the digest of the settings that chose the tables. It is "" in state format 1.
	Selection string `json:"selection"`
	// Complete is set once all the tables that those settings choose have been admitted. A table that has no record after that
	// is created later in the binlog, or was created without being logged.
	Complete bool `json:"complete,omitempty"`
	// Unadmitted are the chosen tables that had no record when the source was last listed, until they are admitted.
	Unadmitted []schema.Name `json:"unadmitted,omitempty"`
	// NotTables are chosen names whose rows in the binlog are those of a MariaDB sequence.
	NotTables []schema.Name `json:"not_tables,omitempty"`
	// Encrypting are the MySQL databases that may have DEFAULT ENCRYPTION='Y' at the position.
	Encrypting []string `json:"encrypting,omitempty"`
}

// The listing is stored among the databases' collations, under the empty name, which no database can have. There it needs no DDL
// to come into being.
const listingKey = ""

// storedCollations returns the value of the column `collations`.
func (u Update) storedCollations() map[string]string {
	stored := maps.Clone(u.Collations)
	text, _ := json.Marshal(u.Listing) // Marshalling plain data cannot fail.
	stored[listingKey] = string(text)
	return stored
}

// takeListing moves the listing out of the collations that have just been read.
func (state *State) takeListing() error {
	defer delete(state.Collations, listingKey)
	return decode(state.Collations[listingKey], &state.Listing)
}
