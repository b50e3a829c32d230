package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/replicatord/replicatord/integration/compare"
)

const lastProfile = "cpu.prof"

// profiled measures a contender. With -profile it keeps where both sides' time went in replicatord's last round.
func (b *bench) profiled(ctx context.Context, c *contender) error {
	if !b.profile {
		return c.measure(ctx)
	}
	const digests = "performance_schema.events_statements_summary_by_digest"
	if err := c.target.Script(ctx, "", "SET sql_log_bin=0; TRUNCATE "+digests); err != nil {
		return err
	}
	if err := c.measure(ctx); err != nil || len(c.cpu) == 0 {
		return err
	}
	lines, err := compare.Database{DB: c.target.Root}.Lines(ctx, `SELECT ROUND(SUM(sum_timer_wait)/1e9) ms, SUM(count_star), SUM(sum_rows_affected),
		REGEXP_REPLACE(LEFT(digest_text, 48), '[0-9]+', '') statement FROM `+digests+" GROUP BY statement ORDER BY ms DESC LIMIT 15")
	if err != nil {
		return err
	}
	stem := filepath.Join(b.dir, fmt.Sprintf("%02d %s", len(b.report.Sections)+1, c.name))
	profile, err := os.ReadFile(filepath.Join(b.scratch, lastProfile))
	if err == nil {
		err = os.WriteFile(stem+".prof", profile, 0o644)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(stem+".txt", []byte("milliseconds, statements, rows\n"+strings.Join(lines, "\n")+"\n"), 0o644)
}
