package config

import (
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
)

func TestRelaysOfAPipeline(t *testing.T) {
	inFile := strings.Replace(sample, "source:\n", "source:\n  relay: mysql://repl@r1:3307,r2:3308/shop\n", 1)
	got := mustLoad(t, inFile, nil, nil).Relays
	first := server.Endpoint{User: "repl", Password: secret, Host: "r1", Port: "3307", SSLMode: got[0].SSLMode, Timeout: "3s"}
	second := first
	second.Host, second.Port = "r2", "3308"
	if !slices.Equal(got, []server.Endpoint{first, second}) {
		t.Errorf("the relays are %#v", got)
	}
	// Another user must not be sent the source's password.
	got = mustLoad(t, inFile, map[string]string{"REPLICATORD_RELAY": "mysql://other@r3:1?timeout=20s"}, nil).Relays
	if len(got) != 1 || got[0].Host != "r3" || got[0].Password != "" || got[0].Timeout != "20s" {
		t.Errorf("the variable gives %#v", got)
	}
	if got = mustLoad(t, sample, nil, nil).Relays; got != nil {
		t.Errorf("no setting gives %#v", got)
	}
	if _, err := load(t, sample, nil, map[string]string{"relay": "repl:hunter2@r1"}); !fault.Is(err, fault.ConfigInvalid) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a malformed URL gives %v", err)
	}
}
