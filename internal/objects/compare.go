package objects

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Plan is how each object stands, and what is left to do.
type Plan struct {
	// Problems keep whole kinds from being compared. Their entries are as the ledger had them.
	Problems []*fault.Error

	source, target *Catalog
	scope          *Scope
	// items is in the order in which steps must run.
	items []*item
	// awaited lists the tables that pending objects wait for.
	awaited []schema.Name
	// lacking is what the target's account lacks for the steps that were left out.
	lacking []need
	// under keeps the answers of chosenUnder.
	under map[level][]string
	// prepared holds what an earlier Script has created, if no leader has taken that up yet.
	prepared []objectstate.Entry
}

// item is one object of a Plan.
type item struct {
	objectstate.Entry
	// found is the source's object, wanted is that as the target must have it, and present is the target's. Each may be nil.
	// For an account, all are.
	found, wanted, present *object
	// exists is set if the target has something of that name, and gone if the source no longer has.
	exists, gone bool
	// first runs before the steps of all other items, since they may need it to exist.
	first, step *step
}

// step brings one object closer to the source's.
type step struct {
	action     action
	statements []statement
	// pair is what the entry holds after the step. An empty Target stands for whatever the target then shows.
	pair objectstate.Pair
}

type action uint8

const (
	// runStatements runs the step's statements on the target.
	runStatements action = iota
	// tryTrigger creates the trigger on an empty copy of its table.
	tryTrigger
	// printView has the target print the source's view, to see whether that is the same as the one that someone else has made there.
	printView
)

// comparison makes a Plan.
type comparison struct {
	*Scope
	*Plan
	known map[objectstate.ID]objectstate.Entry
	// targetDatabases lists the target's databases that the chosen ones go to, and sourceDatabases holds the chosen ones for each.
	targetDatabases []string
	sourceDatabases map[string][]string
	// bySourceKey holds the items by the source's keys, and byTargetKey by the target's.
	bySourceKey, byTargetKey map[objectstate.ID]*item
}

// Compare decides what becomes of each object of the chosen kinds, given the ledger's entries. It does no I/O.
func Compare(scope *Scope, source, target *Catalog, entries []objectstate.Entry) *Plan {
	c := &comparison{
		Scope: scope, Plan: &Plan{source: source, target: target, scope: scope, under: map[level][]string{}}, sourceDatabases: map[string][]string{},
		known: map[objectstate.ID]objectstate.Entry{}, bySourceKey: map[objectstate.ID]*item{}, byTargetKey: map[objectstate.ID]*item{},
	}
	for _, database := range source.databases {
		targetDatabase := scope.targetDatabase(database)
		c.targetDatabases, c.sourceDatabases[targetDatabase] = append(c.targetDatabases, targetDatabase), append(c.sourceDatabases[targetDatabase], database)
	}
	for _, catalog := range []*Catalog{source, target} {
		var unseen []need
		for _, kind := range scope.Kinds {
			unseen = append(unseen, catalog.unseen[kind]...)
		}
		c.Problems = append(c.Problems, catalog.explain(unseen)...)
	}
	for _, e := range entries {
		if !c.leavesAlone(e.ID) && target.key(c.onTarget(e.ID)) == target.key(e.Target) {
			c.known[source.key(e.ID)] = e
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(c.known), objectstate.ID.Compare) {
		c.compareLeftoverEntry(key, c.known[key])
	}
	if c.compares(objectstate.Accounts) {
		c.compareAccounts()
	}
	for _, o := range source.sorted() {
		c.compareObject(o)
	}
	return c.Plan
}

// sorted puts routines first, since views call them, and a table's triggers in the order in which they fire.
func (c *Catalog) sorted() []*object {
	rank := func(o *object) int {
		return slices.Index([]objectstate.Kind{objectstate.Routines, objectstate.Views, objectstate.Triggers, objectstate.Events}, o.id.Type.Kind())
	}
	return slices.SortedFunc(maps.Values(c.objects), func(a, b *object) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.id.Database, b.id.Database), cmp.Compare(a.table, b.table), cmp.Compare(a.order, b.order), a.id.Compare(b.id))
	})
}

func (c *comparison) compares(kind objectstate.Kind) bool {
	return c.Has(kind) && c.source.unseen[kind] == nil && c.target.unseen[kind] == nil
}

// compareLeftoverEntry deals with an entry for which the source shows no object.
func (c *comparison) compareLeftoverEntry(key objectstate.ID, e objectstate.Entry) {
	it := &item{Entry: e, present: c.target.objects[c.target.key(e.Target)]}
	it.Why, it.Error = "", nil
	switch kind, account := e.ID.Type.Kind(), c.target.accounts[e.Target]; {
	case !e.Ours:
		return
	case !c.compares(kind):
		it.State = objectstate.Unchosen
	case c.source.objects[key] != nil || c.source.accounts[key] != nil:
		return
	case account != nil:
		it.gone = true
		c.schedule(it, "it has yet to be dropped", c.target.needsToWrite(kind, "", ""), &step{statements: []statement{account.drop(c.target.Server)}})
	case it.present != nil:
		it.gone = true
		c.schedule(it, "it has yet to be dropped", c.needsFor(it.present, false), &step{statements: []statement{it.present.drop()}})
	default:
		return
	}
	c.items = append(c.items, it)
}

func (c *comparison) newItem(id objectstate.ID) *item {
	key := c.source.key(id)
	it := &item{Entry: objectstate.Entry{ID: id, Target: c.onTarget(id), State: objectstate.InStep, Ours: c.known[key].Ours, Pair: c.known[key].Pair}}
	c.bySourceKey[key] = it
	return it
}

func (it *item) refuse(cause *fault.Error) {
	it.State, it.Error, it.Why, it.first, it.step = objectstate.Refused, cause, "", nil, nil
}

// refuseBecauseOf refuses an object because another is refused. If that one only lacks a grant, so does this.
func (it *item) refuseBecauseOf(other *item, relation string) {
	if other.Error.Code == fault.GrantMissing {
		it.refuse(fault.From(fault.At(it.ID.String(), other.Error)))
	} else {
		it.refuse(refusal(it.ID, fmt.Sprintf("%s the %s, which the target cannot take", relation, other.ID), "see to that one first"))
	}
}

func (it *item) wait(why string) { it.State, it.Why = objectstate.Pending, why }

// schedule gives an item its step, unless the target's account may not take it.
func (c *comparison) schedule(it *item, why string, needed []need, s *step) {
	if lacking := c.target.unmet(needed); len(lacking) > 0 && !c.ForDBA {
		c.lacking = append(c.lacking, lacking...)
		it.refuse(fault.From(fault.At(it.ID.String(), c.target.explain(lacking)[0])))
		return
	}
	it.wait(why)
	it.step = s
}

func (c *comparison) needsFor(o *object, creates bool) []need {
	list := slices.Concat(c.target.needsToWrite(o.id.Type.Kind(), o.id.Database, c.Rules.StateDatabase), c.target.needsToDefine(c.target.Server, o.definer))
	if creates {
		list = append(list, c.target.needsForBinlog(o)...)
	}
	return list
}

// compareObject gives an object its item, after the views that it uses. It returns nil for one that is not compared.
func (c *comparison) compareObject(o *object) *item {
	if o == nil || !c.compares(o.id.Type.Kind()) || !c.chooses(o) {
		return nil
	}
	if it := c.bySourceKey[c.source.key(o.id)]; it != nil {
		return it
	}
	it := c.newItem(o.id)
	key := c.target.key(it.Target)
	it.found, it.present = o, c.target.objects[key]
	it.exists = it.present != nil
	if other := c.byTargetKey[key]; other != nil {
		it.refuse(refusal(o.id, fmt.Sprintf("it would have the name that the %s has there", other.ID), ""))
	} else {
		c.byTargetKey[key] = it
		c.decide(it)
	}
	it.Ours = it.Ours && it.exists
	c.items = append(c.items, it)
	return it
}

func (c *comparison) decide(it *item) {
	o, present := it.found, it.present
	u := c.usesOf(o)
	awaited, cause := c.checkTables(o, u)
	if cause == nil && o.id.Type != objectstate.Trigger && present != nil && it.Pair.Source == o.digest() && !present.enabled {
		it.Pair.Target = cmp.Or(it.Pair.Target, present.digest())
		if it.Pair.Target == present.digest() {
			it.wanted = present
			return
		}
	}
	wanted, why := c.translate(o, u)
	switch {
	case cause != nil:
		it.refuse(cause)
	case why != "":
		it.refuse(refusal(o.id, why, "change it on the source"))
	case len(awaited) > 0:
		c.awaited = append(c.awaited, awaited...)
		it.wait(fmt.Sprintf("%s is not live", awaited[0]))
	case o.id.Type == objectstate.Trigger:
		it.wanted = wanted
		c.decideTrigger(it)
	default:
		it.wanted = wanted
		c.decideDefinition(it, u)
	}
}

func (c *comparison) decideDefinition(it *item, u uses) {
	o, wanted, present := it.found, it.wanted, it.present
	// One of ours also follows a change that only a comment or a character set shows.
	same := present != nil && wanted.same(present) && (!it.Ours || it.Pair.Source == "" || it.Pair.Source == o.digest())
	switch {
	case same && !present.enabled:
		it.Pair = objectstate.Pair{Source: o.digest(), Target: present.digest()}
	case present == nil || it.Ours:
		if c.hasDefiner(it) && c.hasDependencies(it, u) {
			c.schedule(it, "it has yet to be created", c.needsFor(wanted, true), &step{statements: c.replace(it), pair: objectstate.Pair{Source: o.digest()}})
		}
	case present.enabled:
		it.refuse(refusal(o.id, "it is enabled on the target, where it is not this pipeline's", "disable or drop it there").
			With(fault.Fix{Server: string(Target), SQL: present.setStatus("DISABLE").sql}))
	case o.id.Type == objectstate.View && wanted.sameHeader(present) && !c.Servers.SameSeries() && c.target.has("CREATE VIEW", c.Rules.StateDatabase) && c.target.has("SHOW VIEW", c.Rules.StateDatabase):
		if c.hasDependencies(it, u) {
			it.wait("it has yet to be compared with the target's")
			it.step = &step{action: printView, pair: objectstate.Pair{Source: o.digest(), Target: present.digest()}}
		}
	default:
		it.refuse(errNotOurs(o.id))
	}
}

func errNotOurs(id objectstate.ID) *fault.Error {
	return refusal(id, "the target has one that differs from the source's, and that is not this pipeline's to replace", "drop it there")
}

func (c *comparison) replace(it *item) []statement {
	switch {
	case it.present == nil && !slices.Contains(c.target.databases, it.Target.Database):
		return []statement{{sql: c.CreateDatabase(it.Target.Database, it.ID.Database)}, it.wanted.create("CREATE")}
	case it.present == nil:
		return []statement{it.wanted.create("CREATE")}
	case it.ID.Type == objectstate.View || c.target.Info.MariaDB:
		return []statement{it.wanted.create("CREATE OR REPLACE")}
	}
	return []statement{it.present.drop(), it.wanted.create("CREATE")}
}

func (c *comparison) decideTrigger(it *item) {
	table := c.Table(schema.Name{Database: it.ID.Database, Table: it.found.table})
	it.wanted.table = table.Target.Table
	pair := objectstate.Pair{Source: it.found.digest(), Target: digest(strings.Join(slices.Concat(table.Columns, []string{""}, table.Absent), "\n"))}
	switch {
	case it.present != nil:
		it.refuse(refusal(it.ID, "the target has a trigger of that name, which fires on the rows that it receives", "drop it there").
			With(fault.Fix{Server: string(Target), SQL: it.present.drop().sql}))
	case !c.hasDefiner(it):
	case it.Pair == pair && len(c.target.unmet(c.needsFor(it.wanted, true))) == 0:
		it.State = objectstate.Ready
	default:
		c.schedule(it, "it has yet to be tried", c.needsFor(it.wanted, true), &step{action: tryTrigger, pair: pair})
	}
}

// hasDefiner refuses an object whose definer the target neither has nor is about to get.
func (c *comparison) hasDefiner(it *item) bool {
	definer := it.wanted.definer
	// If the accounts cannot be listed, the privilege for that is among those that the step needs.
	switch planned := c.bySourceKey[definer]; {
	case c.target.accounts == nil || c.target.accounts[definer] != nil || planned != nil && planned.first != nil:
		return true
	case planned != nil && planned.Error != nil:
		it.refuseBecauseOf(planned, "its definer is")
		return false
	}
	remedy := "create that account there"
	if !c.Has(objectstate.Accounts) && !c.leavesAlone(definer) {
		remedy = "add accounts to objects, or " + remedy
	}
	it.refuse(refusal(it.ID, fmt.Sprintf("its definer %s does not exist on the target", definer.FullName()), remedy))
	return false
}

// hasDependencies has a view follow the views and functions that it uses. A server lets a routine name what does not exist.
func (c *comparison) hasDependencies(it *item, u uses) bool {
	if it.ID.Type != objectstate.View {
		return true
	}
	for _, id := range u.objects {
		switch used := c.compareObject(c.source.objects[id]); {
		case used == nil && c.target.names[c.target.key(c.onTarget(id))]:
		case used == nil:
			it.refuse(refusal(it.ID, fmt.Sprintf("it uses the %s, which the target lacks", id), "have that copied, or create it there"))
			return false
		case used.State == objectstate.Refused:
			it.refuseBecauseOf(used, "it uses")
			return false
		case used.State == objectstate.Pending && used.step == nil:
			it.wait(fmt.Sprintf("the %s is pending", id))
			return false
		}
	}
	return true
}

// Entries returns what the ledger should hold.
func (p *Plan) Entries() []objectstate.Entry {
	entries := make([]objectstate.Entry, len(p.items))
	for i, it := range p.items {
		entries[i] = it.Entry
	}
	return entries
}
