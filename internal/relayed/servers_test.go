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

func TestMayBeTwin(t *testing.T) {
	theirs := server.Info{MariaDB: true, Identity: "1", Instance: "1 db1:3306"}
	for last, want := range map[string]bool{"1 db1:3306": false, "1 db2:3306": true, "": true} {
		p := position.Position{Mode: position.MariaDBGTID, Server: "1", Provenance: position.Provenance{Instance: last}}
		if mayBeTwin(theirs, p) != want {
			t.Errorf("after %q it gives %t", last, !want)
		}
	}
	if mayBeTwin(server.Info{Identity: "uuid", Instance: "uuid"}, position.Position{Mode: position.GTID, Server: "uuid"}) {
		t.Error("a server with a UUID may be a twin")
	}
}

func TestRestGrowsAndIsForgotten(t *testing.T) {
	r := newRelay(server.Endpoint{}, nil)
	r.beginRest()
	if r.beginRest(); r.rest != 2*steadyTime {
		t.Errorf("the second rest is %s", r.rest)
	}
	r.restUntil = time.Now().Add(-2 * longestRest)
	if r.beginRest(); r.rest != steadyTime {
		t.Errorf("after a long calm, the rest is %s", r.rest)
	}
}

// answering is a generation's connection that knows only its end.
type answering struct{ session.Source }

func (answering) Head(context.Context) (position.Position, error) { return position.Position{}, nil }

func TestAnErrorOutlastsTheOpeningOfAnotherGeneration(t *testing.T) {
	r, listed := newRelay(server.Endpoint{}, nil), make([]source.Generation, 2)
	for i := range listed {
		listed[i].Endpoint.Generation = i
		r.opened[i] = &generation{Source: answering{}, relay: r, endpoint: listed[i].Endpoint}
	}
	r.latest.Store(&look{generations: listed})
	for g := range generations(t.Context(), []*relay{r}, "") {
		if g.grows {
			g.answered(fault.New(fault.ConnectionFailed, "lost", "retry"))
			r.latest.Store(&look{askedAt: time.Now().Add(lookInterval), generations: listed})
		}
	}
	if r.unanswered() == nil {
		t.Error("the newest generation's error is forgotten")
	}
	if _, err := r.open(t.Context(), listed[1], true); err != nil || r.unanswered() != nil {
		t.Errorf("once it answers again, there are %v and %v", err, r.unanswered())
	}
}
