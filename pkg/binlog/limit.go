package binlog

import (
	"time"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/position"
)

// gtidEnd tells when the decoder has read a whole set.
type gtidEnd struct{ read, wanted gtidSet }

func newGTIDEnd(config Config) (_ *gtidEnd, err error) {
	if config.UntilGTIDs == "" {
		return nil, nil
	}
	var end gtidEnd
	if end.read, err = parseGTIDs(config.From); err == nil {
		end.wanted, err = parseGTIDs(position.Position{Mode: config.From.Mode, GTIDs: config.UntilGTIDs})
	}
	return &end, err
}

// Delivered reports whether Config.From and the batches so far hold a GTID set, by the rule of Config.UntilGTIDs.
func (r *Reader) Delivered(gtids string) bool {
	wanted, err := parseGTIDs(position.Position{Mode: r.start.Mode, GTIDs: gtids})
	return err == nil && r.gtids.contains(wanted)
}

// admit returns when a transaction that committed then is due. Nothing is read
// meanwhile, so what is held back waits on the source and costs no memory.
func (d *decoder) admit(committed time.Time) error {
	if until := d.config.UntilTime; !until.IsZero() && committed.After(until) || d.end != nil && d.end.read.contains(d.end.wanted) {
		return ErrUntil
	}
	for d.config.Hold != nil {
		wait := d.config.Hold(committed)
		if wait <= 0 {
			break
		}
		select {
		case <-time.After(min(wait, longestHeartbeat)):
		case <-d.relay.ctx.Done():
			return server.Explain(d.relay.ctx.Err())
		}
	}
	return nil
}

// count notes a whole transaction, and reports whether Config.Limit ends the batch with it.
func (d *decoder) count(id gtid) bool {
	if d.end != nil {
		d.end.read.add(id)
	}
	d.parcel.Transactions++
	limit := &d.config.Limit
	if limit.Transactions == 0 {
		return false
	}
	limit.Transactions--
	return limit.Transactions == 0 || d.parcel.Transactions >= limit.MaxPerBatch
}
