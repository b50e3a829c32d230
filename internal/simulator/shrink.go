package simulator

import "slices"

// Shrink returns a scenario that breaks the same promise with as few events and features as it can find. Run plays one scenario.
func Shrink(s *Scenario, run func(*Scenario) Outcome) *Scenario {
	promise := run(s).Violation.Promise
	try := func(candidate Scenario) bool {
		v := run(&candidate).Violation
		if v == nil || v.Promise != promise {
			return false
		}
		s = &candidate
		return true
	}
	for shrunk := true; shrunk; {
		shrunk = false
		for size := max(1, len(s.Events)/2); size > 0; size /= 2 {
			for at := len(s.Events) - size; at >= 0; at -= size {
				at = min(at, len(s.Events)-size)
				shrunk = at >= 0 && (try(s.withoutEvents(at, size, true)) || try(s.withoutEvents(at, size, false))) || shrunk
			}
		}
		shrunk = slices.ContainsFunc(s.simplerSetups(), try) || shrunk
	}
	return s
}

// withoutEvents removes a run of events. With keepTiming, the next one waits for their calls too.
func (s *Scenario) withoutEvents(at, count int, keepTiming bool) Scenario {
	shorter := *s
	shorter.Events = slices.Concat(s.Events[:at], s.Events[at+count:])
	if keepTiming && at < len(shorter.Events) {
		next := &shorter.Events[at]
		for _, removed := range s.Events[at : at+count] {
			if removed.At == next.At {
				next.Count += removed.Count
			}
		}
	}
	return shorter
}

func (s *Scenario) simplerSetups() (setups []Scenario) {
	add := func(change func(*Scenario)) {
		simpler := *s
		change(&simpler)
		setups = append(setups, simpler)
	}
	if s.Instances > 1 {
		add(func(s *Scenario) { s.Instances-- })
	}
	if s.Workers > 1 {
		add(func(s *Scenario) { s.Workers-- })
	}
	for i, f := range s.Features {
		if f != GTIDs {
			add(func(s *Scenario) { s.Features = slices.Concat(s.Features[:i], s.Features[i+1:]) })
		}
	}
	return setups
}
