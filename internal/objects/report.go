package objects

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objectstate"
)

// Check returns what `check` says of a plan. Missing privileges are errors if some object is waiting for them. The objects that
// the target cannot take are advice, since they stop no rows.
func (p *Plan) Check(ctx context.Context, target Opener) (errs, advice error) {
	conn, err := target.OpenForObjects(ctx)
	if err != nil {
		return fault.At(string(Target), err), nil
	}
	defer conn.Close()
	var refusals []*fault.Error
	for _, it := range p.items {
		if it.step != nil && it.wanted != nil && it.Error == nil {
			create := it.wanted.create("CREATE")
			create.setup = create.setup[len(create.setup)-1:] // Its database may be yet to come.
			if err := create.send(ctx, conn, func(sql string) error { return conn.Parse(ctx, sql) }); fault.Is(err, fault.ServerError) {
				it.Error = explainFailure(it.ID, err)
			} else if err != nil {
				return fault.At(string(Target), err), nil
			}
		}
		if it.Error != nil && it.Error.Code != fault.GrantMissing {
			refusals = append(refusals, it.Error)
		}
	}
	var onSource, onTarget []need
	for _, kind := range p.scope.Kinds {
		onSource, onTarget = append(onSource, p.source.unseen[kind]...), append(onTarget, p.target.unseen[kind]...)
	}
	onTarget = append(onTarget, p.lacking...)
	if len(onSource)+len(onTarget) > 0 {
		return join(slices.Concat(p.source.explain(onSource), p.target.explain(append(onTarget, p.allNeeds()...)))), join(refusals)
	}
	return nil, join(append(refusals, p.target.explain(p.allNeeds())...))
}

func join(faults []*fault.Error) error {
	errs := make([]error, len(faults))
	for i, f := range faults {
		errs[i] = f
	}
	return errors.Join(errs...)
}

// allNeeds lists what the target's account would need if the target had none of the source's objects.
func (p *Plan) allNeeds() (list []need) {
	to := p.target
	for _, kind := range p.scope.Kinds {
		for _, database := range p.source.databases {
			list = append(list, to.needsToWrite(kind, p.scope.targetDatabase(database), p.scope.Rules.StateDatabase)...)
		}
	}
	for _, o := range p.source.sorted() {
		if p.scope.chooses(o) {
			list = append(append(list, to.needsToDefine(to.Server, o.definer)...), to.needsForBinlog(o)...)
		}
	}
	for _, it := range p.items {
		if a := p.source.accounts[it.ID]; a != nil && it.State != objectstate.Unchosen && (it.Ours || !it.exists) {
			grants := slices.DeleteFunc(p.grantsInScope(a), func(g grant) bool {
				return g.isRole() && !to.hasRoles() || !g.isRole() && !slices.Contains(to.privileges, g.privilege)
			})
			for i, g := range grants {
				if g.name != "" {
					grants[i].database = p.scope.targetDatabase(g.database)
				}
			}
			list = append(list, to.needsToGrant(grants, len(a.defaultRoles) > 0)...)
		}
	}
	return list
}

// grantsInScope returns a source account's roles, and its grants on the server and in the chosen databases.
func (p *Plan) grantsInScope(a *account) []grant {
	return slices.DeleteFunc(slices.Clone(a.grants), func(g grant) bool { return g.database != "" && len(p.chosenUnder(g.level)) == 0 })
}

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
