package fence

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/encoding/lineage"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Pipeline is the one whose own writes are no breach.
type Pipeline struct {
	Name string
	// Rules are those of the direction that has, or would have, the searched server as its source.
	Rules filter.Rules
}

// meanwhileInterval is how often a long search is interrupted.
const meanwhileInterval = 100 * time.Millisecond

// Search looks in a server's binlog, from a position to the present end, for changes to the chosen tables that the pipeline did not
// make. It returns that end. During a long search it keeps calling meanwhile, unless that is nil.
func Search(ctx context.Context, src *source.Source, own Pipeline, from position.Position, meanwhile func(context.Context) error) (breach cutoverstate.Breach, end position.Position, err error) {
	head, err := src.Head(ctx)
	if err != nil || from.Passed(head) && head.Passed(from) {
		return breach, from, err
	}
	rules := own.Rules
	rules.SourceFoldsNames = src.Info.FoldsNames
	start := position.Position{Mode: position.File, Server: from.Server, File: from.File, Offset: from.Offset, Fingerprint: from.Fingerprint}
	s := search{source: src, rules: rules, pipeline: own.Name, meanwhile: meanwhile, end: start}
	if from.Server != head.Server || from.Passed(head) {
		return cutoverstate.Breach{Unsearched: true}, head, nil
	}
	if err = s.read(ctx, head); err == nil {
		err = s.ignoreOtherRows(ctx, start, head)
	}
	switch {
	case fault.Is(err, fault.BinlogUnavailable), fault.Is(err, fault.SourceChanged), fault.Is(err, fault.BinlogUnreadable), fault.Is(err, fault.BinlogIncomplete):
		s.breach.Unsearched, s.end = true, head
	case err != nil:
		return breach, from, err
	}
	err = s.ignoreSequences(ctx)
	return s.breach, s.end, err
}

type search struct {
	source    *source.Source
	rules     filter.Rules
	pipeline  string
	meanwhile func(context.Context) error
	breach    cutoverstate.Breach
	end       position.Position
	// filters is empty in the first reading, which decodes no rows.
	filters rowFilters
}

func (s *search) read(ctx context.Context, until position.Position) error {
	const batchBytes = 1 << 20
	c := binlog.Config{
		From: s.end, Until: &until, PassWrites: true, BatchBytes: batchBytes,
		Table: func(name schema.Name) (*schema.Table, error) {
			return s.filters.definition(s.rules.SourceName(name.Database, name.Table)), nil
		},
		Unmarked: &binlog.UnmarkedWatch{Chooses: s.chooses, StateDatabase: s.rules.StateDatabase, Pipeline: s.pipeline},
	}
	if len(s.filters.byTable) > 0 { // Hints are about a whole batch, so no batch may hold the rows of two transactions.
		c.Details, c.Limit = true, binlog.BatchLimit{Transactions: math.MaxInt, MaxPerBatch: 1}
	}
	reader, err := binlog.Resume(ctx, s.source, c)
	if err != nil {
		return err
	}
	defer reader.Close()
	for called := time.Now(); ; {
		if s.meanwhile != nil && time.Since(called) >= meanwhileInterval {
			if err := s.meanwhile(ctx); err != nil {
				return err
			}
			called = time.Now()
		}
		b, err := reader.NextWithin(meanwhileInterval)
		if errors.Is(err, binlog.ErrUntil) {
			return nil
		}
		if err != nil {
			return err
		}
		if b == nil {
			continue
		}
		if err := s.filters.judge(ctx, s.source, b); err != nil {
			return err
		}
		hints := reader.Hints()
		if tables := slices.DeleteFunc(hints.Unmarked, s.hasOnlyOtherRows); len(tables) > 0 {
			s.breach = s.breach.With(cutoverstate.Breach{Tables: tables, First: hints.FirstUnmarked})
		}
		if !b.Open {
			clear(s.filters.admitted)
		}
		if tables := s.changedBy(b.Statement); len(tables) > 0 {
			s.breach = s.breach.With(cutoverstate.Breach{Tables: tables, First: b.Statement.At})
		}
		s.end = b.End
	}
}

func (s *search) chooses(name schema.Name) bool {
	return s.rules.Chooses(s.rules.SourceName(name.Database, name.Table))
}

// changedBy returns the chosen tables that someone else's statement changes. A server logs DROP TABLE in words of its own, so ours
// cannot be told from others'. A table that is gone shows when the way back writes to it, and in the plan of the next switch.
func (s *search) changedBy(logged *change.Statement) (tables []schema.Name) {
	if logged == nil || lineage.IsTagged(logged.SQL) {
		return nil
	}
	parsed := ddl.Parse(logged.SQL, ddl.DialectOf(s.source.Info.MariaDB, s.source.Info.Version, logged.Session.SQLMode))
	refs := parsed.Changed()
	switch parsed.Kind {
	case ddl.DropTable:
		return nil
	case ddl.Write:
		refs = parsed.Access().Written
	default:
	}
	for _, ref := range refs {
		if name := s.rules.SourceName(ref.In(logged.Database).Database, ref.Table); s.rules.Chooses(name) {
			tables = append(tables, name)
		}
	}
	return tables
}

// ignoreSequences takes MariaDB's sequences out of the breach. The way back moves them outside its transactions.
func (s *search) ignoreSequences(ctx context.Context) error {
	if !s.source.Info.MariaDB || len(s.breach.Tables) == 0 {
		return nil
	}
	listed, err := s.source.Catalog(ctx, func(database string) bool {
		return slices.ContainsFunc(s.breach.Tables, func(name schema.Name) bool { return name.Database == database })
	})
	s.breach = s.breach.Without(listed.Sequences)
	return err
}
