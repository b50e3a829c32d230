package gtid

import "testing"

func TestParsePosition(t *testing.T) {
	const refused = "refused"
	for text, want := range map[string]string{
		"": "", "0-1-7": "0-1-7", "1-1-3, 0-1-7": "0-1-7,1-1-3", "0-1-7,1-1-3,": "0-1-7,1-1-3", ",0-1-7,,": "0-1-7",
		"0-1-7,0-2-9": refused, "0-1": refused, "0-1-x": refused, "0-1-+7": refused, "4294967296-1-1": refused,
	} {
		list, ok := ParsePosition(text)
		if ok != (want != refused) || ok && list.String() != want {
			t.Errorf("%q: got %q, %t; want %s", text, list, ok, want)
		}
	}
}

func TestOnlyNumbersOfOneOriginCompare(t *testing.T) {
	history, _ := ParseList("0-2-9,0-1-4,7-1-2")
	for text, want := range map[string]bool{"0-1-4,7-1-1": true, "0-2-9": true, "0-1-5": false, "0-3-1": false, "0-1-4,8-1-1": false} {
		if position, _ := ParsePosition(text); history.ReachesAll(position) != want {
			t.Errorf("%s reaches %s: want %t", history, text, want)
		}
	}
}
