package binlog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/pkg/position"
)

func mustParseGTIDs(t testing.TB, mode position.Mode, text string) gtidSet {
	t.Helper()
	set, err := parseGTIDs(position.Position{Mode: mode, GTIDs: text})
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// setWithGaps returns a MySQL GTID set, and its last transaction.
func setWithGaps(gaps int) (string, gtid) {
	var text strings.Builder
	text.WriteString("00000000-0000-0000-0000-000000000000")
	for n := 1; n <= 2*gaps+1; n += 2 {
		fmt.Fprintf(&text, ":%d", n)
	}
	return text.String(), gtid{GTID: logevent.GTID{Number: uint64(2*gaps + 1)}}
}

func TestAddingToASetWithGapsCopiesNothing(t *testing.T) {
	text, next := setWithGaps(999)
	set := mustParseGTIDs(t, position.GTID, text)
	if allocations := testing.AllocsPerRun(100, func() { next.Number++; set.add(next) }); allocations > 0 {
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
		read.add(gtid{GTID: logevent.GTID{Origin: [16]byte{4: step.server}, Number: step.number}})
		if read.String() != step.position || read.contains(wanted) != step.reached {
			t.Errorf("at %s: got %s, reached %t", step.position, read, !step.reached)
		}
	}
}

// BenchmarkGaps measures what replay does with its GTID set for each transaction, for each batch, and for each comparison.
func BenchmarkGaps(b *testing.B) {
	for _, gaps := range []int{0, 1000, 10_000} {
		text, next := setWithGaps(gaps)
		from := position.Position{Mode: position.GTID, GTIDs: text}
		b.Run(fmt.Sprint("transaction/", gaps), func(b *testing.B) {
			end, err := newGTIDEnd(Config{From: from, UntilGTIDs: text + ":999999999999"})
			for id := next; b.Loop(); {
				id.Number++
				if end.add(id); err != nil || end.reached() {
					b.Fatal("the end is reached", err)
				}
			}
		})
		b.Run(fmt.Sprint("batch/", gaps), func(b *testing.B) {
			set, batch := mustParseGTIDs(b, position.GTID, text), &pendingBatch{gtids: []gtid{next}}
			for b.Loop() {
				batch.gtids[0].Number++
				set.addBatch(batch)
			}
		})
		b.Run(fmt.Sprint("comparison/", gaps), func(b *testing.B) {
			later := position.Position{Mode: position.GTID, GTIDs: text + ":999999999999"}
			for b.Loop() {
				if !later.Covers(from) {
					b.Fatal("a set does not cover its subset")
				}
			}
		})
	}
}
