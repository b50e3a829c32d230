package jsondoc

import (
	"encoding/json"
	"testing"

	"github.com/replicatord/replicatord/internal/support/fuzzing"
)

const (
	object = "\x00\x02\x00\x20\x00\x12\x00\x01\x00\x13\x00\x01\x00\x05\x07\x00\x02\x14\x00ab" + "\x01\x00\x0c\x00\x0c\x07\x00\x04text"
	patch  = "\x00\x03$.a\x02\x04\x01" + "\x01\x06$.b[0]\x03\x05\x09\x00" + "\x02\x09$.b[last]"
)

var documents = []struct{ stored, diffs, text string }{
	{object, "", `{"a": 7, "b": ["text"]}`},
	{object, patch, `{"a": true, "b": [9]}`},
	{"\x03\x01\x00\x00\x00\x0d\x00\x00\x00\x07\xff\xff\xff\xff", "", `[-1]`},
	{"\x0b\x00\x00\x00\x00\x00\x00\xf8\x3f", "", `1.5`},
	{"\x0f\xf6\x04\x02\x01\x81\x05", "", `1.5`},
	{"\x0f\x0b\x08\x00\x00\x00\x83\x10\x00\x00\x00", "", `"01:02:03.000000"`},
	{"\x0f\xfc\x02ab", "", `"base64:type252:YWI="`},
}

func TestStoredDocuments(t *testing.T) {
	for _, d := range documents {
		cell, err := AppendPatched(nil, []byte(d.stored), []byte(d.diffs))
		if got := string(AppendText(nil, cell)); got != d.text || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, d.text)
		}
	}
}

func FuzzStored(f *testing.F) {
	for _, d := range documents {
		f.Add([]byte(d.stored), []byte(d.diffs))
	}
	f.Fuzz(func(t *testing.T, stored, diffs []byte) {
		defer fuzzing.Bounded(t, len(stored)+len(diffs))()
		cell, err := AppendStored(nil, stored)
		if len(diffs) > 0 {
			cell, err = AppendPatched(nil, stored, diffs)
		}
		if err != nil {
			return
		}
		text := AppendText(nil, cell)
		if !json.Valid(text) {
			t.Fatalf("%q is not JSON", text)
		}
		_, _ = AppendSQL(nil, cell, Target{}) // it may refuse a value
		Doubts(text, func([]byte) {})
		AppendPrinted(nil, text, func() string { return "DOUBLE" })
	})
}
