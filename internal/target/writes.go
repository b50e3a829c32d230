package target

import (
	"github.com/replicatord/replicatord/pkg/schema"
)

// Writes tells which tables a transaction has written.
type Writes struct {
	Tables []schema.Name
	// Source is set where all the rows come from one source table.
	Source *schema.Name
	// Marker is the name of a savepoint by which other pipelines recognise the transaction, or "". See package lineage.
	Marker string
	// AllowTriggers is set if the configuration expects triggers on one of the tables.
	AllowTriggers bool
}
