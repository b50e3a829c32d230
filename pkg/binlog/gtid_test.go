package binlog

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/replicatord/replicatord/pkg/position"
)

func mustParseGTIDs(t *testing.T, mode position.Mode, text string) gtidSet {
	t.Helper()
	set, err := parseGTIDs(position.Position{Mode: mode, GTIDs: text})
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestAddingGTIDsInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	got, want := mustParseGTIDs(t, position.GTID, ""), gomysql.NewMysqlGTIDSet()
	for range 1000 {
		id := gtid{origin: [16]byte{byte(random.IntN(2))}, tag: []string{"", "job"}[random.IntN(2)], number: 1 + random.Uint64N(60)}
		got.add(id)
		want.AddGTIDWithTag(id.origin, gomysql.NewTag(id.tag), int64(id.number))
		if got.String() != want.String() {
			t.Fatalf("after adding %d: got %s, want %s", id.number, got, &want)
		}
	}
}

func TestAddingToASetWithGapsCopiesNothing(t *testing.T) {
	var text strings.Builder
	text.WriteString("00000000-0000-0000-0000-000000000000")
	for n := 1; n < 2000; n += 2 {
		fmt.Fprintf(&text, ":%d", n)
	}
	set, next := mustParseGTIDs(t, position.GTID, text.String()), gtid{number: 1999}
	if allocations := testing.AllocsPerRun(100, func() { next.number++; set.add(next) }); allocations > 0 {
		t.Errorf("each transaction allocates %v times", allocations)
	}
	if !strings.HasSuffix(set.String(), ":1997:1999-2100") {
		t.Errorf("the set ends in %s", set.String()[len(set.String())-30:])
	}
}

func TestAnotherServersNumberDoesNotReachAMariaDBGTID(t *testing.T) {
	read, wanted := mustParseGTIDs(t, position.MariaDBGTID, "0-1-3"), mustParseGTIDs(t, position.MariaDBGTID, "0-1-4")
	for _, step := range []struct {
		server   byte
		number   uint64
		position string
		reached  bool
	}{{2, 4, "0-2-4", false}, {2, 5, "0-2-5", false}, {1, 4, "0-1-4", true}, {2, 6, "0-2-6", true}} {
		read.add(gtid{origin: [16]byte{4: step.server}, number: step.number})
		if read.String() != step.position || read.contains(wanted) != step.reached {
			t.Errorf("at %s: got %s, reached %t", step.position, read, !step.reached)
		}
	}
}
