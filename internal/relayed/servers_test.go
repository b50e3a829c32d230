package relayed

import (
	"context"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/source"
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

// frozenRelay counts the connections that it lets time out.
type frozenRelay struct {
	Dialer
	dials int
}

func (f *frozenRelay) DialGeneration(context.Context, source.Generation) (session.Source, error) {
	f.dials++
	return nil, fault.New(fault.ConnectionFailed, "the server fell silent", "")
}

func TestAFailedRelayIsNotAskedBeforeItAnswersAgain(t *testing.T) {
	dialer, listed := &frozenRelay{}, []source.Generation{{Server: "a"}}
	r := newRelay(server.Endpoint{}, dialer)
	r.latest.Store(&look{askedAt: time.Now(), generations: listed})
	reader := route{both: &withSource{relays: &relays{log: zap.NewNop()}}}
	reader.noteFailure(&generation{relay: r}, fault.New(fault.ConnectionFailed, "the connection was lost", ""))
	if _, err := r.open(t.Context(), listed[0], true); dialer.dials > 0 || !fault.IsTransient(err) || r.unanswered() == nil {
		t.Errorf("after %d dials, the error is %v", dialer.dials, err)
	}
	r.latest.Store(&look{askedAt: time.Now().Add(lookInterval), generations: listed})
	if _, err := r.open(t.Context(), listed[0], true); dialer.dials != 1 {
		t.Errorf("after a new look and %d dials, the error is %v", dialer.dials, err)
	}
}
