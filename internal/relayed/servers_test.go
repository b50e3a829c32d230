package relayed

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/position"
)

// The simulator tests where a pipeline reads.

func TestReaderName(t *testing.T) {
	c := config.Config{Name: "shop", StateDatabase: "_replicatord", Target: server.Endpoint{User: "apply", Password: "hunter2", Host: "db2", Port: "3306"}}
	if got := readerName(&c); got != "shop@db2:3306/_replicatord" {
		t.Errorf("the name is %q", got)
	}
	c.Name = strings.Repeat("𝄞", 63)
	other := c
	other.Target.Host = "db3"
	if got := readerName(&c); len(got) > 200 || !utf8.ValidString(got) || got == readerName(&other) {
		t.Errorf("a long name becomes %q", got)
	}
}

func TestTheEventThatEndsAFileIsNothingMore(t *testing.T) {
	const rotateSize, shortTransaction = 44, 150
	at := position.Position{Mode: position.File, Server: "a", File: "binlog.000007", Offset: 1000}
	for more, want := range map[uint64]bool{0: false, rotateSize: false, shortTransaction: true} {
		g := generation{head: at}
		if g.head.Offset += more; g.hasMoreAfter(at) != want {
			t.Errorf("%d more bytes give %t", more, !want)
		}
	}
}
