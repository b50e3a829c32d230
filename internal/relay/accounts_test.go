package relay

import (
	"maps"
	"strings"
	"testing"
)

func TestParseAccounts(t *testing.T) {
	got, err := parseAccounts("# comment\r\n\r\n a : b:c#d \r\ne:f")
	if want := map[string]string{"a": "b:c#d", "e": "f"}; err != nil || !maps.Equal(got, want) {
		t.Fatalf("got %v, %v", got, err)
	}
	for _, text := range []string{"a:b\nsecret", "a:b\nuser:", "a:b\n:secret", "a:b\na:secret"} {
		if _, err := parseAccounts(text); err == nil || !strings.Contains(err.Error(), "line 2") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gives %v", text, err)
		}
	}
}
