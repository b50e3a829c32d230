package relayed

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/source"
)

// What a relay remembers must give the answers that the server would.
func TestFactsAgreeWithTheServer(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MariaDB, servers.MySQL84).AndInMatrix(servers.MySQL57, servers.MySQL80, servers.MySQL96, servers.MariaDB118) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			src, err := source.ConnectURL(t.Context(), harness.GTIDSource(t, version).URL("repl", ""))
			harness.Must(t, err)
			defer src.Close()
			asked, err := src.Facts(t.Context())
			harness.Must(t, err)
			stored, err := json.Marshal(asked)
			harness.Must(t, err)
			var facts source.Facts
			harness.Must(t, json.Unmarshal(stored, &facts))
			compareNames(t, src, facts)
			compareText(t, src, facts)
		})
	}
}

func compareNames(t *testing.T, src *source.Source, facts source.Facts) {
	names := [][2]string{
		{"utf8", ""}, {"UTF8MB3", ""}, {"", "utf8_bin"}, {"utf8", "utf8mb3_unicode_ci"}, {"default", "LATIN1_BIN"}, {"binary", ""}, {"", "binary"},
		{"", "uca1400_ai_ci"}, {"utf8", "uca1400_as_cs"}, {"utf16", "uca1400_ai_ci"},
	}
	for _, c := range facts.Collations {
		names = append(names, [2]string{c.Charset, ""}, [2]string{"", c.Name})
	}
	for _, name := range names {
		want, refused := src.Spelled(t.Context(), name[0], name[1])
		if got, err := facts.Spelled(name[0], name[1]); refused == nil && got != want {
			t.Errorf("%q is %q (%v), and on the server %q", name, got, err, want)
		}
	}
}

func compareText(t *testing.T, src *source.Source, facts source.Facts) {
	const text = "COMMENT 'gr\xfc\xdfe \x80\x81\x9f\xa4\xff {}'"
	var waits []string
	for id, c := range facts.Collations {
		if c.Name != facts.CharsetDefaults[c.Charset] {
			continue
		}
		want, refused := src.UTF8(t.Context(), text, id)
		switch got, err := facts.UTF8(text, id); {
		case fault.Is(err, fault.SourceNeeded):
			waits = append(waits, c.Charset)
		case refused == nil && want != "" && got != want:
			t.Errorf("in %s it is %q (%v), and on the server %q", c.Charset, got, err, want)
		}
	}
	if list := strings.Join(waits, " "); strings.Contains(list, "latin") || strings.Contains(list, "cp125") {
		t.Errorf("these character sets need the source: %s", list)
	}
}
