package pipeline

import (
	"context"
	"fmt"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/pkg/change"
)

// statement passes over a statement that touches no chosen table, and stops at any other.
func (s *session) statement(ctx context.Context, b *change.Batch) error {
	st := b.Statement
	text, err := s.source.UTF8(ctx, st.SQL, st.Session.ClientCollation)
	if err != nil {
		return err
	}
	parsed := ddl.Parse(text, ddl.DialectOf(s.source.Info.MariaDB, s.source.Info.Version, st.Session.SQLMode))
	switch parsed.Kind {
	case ddl.Unknown:
		return fault.New(fault.Unsupported, fmt.Sprintf("a %s statement at %s is not understood, and may change a chosen table", parsed.Verb, st.At),
			"report this as a bug, and copy all tables again")
	case ddl.XACommit, ddl.XARollback:
		if parsed.Kind == ddl.XACommit && !s.harmlessXA[parsed.Name] {
			return notBuilt("the commit of an XA transaction", st.At)
		}
		delete(s.harmlessXA, parsed.Name)
	case ddl.DropDatabase:
		for name := range s.tables {
			if name.Database == s.rules.Name(parsed.Name, "").Database {
				return notBuilt("DROP DATABASE with "+name.String(), st.At)
			}
		}
	default:
		for _, ref := range parsed.Changed() {
			ref = ref.In(st.Database)
			if name := s.rules.Name(ref.Database, ref.Table); s.tables[name] != nil || s.rules.Chooses(name) && parsed.Kind != ddl.DropTable {
				return notBuilt("DDL on "+name.String(), st.At)
			}
		}
	}
	return nil
}

func (s *session) prepared(b *change.Batch) error {
	if len(b.Changes) > 0 {
		return notBuilt("an XA transaction on "+b.Changes[0].Table.Name.String(), b.End.String())
	}
	if b.Prepared {
		s.harmlessXA[b.XA] = true
	}
	return nil
}

func notBuilt(what, at string) error {
	return fault.New(fault.Unsupported, fmt.Sprintf("following %s is not built yet; it is at %s", what, at),
		"exclude the table until replay has passed that place, then choose it again to have it copied anew")
}
