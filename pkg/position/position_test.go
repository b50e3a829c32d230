package position

import "testing"

func TestCovers(t *testing.T) {
	const a, b = "aaaaaaaa-0000-0000-0000-000000000000", "bbbbbbbb-0000-0000-0000-000000000000"
	file := func(server, name string, offset uint64) Position {
		return Position{Mode: File, Server: server, File: name, Offset: offset}
	}
	gtids := func(set string) Position { return Position{Mode: GTID, GTIDs: set} }
	maria := func(set string) Position { return Position{Mode: MariaDBGTID, GTIDs: set} }
	mariaAt := func(set string, offset uint64) Position {
		return Position{Mode: MariaDBGTID, GTIDs: set, Server: "s", File: "b.000001", Offset: offset}
	}
	for _, c := range []struct {
		p, q Position
		want bool
	}{
		{file("s", "b.000002", 4), file("s", "b.000001", 1<<33), true},
		{file("s", "b.000002", 4), file("s", "b.000002", 5), false},
		{file("s", "b.1000000", 4), file("s", "b.999999", 4), true},
		{file("s", "b.000002", 4), file("other", "b.000001", 4), false},
		{gtids(a + ":1-9," + b + ":1"), gtids(a + ":1-9"), true},
		{gtids(a + ":1-3:5-9"), gtids(a + ":1-5"), false},
		{gtids(a + ":1-9"), gtids(a + ":tag:1"), false},
		{gtids(""), gtids(""), true},
		{maria("0-2-9,7-1-1"), maria("0-1-8"), true},
		{maria("0-1-9"), maria("0-1-8,7-1-1"), false},
		{maria("0-1-9"), maria("0-2-9"), false},
		{maria("0-1-8,7-1-1"), maria("0-1-9,7-1-1,"), false},
		// A replica has run statements of its own, and its primary's next GTID has a lower number.
		{mariaAt("0-2-6", 500), mariaAt("0-1-4", 700), false},
		{mariaAt("0-1-4", 700), mariaAt("0-2-6", 500), true},
		{mariaAt("0-1-4", 4), mariaAt("0-1-4", 700), true},
	} {
		if c.p.Covers(c.q) != c.want {
			t.Errorf("%s covers %s: got %t", c.p, c.q, !c.want)
		}
	}
}

func TestString(t *testing.T) {
	for want, p := range map[string]Position{
		"":           {},
		"b.000001:4": {Mode: File, File: "b.000001", Offset: 4},
		"b.000002:4": {Mode: GTID, File: "b.000002", Offset: 4},
		"0-1-9":      {Mode: MariaDBGTID, GTIDs: "0-1-9", File: "b.000001"},
	} {
		if p.String() != want {
			t.Errorf("got %q, want %q", p, want)
		}
	}
}
