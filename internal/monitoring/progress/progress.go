// Package progress shows how far a copy, a catch-up and a verification are: as bars
// in a terminal, and as log lines elsewhere.
//
// Callers can rely on this:
//   - It knows only the samples that it is shown, so it tells of the leader's work in any process.
//   - While there is no bar, what is written to the terminal goes straight out.
package progress

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/monitoring/report"
)

// Less binlog than this to apply is no catch-up.
const backlog = 1 << 20

// task is work with an end.
type task struct {
	name        string
	bytes       bool
	active      bool
	done, total int64
	// rate is a moving average, in units a second.
	rate  float64
	moved time.Time
}

func (t *task) update(now time.Time, active bool, done, total int64) {
	switch elapsed := now.Sub(t.moved).Seconds(); {
	case !active || !t.active || done < t.done:
		t.rate = 0
	case t.rate == 0:
		t.rate = float64(done-t.done) / elapsed
	default:
		const memory = 10 // seconds
		t.rate += (float64(done-t.done)/elapsed - t.rate) * min(1, elapsed/memory)
	}
	t.active, t.done, t.total, t.moved = active, done, max(done, total), now
}

func (t *task) String() string {
	amount, unit := humanize.Comma, " rows"
	if t.bytes {
		amount, unit = func(n int64) string { return humanize.IBytes(uint64(n)) }, ""
	}
	text := fmt.Sprintf("%s of %s%s", amount(t.done), amount(t.total), unit)
	if t.rate < 1 {
		return text
	}
	left := time.Duration(min(float64(t.total-t.done)/t.rate, 1e9)) * time.Second
	return fmt.Sprintf("%s, %s/s, %s left", text, amount(int64(t.rate)), left)
}

// tasks are the copy or repair, the catch-up and the verification.
type tasks [3]task

func newTasks() tasks {
	return tasks{{name: "copy"}, {name: "catch-up", bytes: true}, {name: "verify"}}
}

func (all *tasks) update(now time.Time, s report.Sample) {
	copied, estimated := s.Copy()
	all[0].update(now, copied < estimated, copied, estimated)
	all[0].name = "copy"
	if compared, toCompare := s.Repair(); toCompare-compared == estimated-copied { // No table has rows left but those that are repaired.
		all[0].name = "repair"
	}

	catchUp, behind, most := &all[1], int64(0), int64(0)
	if s.Behind != nil {
		behind = int64(*s.Behind)
	}
	if most = behind; catchUp.active {
		most = max(behind, catchUp.total)
	}
	catchUp.update(now, behind > backlog && s.ReplayLagSeconds > 1, most-behind, most)

	if v := s.Verifying; v != nil {
		all[2].update(now, true, v.Rows, v.EstimatedRows)
	} else {
		all[2].active = false
	}
}

// Lines returns what logs a sample now and then.
func Lines(log *zap.Logger, every time.Duration) func(report.Sample) {
	all, last := newTasks(), time.Now()
	return func(s report.Sample) {
		now := time.Now()
		if all.update(now, s); now.Sub(last) < every {
			return
		}
		last = now
		fields := []zap.Field{zap.String("state", s.State)}
		if s.State == report.Finished {
			log.Info("progress", fields...)
			return
		}
		if s.Cutover != nil { // The position and the count of rows are those of one direction.
			fields = append(fields, zap.String("direction", string(s.Direction)))
		}
		fields = append(fields, zap.Float64("lag_seconds", s.LagSeconds), zap.String("position", s.Position), zap.Int64("rows_changed", s.RowsChanged))
		for _, t := range all {
			if t.active {
				fields = append(fields, zap.String(t.name, t.String()))
			}
		}
		log.Info("progress", fields...)
	}
}
