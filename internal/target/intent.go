package target

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Intent is a run of DDL and the state that it leads to. DDL commits by itself,
// so the intent is stored first; whoever finds one finishes it.
type Intent struct {
	Steps []Step `json:"steps"`
	// Next is the first step that may not have run.
	Next int `json:"next"`
	// Before is the fingerprint of the watched table from before step Next began.
	Before string `json:"before,omitempty"`
	Done   Update `json:"done"`
}

// Step is one statement.
type Step struct {
	SQL string `json:"sql"`
	// Watch is a table whose definition, or existence, the step changes. A step
	// without one must be harmless to repeat.
	Watch *schema.Name `json:"watch,omitempty"`
}

// Pursue stores an intent, or takes up a stored one, and carries it out.
func (l *Leader) Pursue(ctx context.Context, intent *Intent) error {
	err := l.Define(ctx, func(d *Definer) error {
		for stored := false; intent.Next < len(intent.Steps); intent.Next, intent.Before = intent.Next+1, "" {
			step := intent.Steps[intent.Next]
			if step.Watch != nil {
				now, err := d.fingerprint(ctx, *step.Watch)
				if err != nil {
					return err
				}
				if intent.Before != "" && intent.Before != now {
					stored = false
					continue // it ran before the crash
				}
				intent.Before, stored = now, false
			}
			if !stored {
				if err := l.commit(ctx, Update{}, intent); err != nil {
					return err
				}
			}
			if err := d.Run(ctx, step.SQL); err != nil {
				return err
			}
			stored = step.Watch == nil
		}
		return nil
	})
	if err != nil {
		return err
	}
	return l.Commit(ctx, intent.Done)
}

var autoIncrement = regexp.MustCompile(` AUTO_INCREMENT=\d+`)

func (d *Definer) fingerprint(ctx context.Context, table schema.Name) (string, error) {
	records, err := server.Records(ctx, d.Conn.Conn, "SHOW CREATE TABLE "+table.SQL())
	if n := server.Number(err); n == server.ErrNoSuchTable || n == server.ErrNoSuchDatabase {
		return "absent", nil
	}
	if err != nil {
		return "", at(err)
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(autoIncrement.ReplaceAllString(records[0]["Create Table"], "")))), nil
}

// Shadow is the table that a target table's replacement is filled in.
func (c Config) Shadow(target schema.Name) schema.Name {
	return schema.Name{Database: c.StateDatabase, Table: c.helper("shadow", target)}
}

// Retired is the name that a replaced table has until it is dropped. It stays
// in its database, where the names of its constraints cannot clash.
func (c Config) Retired(target schema.Name) schema.Name {
	return schema.Name{Database: target.Database, Table: c.helper("old", target)}
}

// helper names have a fixed length, so they fit whatever the table is called.
func (c Config) helper(purpose string, target schema.Name) string {
	return fmt.Sprintf("replicatord_%s_%.8x", purpose, sha256.Sum256([]byte(c.Pipeline+"\x00"+target.SQL())))
}
