package admin

import (
	"context"
	"fmt"
	"strings"

	"github.com/replicatord/replicatord/internal/withheld"
)

// Rekey allows the configuration's mask key in place of the one that the target's values are masked with.
func (p *Pipeline) Rekey(ctx context.Context, confirm Confirm) error {
	s := p.newSession()
	defer s.Close()
	store, err := p.openTarget(ctx, s)
	if err != nil {
		return err
	}
	state, err := store.Load(ctx, true)
	if err != nil {
		return err
	}
	if err := openSource(ctx, s, state); err != nil {
		return err
	}
	rewritten, err := s.Withholding.Rekeyed(ctx, state)
	if err != nil {
		return err
	}
	text := []string{fmt.Sprintf("Pipeline %q will take up this configuration's mask key, and copy again:", p.Config.Name)}
	for _, t := range rewritten {
		line := "  " + t.Target.String()
		if t.KeepsPast() {
			line += ", whose past rows keep the values of the old key"
		}
		text = append(text, line)
	}
	if err := confirm(strings.Join(text, "\n") + "\nThat begins once an instance with this key leads. The tables do not join with each other until all are live."); err != nil {
		return err
	}
	return store.Raw.AmendWithheld(ctx, func() (*withheld.Ledger, error) { return s.Withholding.AllowKey(ctx, state) })
}
