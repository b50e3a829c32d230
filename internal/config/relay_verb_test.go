package config

import (
	"maps"
	"strings"
	"testing"
	"time"
)

func loadRelay(flags map[string]string) (Relay, error) {
	all := map[string]string{"source": "mysql://repl:pw@db1", "dir": "/var/relay"}
	maps.Copy(all, flags)
	return LoadRelay(Input{Flags: all, Env: func(string) (string, bool) { return "", false }})
}

func TestARelayIsPrivateByDefault(t *testing.T) {
	r, err := loadRelay(nil)
	if err != nil || r.Serve != "127.0.0.1:3307" || r.RequiresTLS || !r.AdmitsSourceAccount || r.Retention != 7*24*time.Hour || r.AcceptsPlainFiles {
		t.Fatalf("%+v, %v", r, err)
	}
	for _, c := range []struct {
		flags map[string]string
		holds func(Relay) bool
	}{
		{map[string]string{"serve": ":3307", "serve-cert": "c", "serve-key": "k"}, func(r Relay) bool { return r.RequiresTLS }},
		{map[string]string{"serve": "10.0.0.1:3307", "serve-without-tls": "true"}, func(r Relay) bool { return !r.RequiresTLS }},
		{map[string]string{"source": "mysql://repl@db1?socket=/s", "accounts": "a"}, func(r Relay) bool { return !r.AdmitsSourceAccount }},
		{map[string]string{"retention": "30 D", "max-size": "2GiB"}, func(r Relay) bool { return r.Retention == 720*time.Hour && r.MaxSize == 2<<30 }},
	} {
		if r, err := loadRelay(c.flags); err != nil || !c.holds(r) {
			t.Errorf("%v gives %+v, %v", c.flags, r, err)
		}
	}
}

func TestARelaysSettingsAreChecked(t *testing.T) {
	for want, flags := range map[string]map[string]string{
		"no certificate for TLS":   {"serve": "0.0.0.0:3307"},
		"give both":                {"serve-cert": "c"},
		"--accounts":               {"source": "mysql://repl@db1", "serve": ":3307", "serve-without-tls": "true"},
		"no directory":             {"dir": ""},
		"no source":                {"source": ""},
		"such as 36h or 7d":        {"retention": "7"},
		"give a size":              {"max-size": "1,5GiB"},
		"URL does not belong here": {"serve": "mysql://repl:pw@127.0.0.1:3307"},
	} {
		if _, err := loadRelay(flags); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), ":pw") {
			t.Errorf("%v gives %v, want %s", flags, err, want)
		}
	}
}
