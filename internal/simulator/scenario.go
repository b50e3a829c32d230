package simulator

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Scenario is one run of the simulator. Its text has one line for the setup, and one for each event:
//
//	seed 7 instances 2 workers 2 gtids keyless cascades
//	3 call write orders 4 update
//	1 commit lose-reply
//
// The second event takes place at the first COMMIT after the first event, which does at the third call of any kind.
type Scenario struct {
	// Seed decides how long each call takes, and how large each batch and chunk is.
	Seed               uint64
	Instances, Workers int
	Features           []Feature
	Events             []Event
}

// Feature is something that a scenario's setup has.
type Feature string

// The features. Every scenario has the tables orders and items, which have keys.
const (
	// GTIDs is gtid_mode=ON.
	GTIDs Feature = "gtids"
	// Keyless adds the table visits, which has no key.
	Keyless Feature = "keyless"
	// Cascades adds the tables parents and children.
	Cascades Feature = "cascades"
	// Withholding adds the table users, of which one column is excluded, and the excluded tables vault and archive_2020.
	Withholding Feature = "withholding"
	// Seeded starts with a target that has most tables already, with wrong rows, under `on_existing: sync`.
	Seeded Feature = "seeded"
	// Drifting lets someone else write to the target, under `on_drift: repair`.
	Drifting Feature = "drifting"
	// Relayed gives the pipeline two relays, and has the source begin a file at each restart.
	Relayed Feature = "relayed"
	// Parallel makes every batch large enough to be written beside others.
	Parallel Feature = "parallel"
)

var features = []Feature{GTIDs, Keyless, Cascades, Withholding, Seeded, Drifting, Relayed, Parallel}

func (s *Scenario) has(f Feature) bool { return slices.Contains(s.Features, f) }

// Event is something that happens at one call from an instance to a server.
type Event struct {
	// Count is how many calls of the kind At lead up to it, from the event before. With 0 it happens together with that event.
	Count int
	At    operation
	// Verb is a key of verbs.
	Verb      string
	Arguments []string
}

func (e Event) String() string {
	return strings.Join(append([]string{strconv.Itoa(e.Count), string(e.At), e.Verb}, e.Arguments...), " ")
}

func (s *Scenario) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "seed %d instances %d workers %d", s.Seed, s.Instances, s.Workers)
	for _, f := range s.Features {
		text.WriteString(" " + string(f))
	}
	for _, e := range s.Events {
		text.WriteString("\n" + e.String())
	}
	return text.String() + "\n"
}

// Parse reads a scenario's text. Lines that begin with # are comments.
func Parse(text string) (*Scenario, error) {
	var s *Scenario
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		var err error
		switch {
		case len(words) == 0 || strings.HasPrefix(line, "#"):
		case s == nil:
			s, err = parseSetup(line, words)
		default:
			err = s.parseEvent(words)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", strings.TrimSpace(line), err)
		}
	}
	if s == nil {
		return nil, errors.New("the scenario has no setup line")
	}
	return s, nil
}

func parseSetup(line string, words []string) (*Scenario, error) {
	s := &Scenario{}
	if _, err := fmt.Sscanf(line, "seed %d instances %d workers %d", &s.Seed, &s.Instances, &s.Workers); err != nil {
		return nil, err
	}
	for _, word := range words[6:] {
		if !slices.Contains(features, Feature(word)) {
			return nil, fmt.Errorf("there is no feature %q", word)
		}
		s.Features = append(s.Features, Feature(word))
	}
	return s, nil
}

func (s *Scenario) parseEvent(words []string) error {
	if len(words) < 3 {
		return errors.New("an event needs a count, a kind of call and a verb")
	}
	count, err := strconv.Atoi(words[0])
	if err != nil {
		return err
	}
	if v, known := verbs[words[2]]; !known || len(words)-3 < v.arguments {
		return fmt.Errorf("there is no verb %q with %d arguments", words[2], len(words)-3)
	}
	s.Events = append(s.Events, Event{Count: count, At: operation(words[1]), Verb: words[2], Arguments: words[3:]})
	return nil
}
