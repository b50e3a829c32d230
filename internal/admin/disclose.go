package admin

import (
	"context"
	"fmt"
	"strings"

	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/withheld"
)

// Disclose allows the doubtful columns that hold a matching table back. Any other table that matches is then copied with no more left
// out than the configuration says.
func (p *Pipeline) Disclose(ctx context.Context, patterns []filter.Pattern, confirm Confirm) error {
	s := p.newSession()
	defer s.Close()
	store, err := p.openTarget(ctx, s)
	if err != nil {
		return err
	}
	state, err := store.Load(ctx, false)
	if err != nil {
		return err
	}
	if err := openSource(ctx, s, state); err != nil {
		return err
	}
	disclosures, err := s.Withholding.Disclosures(ctx, state, patterns)
	if err != nil {
		return err
	}
	text := []string{fmt.Sprintf("Pipeline %q will no longer withhold:", p.Config.Name)}
	for _, d := range disclosures {
		text = append(text, fmt.Sprintf("  %s: %s", d.Table, d.What))
	}
	if err := confirm(strings.Join(text, "\n") + "\nThat begins once an instance with this configuration leads."); err != nil {
		return err
	}
	return store.Raw.AmendWithheld(ctx, func() (*withheld.Ledger, error) { return s.Withholding.Consent(ctx, state, disclosures) })
}

// openSource connects to the source for its tables alone, whatever its binlog holds.
func openSource(ctx context.Context, s *session.Session, state *target.State) error {
	if err := s.OpenSource(ctx, state, nil); err != nil {
		return err
	}
	return s.DescribeTarget(ctx)
}
