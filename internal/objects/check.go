package objects

import (
	"context"
	"errors"
	"slices"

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
