// Package check finds what would stop a pipeline, before anything is written.
//
// Callers can rely on this:
//   - It changes neither server: a privilege is probed by a statement that cannot succeed.
//   - A check returns all that it finds, joined. The caller says whether that is an error or advice.
//   - A finding's Fix, applied as printed, removes that finding.
package check

import (
	"errors"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/fault"
)

// Report is all that was found. Its JSON names are a compatibility promise.
type Report struct {
	// Source and Target describe the servers that answered.
	Source string `json:"source"`
	Target string `json:"target"`
	Tables int    `json:"tables"`
	// Errors stop a pipeline, and Advice does not.
	Errors []*fault.Error `json:"errors"`
	Advice []*fault.Error `json:"advice"`
	// CutoverGrants are those that only a cutover needs, and that the accounts lack.
	CutoverGrants []fault.Fix `json:"cutover_grants"`
}

// Fail adds every fault in err to Errors, and reports whether there was one.
func (r *Report) Fail(err error) bool {
	r.Errors = append(r.Errors, fault.All(err)...)
	return err != nil
}

// Advise adds every fault in err to Advice.
func (r *Report) Advise(err error) { r.Advice = append(r.Advice, fault.All(err)...) }

// Err joins the errors.
func (r *Report) Err() error {
	errs := make([]error, len(r.Errors))
	for i, f := range r.Errors {
		errs[i] = f
	}
	return errors.Join(errs...)
}

// Tidy merges the findings that have the same message, or that the same statement fixes.
func (r *Report) Tidy() {
	r.Errors, r.Advice = merge(r.Errors), merge(r.Advice)
	r.Advice = slices.DeleteFunc(r.Advice, func(advice *fault.Error) bool {
		return advice.Fix != nil && slices.ContainsFunc(r.Errors, func(f *fault.Error) bool { return f.Fix != nil && *f.Fix == *advice.Fix })
	})
}

func merge(all []*fault.Error) []*fault.Error {
	merged, said, first, more := []*fault.Error{}, map[string]bool{}, map[fault.Fix]*fault.Error{}, map[*fault.Error]int{}
	for _, f := range all {
		switch {
		case said[f.Message]:
		case f.Fix == nil:
			merged = append(merged, f)
		case first[*f.Fix] == nil:
			first[*f.Fix], merged = f, append(merged, f)
		default:
			more[first[*f.Fix]]++
		}
		said[f.Message] = true
	}
	for f, n := range more {
		f.Message += fmt.Sprintf(" (and %d more with the same fix)", n)
	}
	return merged
}
