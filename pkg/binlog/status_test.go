package binlog

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
)

// These versions of MariaDB are not among the test servers. The bytes follow their source code.

func TestSessionOfMariaDB11(t *testing.T) {
	const status = "\x00\x00\x00\x00\x01" + "\x01\x04\x00\x00\x00\x00\x00\x00\x00" + "\x06\x03std" +
		"\x83\x02\x21\x00\x00\x08\x2d\x00\x00\x09" + // utf8mb3 and utf8mb4 stand for their uca1400_ai_ci
		"\x04\x08\x00\x08\x00\x00\x09" + "\x05\x06+09:00" + "\x80\x07\x00\x00"
	want := change.Session{
		SQLMode: 4, ClientCollation: 8, ConnectionCollation: 8, ServerCollation: 2304, DefaultCollations: []uint16{2048, 2304},
		TimeZone: "+09:00", ForeignKeyChecks: true, ExplicitDefaults: true, HasExplicitDefaults: true,
	}
	var got change.Session
	if fraction := readSession([]byte(status), &got, server.Info{MariaDB: true, Version: 110802}).fraction; !reflect.DeepEqual(got, want) || fraction != 7*time.Microsecond {
		t.Errorf("got %+v and %s, want %+v and 7µs", got, fraction, want)
	}
}

func TestFlagThatOldMariaDBLeavesOut(t *testing.T) {
	for version, logs := range map[int]bool{100608: false, 100609: true, 100803: false, 101100: true} {
		var got change.Session
		if readSession([]byte("\x00\x00\x00\x00\x00"), &got, server.Info{MariaDB: true, Version: version}); got.HasExplicitDefaults != logs {
			t.Errorf("%d: got %+v", version, got)
		}
	}
}

func TestVectorOfMariaDB11(t *testing.T) {
	types, metadata := []byte{15}, []byte{4, 0}
	table := mirror(types, metadata)
	table.Columns[0].Base = "vector"
	got, err := decodeAll(t, table, true, append([][]byte{gtidOf}, transactionOf(types, metadata, logevent.WriteRowsV1, []byte("\x00\x04\x00\x00\x80\x3f"))...))
	if !slices.Equal(got, []string{"\x00\x00\x80\x3f"}) || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
