package report

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/replicatord/replicatord/internal/fault"
)

// Plain keeps text of users' from breaking a line or a column, or steering a terminal.
func Plain(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return strconv.QuoteToGraphic(text)
	}
	return text
}

// Print writes for people, with a tab between columns.
func (r Report) Print(w io.Writer) {
	fmt.Fprintf(w, "pipeline\t%s\nstate\t%s\nleader\t%s\n", Plain(r.Name), r.State, cmp.Or(r.Leader, "none"))
	for _, s := range r.Standbys {
		if s.Error != nil {
			s.Name += fmt.Sprintf(" (not ready: %s: %s)", s.Error.Code, Plain(s.Error.Message))
		}
		fmt.Fprintf(w, "standby\t%s\n", s.Name)
	}
	if r.Cutover != nil {
		if r.State != Finished {
			fmt.Fprintf(w, "direction\t%s\n", r.Direction)
		}
		r.Cutover.print(w)
	}
	if r.State == Finished {
		PrintFault(w, "error", r.Error)
		return
	}
	if reading := r.Reading; reading != nil {
		fmt.Fprintf(w, "reading\tthe %s %s\n", reading.From, Plain(reading.Address))
		if reading.WithoutSource != "" {
			fmt.Fprintf(w, "  alone\t%s\n", Plain(reading.WithoutSource))
		}
	}
	fmt.Fprintf(w, "position\t%s\nlag\t%.1fs\n", r.Position, r.LagSeconds)
	if r.ReplayLagSeconds < r.LagSeconds {
		fmt.Fprintf(w, "replay lag\t%.1fs, for the tables that are live\n", r.ReplayLagSeconds)
	}
	if r.Headroom != nil {
		fmt.Fprintf(w, "headroom\t%s of binlog before the position\n", humanize.IBytes(*r.Headroom))
	}
	if v := r.Verified; v != nil {
		fmt.Fprintf(w, "verified\t%s: rows %d, differences %d, repaired %d, tables not compared %d\n", v.Finished.Format(time.RFC3339), v.Rows, v.Differences, v.Repaired, v.Uncompared)
	}
	if v := r.Verifying; v != nil {
		fmt.Fprintf(w, "verifying\t%d of about %d rows\n", v.Rows, v.EstimatedRows)
	}
	PrintFault(w, "error", r.Error)
	for _, t := range r.Tables {
		PrintFault(w, "quarantined "+Plain(t.Source), t.Error)
		if t.Doubt != nil {
			fmt.Fprintf(w, "in doubt %s\t%s: %s\n", Plain(t.Source), t.Doubt.Reason, Plain(t.Doubt.Why))
		}
	}
	r.Objects.print(w)
	fmt.Fprint(w, "\nSOURCE\tTARGET\tSTATE\tROWS COPIED\tINDEXES PENDING\tRECOPIES\tREPAIRS\tINACTIVE COLUMNS\n")
	for _, t := range r.Tables {
		rows := strconv.FormatInt(t.RowsCopied, 10)
		if t.RowsCopied < t.RowsEstimated {
			rows += fmt.Sprintf(" (%d%%)", 100*t.RowsCopied/t.RowsEstimated)
		}
		if t.ChangesOnly {
			rows = "none: changes only"
		}
		repairs := strconv.Itoa(t.Repairs)
		if t.RowsRepaired > 0 {
			repairs += fmt.Sprintf(" (rows: %d)", t.RowsRepaired)
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%d\t%d\t%s\t%s\n", Plain(t.Source), Plain(t.Target), t.State, rows, t.IndexesPending, t.Recopies, repairs,
			cmp.Or(Plain(strings.Join(t.InactiveColumns, ", ")), "-"))
	}
}

// PrintFault writes a fault, unless it is nil, in two columns.
func PrintFault(w io.Writer, title string, f *fault.Error) {
	if f == nil {
		return
	}
	fmt.Fprintf(w, "%s\t%s: %s\n", title, f.Code, Plain(f.Message))
	if f.Table != "" && !strings.Contains(f.Message, f.Table) {
		fmt.Fprintf(w, "  table\t%s\n", Plain(f.Table))
	}
	if f.Position != "" {
		fmt.Fprintf(w, "  at fault\tthe transaction after %s\n", f.Position)
	}
	fmt.Fprintf(w, "  remedy\t%s\n", Plain(f.Remedy))
	if f.Fix != nil {
		fmt.Fprintf(w, "  fix\t%s\n", Plain(f.Fix.String()))
	}
}
