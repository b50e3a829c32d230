package schemachange

import (
	"context"
	"time"

	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/schema"
)

// DDLTarget runs DDL on the target.
type DDLTarget interface {
	// Define runs work on a session that holds the lock for DDL, which a new leader must get first. It waits for any other such session.
	Define(ctx context.Context, work func(DDLSession) error) error
	// Build is Define with a lock of its own, for work beside replay. Its statements wait for a metadata lock for lockWait.
	Build(ctx context.Context, lockWait time.Duration, work func(DDLSession) error) error
	// StopBuild interrupts the statement that such work runs just now, if there is one.
	StopBuild(ctx context.Context) error
	LockProber
}

// DDLSession is a session on which DDL may run.
type DDLSession interface {
	// Definition returns nil if there is no such table.
	Definition(ctx context.Context, table schema.Name) (*schema.Table, error)
	Fingerprints(ctx context.Context, tables ...schema.Name) ([]string, error)
	HasDatabase(ctx context.Context, database string) (bool, error)
	// Run runs the pipeline's own statements, in order.
	Run(ctx context.Context, statements ...string) error
	// Replay runs a statement under the settings of the source's session. A setting that the target refuses is a ServerError too.
	Replay(ctx context.Context, settings, statement string) error
	// Try lets the server interpret a statement on the scratch table. It returns the definitions before and after.
	Try(ctx context.Context, t target.Trial) (before, after *schema.Table, err error)
	// ExplicitTimestampDefaults returns the session's explicit_defaults_for_timestamp.
	ExplicitTimestampDefaults(ctx context.Context) (bool, error)
	// MaySetClock reports whether the session may set its timestamp, which MariaDB's secure_timestamp can forbid.
	MaySetClock(ctx context.Context) (bool, error)
	// ZoneOffsets returns nil for a time zone that the target does not know.
	ZoneOffsets(ctx context.Context, zone string, moments []time.Time) ([]time.Duration, error)
	// HasTriggers tells whether a table has any, even ones that the account cannot see. It takes the table's metadata lock.
	HasTriggers(ctx context.Context, table schema.Name) (bool, error)
	// CheckNoTriggers fails for a trigger that the account sees, and CheckSeesTriggers if it cannot see all.
	CheckNoTriggers(ctx context.Context, table schema.Name) error
	CheckSeesTriggers(ctx context.Context, database string) error
	// Values returns the first column of a query's rows.
	Values(ctx context.Context, query string) ([]string, error)
}

// Catalog reads what tables and databases the target has.
type Catalog interface {
	// Definition returns nil if there is no such table.
	Definition(ctx context.Context, table schema.Name) (*schema.Table, error)
	HasDatabase(ctx context.Context, database string) (bool, error)
	// Claims returns the tables that other pipelines write.
	Claims(ctx context.Context) (map[schema.Name]target.Claim, error)
}

// Source is what this package asks the source.
type Source interface {
	Definition(ctx context.Context, table schema.Name) (*schema.Table, error)
	// EngineOf returns "" for a table that does not exist.
	EngineOf(ctx context.Context, table schema.Name) (string, error)
	// EncryptsByDefault reports whether a new table may be encrypted although its statement does not say so.
	EncryptsByDefault(ctx context.Context, table schema.Name, engine string) (bool, error)
	Collation(ctx context.Context, id uint16) (source.Collation, error)
	// Spelled returns the full name of a collation, or with "" of a character set's default.
	Spelled(ctx context.Context, charset, collation string) (string, error)
	// ZoneOffsets returns nil for a time zone that the source does not know.
	ZoneOffsets(ctx context.Context, zone string, moments []time.Time) ([]time.Duration, error)
	Now() time.Time
}

// IndexBuilder builds indexes beside replay. Package copier has the real one.
type IndexBuilder interface {
	// Table returns the table of the last build whose result has not been collected, or nil.
	Table() *tableset.Table
	// Locks reports whether that build may hold a metadata lock which DDL needs on a table of this name and with these parents.
	Locks(table schema.Name, parents ...schema.Name) bool
	// Stop interrupts that build, and drops its result.
	Stop(ctx context.Context) error
	// Yield is Stop, unless the table's build has yielded before. It then lets the build end, so that frequent DDL cannot starve it.
	Yield(ctx context.Context) error
	// BuildNow builds a table's remaining indexes. Its record is stored with the change.
	BuildNow(ctx context.Context, c *tableset.SchemaChange, t *tableset.Table) error
}
