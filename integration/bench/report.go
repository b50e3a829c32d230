package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// report is what bench.json holds.
type report struct {
	Cores    int        `json:"cores"`
	Rounds   int        `json:"rounds"`
	Sections []*section `json:"sections"`
}

// section prints what is added to it at once, since a run is long.
type section struct {
	Title   string   `json:"title"`
	Figures []figure `json:"figures,omitempty"`
	Ratios  []ratio  `json:"ratios,omitempty"`
	// Chart is the label under which the first three figures are drawn: a peer, replicatord and the floor.
	Chart string `json:"chart,omitempty"`
}

type figure struct {
	Name      string  `json:"name"`
	Unit      string  `json:"unit"`
	Median    float64 `json:"median"`
	Min       float64 `json:"min"`
	Max       float64 `json:"max"`
	CPU       float64 `json:"cpu_seconds,omitempty"`
	TargetCPU float64 `json:"target_cpu_seconds,omitempty"`
	PeakMiB   int64   `json:"peak_mib,omitempty"`
}

// ratio is a derived value. Goal and Met are absent if there is none.
type ratio struct {
	What  string  `json:"what"`
	Value float64 `json:"value"`
	Goal  string  `json:"goal,omitempty"`
	Met   *bool   `json:"met,omitempty"`
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

func summary(name, unit string, values []float64) figure {
	return figure{Name: name, Unit: unit, Median: median(values), Min: slices.Min(values), Max: slices.Max(values)}
}

// section starts one with the contenders' times.
func (r *report) section(title string, contenders ...*contender) *section {
	s := &section{Title: title}
	r.Sections = append(r.Sections, s)
	fmt.Printf("\n%s\n", title)
	for _, c := range contenders {
		f := summary(c.name, "s", c.seconds)
		f.CPU, f.TargetCPU, f.PeakMiB = median(c.cpu), median(c.targetCPU), c.peak>>20
		s.add(f)
	}
	return s
}

func (s *section) add(f figure) {
	s.Figures = append(s.Figures, f)
	fmt.Printf("  %-50s %6.2f %s (%.2f–%.2f)", f.Name, f.Median, f.Unit, f.Min, f.Max)
	if f.TargetCPU > 0 {
		fmt.Printf("   target CPU %.2f s", f.TargetCPU)
	}
	if f.PeakMiB > 0 {
		fmt.Printf(", own CPU %.2f s, peak %d MiB", f.CPU, f.PeakMiB)
	}
	fmt.Println()
}

func (s *section) note(r ratio) {
	s.Ratios = append(s.Ratios, r)
	fmt.Printf("  %8.2f %s", r.Value, r.What)
	switch {
	case r.Met == nil:
	case *r.Met:
		fmt.Printf("; the goal is %s: met", r.Goal)
	default:
		fmt.Printf("; the goal is %s: MISSED", r.Goal)
	}
	fmt.Println()
}

func (s *section) atLeast(value, goal float64, what string) {
	s.note(ratio{What: what, Value: value, Goal: fmt.Sprint("at least ", goal), Met: new(value >= goal)})
}

func (s *section) atMost(value, goal float64, what string) {
	s.note(ratio{What: what, Value: value, Goal: fmt.Sprint("at most ", goal), Met: new(value <= goal)})
}

// fits judges the memory of those contenders that are replicatord.
func (s *section) fits(contenders ...*contender) {
	var peak int64
	for _, c := range contenders {
		peak = max(peak, c.peak>>20)
	}
	s.atMost(float64(peak), memoryGoal, "MiB of peak memory")
}

func (r *report) write(dir string) error {
	text, err := json.MarshalIndent(r, "", " ")
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "bench.json"), append(text, '\n'), 0o644)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "bench.svg"), r.chart(), 0o644)
}
