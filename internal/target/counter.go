package target

import (
	"context"
	"fmt"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Counter returns a table's next AUTO_INCREMENT value.
func (l *Leader) Counter(ctx context.Context, table schema.Name) (next uint64, err error) {
	err = l.Use(func(s *Store) error {
		script := s.Script()
		askShown(script, table, func(shown string) { next = ddl.Counter(shown) })
		return at(script.Run(ctx))
	})
	return next, err
}

// SpendValue raises a counter past a value by writing a row with it and rolling that back, which InnoDB's counter outlasts.
// Unlike ALTER TABLE it needs no right to run DDL, and waits neither for readers nor for an index that is being built.
// The table's constraints may refuse the row, and then the counter stays. No transaction may be open.
func (l *Leader) SpendValue(ctx context.Context, table schema.Name, column string, value uint64) error {
	err := l.change(ctx, fmt.Sprintf("REPLACE INTO %s (%s) VALUES (%d)", table.SQL(), server.Ident(column), value))
	if err != nil && (fault.From(err).Code.Transient() || server.Number(err) == 0) {
		return err
	}
	return l.Rollback(ctx)
}

// AdvanceSequence moves a MariaDB sequence forward. The server ignores a value that the sequence has passed.
func (l *Leader) AdvanceSequence(ctx context.Context, name schema.Name, value string, used bool, round string) error {
	return l.Use(func(s *Store) error {
		return at(s.Exec(ctx, fmt.Sprintf("DO SETVAL(%s, %s, %t, %s)", name.SQL(), value, used, round)))
	})
}

// Sequences returns the name and the columns of each MariaDB sequence.
func (l *Leader) Sequences(ctx context.Context) (sequences []*schema.Table, err error) {
	err = l.Use(func(s *Store) error {
		names, err := server.Records(ctx, s.Conn.Conn, "SELECT table_schema d, table_name t FROM information_schema.tables WHERE table_type='SEQUENCE' ORDER BY 1, 2")
		for i := 0; i < len(names) && err == nil; i++ {
			sequence := &schema.Table{Name: schema.Name{Database: names[i]["d"], Table: names[i]["t"]}}
			var columns []server.Record
			columns, err = server.Records(ctx, s.Conn.Conn, "SELECT column_name n, data_type base, column_type type FROM information_schema.columns WHERE table_schema="+
				server.String(sequence.Name.Database)+" AND table_name="+server.String(sequence.Name.Table)+" ORDER BY ordinal_position")
			for _, c := range columns {
				sequence.Columns = append(sequence.Columns, schema.Column{Name: c["n"], Kind: schema.Integer, Base: c["base"], Unsigned: strings.Contains(c["type"], "unsigned")})
			}
			sequences = append(sequences, sequence)
		}
		return at(err)
	})
	return sequences, err
}
