package replay

import (
	"errors"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/schedule"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/schema"
)

// ErrReload ends an attempt that the next one follows at once, under the same lease.
var ErrReload = errors.New("the state must be loaded again")

// Recovery is what a failed attempt asks of the next one. It is the only state of replay that outlives an error. The zero value
// asks nothing.
type Recovery struct {
	// bisect keeps the first batches small.
	bisect binlog.BatchLimit
	// writers remembers what writing several batches at once has gained, and that it has failed.
	writers schedule.Writers
	// pendingQuarantine is the error of a table that must be quarantined, or copied again.
	pendingQuarantine *fault.Error
	unexplained       unexplainedError
	// misdefined is a table that must be copied again, because the source has another definition of it.
	misdefined *schema.Name
	drifted    *driftRepair
	// sawUnloggedCascade is set once the binlog has held an unlogged cascade, although the source is set to log cascades.
	sawUnloggedCascade bool
}

// SawUnloggedCascade reports whether tables must be planned for cascades that are not logged, whatever the source's setting is.
func (r *Recovery) SawUnloggedCascade() bool { return r.sawUnloggedCascade }

func (r *Recovery) repeatCascades() error {
	r.sawUnloggedCascade = true
	return ErrReload
}

// RecopyMisdefined has the next attempt copy a table again whose rows do not fit the stored definition. It returns ErrReload.
func (r *Recovery) RecopyMisdefined(table schema.Name) error {
	r.misdefined = &table
	return ErrReload
}

// LeaseReleased forgets what holds only while no other instance can have led.
func (r *Recovery) LeaseReleased() { r.bisect, r.pendingQuarantine = binlog.BatchLimit{}, nil }

// isolatable are the errors that concern only one table.
var isolatable = []fault.Code{
	fault.TargetNotEmpty, fault.TargetMismatch, fault.TargetDrift, fault.KeyCollision, fault.SchemaRefused, fault.DefinitionMismatch, fault.Unsupported,
	fault.WriteRejected, fault.RowTooLarge, fault.BinlogRowImage, fault.ParentNotChosen, fault.TableMissing, fault.MappingRefused, fault.ServerError,
}

// ApplyErrorPolicy returns ErrReload in place of an error that the next attempt can get past: by a new
// copy of the table where that fixes it, and otherwise by a quarantine, if the configuration asks for that.
// An error that names no cause is first retried for a while.
func (r *Recovery) ApplyErrorPolicy(tables *tableset.Set, quarantine bool, err error) error {
	f := fault.From(err)
	if r.unexplained.mayBeTransient(f, time.Now()) {
		return asTransient(f)
	}
	if r.pendingQuarantine != nil { // This attempt has failed before it could quarantine a table, and so would the next.
		return err
	}
	t := tables.Named(f.Table)
	if blocksCascade(tables, f) || quarantine && tables.Stored && t != nil && t.Plan.Quarantine == nil && slices.Contains(isolatable, f.Code) {
		r.pendingQuarantine = f
		return ErrReload
	}
	return err
}

// blocksCascade reports whether a cascade has failed for a parent row that is not
// on the target, or for a child row that a skipped change has left there.
func blocksCascade(tables *tableset.Set, f *fault.Error) bool {
	t := tables.Named(f.Table)
	return tableset.IsLive(t) && (server.Number(f) == server.ErrNoParent ||
		server.Number(f) == server.ErrHasChild && slices.ContainsFunc(tables.Groups.Of(t), func(member *tableset.Table) bool { return member.Plan.Dirty }))
}

// CarryOut does to the tables what the last attempt has asked for.
func (r *Recovery) CarryOut(tables *tableset.Set, c *tableset.SchemaChange) {
	if cause := r.pendingQuarantine; cause != nil {
		switch t := tables.Named(cause.Table); {
		case t == nil:
		case blocksCascade(tables, cause):
			c.Recopy(t, "a foreign key on the target keeps a cascade from being repeated")
		default:
			c.Quarantine(t, cause)
		}
	}
	if r.misdefined != nil {
		c.RecopyAll(*r.misdefined, "the source's rows do not fit its definition here")
	}
	if r.drifted != nil {
		r.drifted.carryOut(tables, c)
	}
	r.pendingQuarantine, r.misdefined, r.drifted = nil, nil, nil
}
