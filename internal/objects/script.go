package objects

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objectstate"
)

// IsComment reports whether one of Script's statements is only a comment.
func IsComment(statement string) bool { return strings.HasPrefix(statement, "-- ") }

// Script returns the SQL with which a DBA creates the views, routines and events that the target lacks, and a comment for each object
// that is left. An account is created locked, and without a password or a grant. Created lists what the SQL creates.
func (p *Plan) Script(ctx context.Context, target Opener) (script []string, created []objectstate.Entry, err error) {
	conn, err := target.OpenForObjects(ctx)
	if err != nil {
		return nil, nil, fault.At(string(Target), err)
	}
	defer conn.Close()
	var earlier []objectstate.Entry
	comment := func(format string, arguments ...any) { // A name may hold a line break.
		quoted := strconv.QuoteToGraphic(fmt.Sprintf(format, arguments...))
		script = append(script, "-- "+quoted[1:len(quoted)-1])
	}
	for _, it := range p.items {
		switch {
		case it.Error != nil:
			comment("Left out: %s; %s.", it.Error.Message, it.Error.Remedy)
		case it.exists && slices.ContainsFunc(p.prepared, func(e objectstate.Entry) bool { return e.ID == it.ID }):
			earlier = append(earlier, it.claim())
		case it.State != objectstate.Pending:
		case it.ID.Type == objectstate.Trigger:
			comment("The %s is tried by `run`, and created by `cutover`.", it.ID)
		case it.step == nil || it.exists || it.gone || it.ID.Type == objectstate.Account && p.source.accounts[it.ID].role:
			comment("The %s is left to `run`.", it.ID)
		case it.ID.Type == objectstate.Account:
			comment("The %s gets its password and its grants from `run`.", it.ID)
			script, created = append(script, "CREATE USER "+accountSQL(it.ID, false)+" ACCOUNT LOCK"), append(created, it.claim())
		default:
			for _, s := range it.step.statements {
				sql, err := s.encoded(ctx, conn)
				if err != nil {
					return nil, nil, fault.At(string(Target), err)
				}
				if len(s.setup) > 0 || !slices.Contains(script, sql) {
					script = append(append(script, s.setup...), sql)
				}
			}
			script, created = append(script, "SET NAMES utf8mb4, sql_mode=''"), append(created, it.claim())
		}
	}
	if len(created) > 0 { // The list replaces that of an earlier script, which no leader has read yet.
		created = append(created, earlier...)
	}
	return script, created, nil
}

func (it *item) claim() objectstate.Entry {
	return objectstate.Entry{ID: it.ID, Target: it.Target, State: objectstate.Pending, Ours: true, Why: "it has yet to be compared with the source's"}
}
