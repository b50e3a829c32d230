// Package stream opens the source's binlog at a position, and yields it as batches of whole transactions.
//
// The main reader feeds replay. Second readers take a short range of the binlog, to catch a read view up, to
// recheck rows, or to look for statements. All come from a [Server], which is a real source or the simulator's.
package stream

import (
	"context"
	"errors"
	"math"
	"time"
	"unicode/utf8"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// longWait is how long a second reader waits for a batch before it asks again.
const longWait = time.Second

// Reader yields batches. *binlog.Reader is the real one.
type Reader interface {
	// NextWithin returns nil if no batch is ready in time. A batch is valid until the next call.
	NextWithin(wait time.Duration) (*change.Batch, error)
	// Peek shows a later batch before NextWithin returns it, or returns nil. SealAt makes batches smaller.
	Peek(wait time.Duration) *change.Batch
	SealAt(bytes int)
	// Hints returns what else the reader has noticed in the last batch.
	Hints() binlog.Hints
	// Delivered reports whether the batches so far hold a set of GTIDs.
	Delivered(gtids string) bool
	Close()
}

// Server is where the binlog comes from.
type Server interface {
	OpenBinlog(ctx context.Context, c binlog.Config) (Reader, error)
	// UTF8 converts a statement from its client's character set.
	UTF8(ctx context.Context, text string, collation uint16) (string, error)
}

// Mover is a Server that has the binlog in several places, and moves the main reader among them.
type Mover interface {
	// FollowBinlog opens the main reader, which may end with ErrReopen.
	FollowBinlog(ctx context.Context, c binlog.Config) (Reader, error)
}

// ErrReopen says that the main reader must be opened again after the last whole transaction.
var ErrReopen = errors.New("the binlog must be read from another place")

// Lookup returns the definition with which a table's rows are decoded, or nil to pass over them.
type Lookup func(schema.Name) (*schema.Table, error)

// NoTables passes over all rows.
func NoTables(schema.Name) (*schema.Table, error) { return nil, nil }

// Binlog is one source's binlog.
type Binlog struct {
	Server     Server
	Rules      *filter.Rules
	Servers    *translate.Servers
	BatchBytes int
}

// Only decodes the rows of these tables.
func (l *Binlog) Only(definitions []*schema.Table) Lookup {
	byName := map[schema.Name]*schema.Table{}
	for _, definition := range definitions {
		if definition != nil {
			byName[definition.Name] = definition
		}
	}
	return func(name schema.Name) (*schema.Table, error) {
		return byName[l.Rules.SourceName(name.Database, name.Table)], nil
	}
}

// From configures a reader that has no end. It delivers a write that was logged as a statement, which only replay must act on.
func (l *Binlog) From(from position.Position, lookup Lookup) binlog.Config {
	return binlog.Config{From: from, Table: lookup, BatchBytes: l.BatchBytes, Details: l.Rules.NeedsDetails(), PassWrites: true}
}

// Statements configures a reader that only looks at the statements between two positions.
func (l *Binlog) Statements(from, until position.Position) binlog.Config {
	c := l.From(from, NoTables)
	c.Until = &until
	return c
}

// Range configures a second reader. It goes by file and offset, which can name any point of this server's binlog.
func (l *Binlog) Range(from, until position.Position, lookup Lookup) binlog.Config {
	c := l.From(FileOf(from), lookup)
	c.Until, c.BatchBytes = &until, c.BatchBytes/4
	return c
}

// OneByOne is the limit under which each batch holds a single transaction.
var OneByOne = binlog.BatchLimit{Transactions: math.MaxInt, MaxPerBatch: 1}

// FileOf returns a position as a file and an offset only.
func FileOf(p position.Position) position.Position {
	return position.Position{Mode: position.File, Server: p.Server, File: p.File, Offset: p.Offset}
}

// Open connects a reader.
func (l *Binlog) Open(ctx context.Context, c binlog.Config) (Reader, error) {
	return l.Server.OpenBinlog(ctx, c)
}

// Follow connects the main reader.
func (l *Binlog) Follow(ctx context.Context, c binlog.Config) (Reader, error) {
	if mover, ok := l.Server.(Mover); ok {
		return mover.FollowBinlog(ctx, c)
	}
	return l.Open(ctx, c)
}

// Next waits for a second reader's next batch. It fails if the batch is from another server than the session's.
func (l *Binlog) Next(r Reader) (*change.Batch, error) {
	for {
		switch b, err := r.NextWithin(longWait); {
		case err != nil:
			return nil, err
		case b == nil:
		case b.End.Server != l.Servers.Source.Identity:
			return nil, server.ErrMoved()
		default:
			return b, nil
		}
	}
}

// Scan shows each batch to visit, with its statement or nil. It ends without an error at binlog.ErrUntil, from the reader or from visit.
func (l *Binlog) Scan(ctx context.Context, c binlog.Config, visit func(*change.Batch, *translate.DDL) error) error {
	r, err := l.Open(ctx, c)
	if err != nil {
		return err
	}
	defer r.Close()
	for err == nil {
		var b *change.Batch
		if b, err = r.NextWithin(longWait); b == nil {
			continue
		}
		var statement *translate.DDL
		if b.Statement != nil {
			statement = new(translate.DDL)
			*statement, err = l.Parse(ctx, b.Statement)
		}
		if err == nil {
			err = visit(b, statement)
		}
	}
	if errors.Is(err, binlog.ErrUntil) {
		return nil
	}
	return err
}

// Parse finds a logged statement's kind and tables.
func (l *Binlog) Parse(ctx context.Context, logged *change.Statement) (translate.DDL, error) {
	text, err := l.Server.UTF8(ctx, logged.SQL, logged.Session.ClientCollation)
	// A statement that the server has printed itself may be in UTF-8 whatever its event says.
	ambiguous := text != logged.SQL && translate.LooksLikeShowCreate(logged.SQL) && utf8.ValidString(logged.SQL)
	if ambiguous {
		text = logged.SQL
	}
	parsed := ddl.Parse(text, ddl.DialectOf(l.Servers.Source.MariaDB, l.Servers.Source.Version, logged.Session.SQLMode))
	if fault.Is(err, fault.SourceNeeded) { // No one reads the names in a statement about a routine, an event or an account.
		raw := ddl.Parse(logged.SQL, ddl.DialectOf(l.Servers.Source.MariaDB, l.Servers.Source.Version, logged.Session.SQLMode))
		if raw.ConcernsObject() && raw.DefinesViewOrTrigger() == "" {
			text, parsed, err = logged.SQL, raw, nil
		}
	}
	return translate.DDL{Statement: parsed, Logged: logged, Text: text, Ambiguous: ambiguous, Rules: *l.Rules, Servers: *l.Servers}, err
}
