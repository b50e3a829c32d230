package mask

import (
	"fmt"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/internal/collation"
	"github.com/replicatord/replicatord/pkg/schema"
)

var (
	testKey = NewKey(strings.Repeat("k", 32))
	text    = schema.Column{Kind: schema.Text, Base: "varchar", Type: "varchar(9)", Size: 36, Charset: "utf8mb4", Collation: "utf8mb4_general_ci"}
	integer = schema.Column{Kind: schema.Integer, Base: "int", Type: "int"}
)

// Targets hold these hashes, so they must never change. They are from Python's hmac module.
func TestMaskedValues(t *testing.T) {
	for _, c := range []struct {
		mask              Mask
		column            schema.Column
		value, want, kind string
	}{
		{Hash, text, "Ada ", "a8b373bd9a0f9800c50bbfebdb7cf079", "varchar(32)"},
		{Email, text, "ADA", "a8b373bd9a0f9800c50bbfebdb7cf079@example.invalid", "varchar(48)"},
		{Hash, integer, "7", "aed60f37747ddf77c71fd7bc1e44a7b3", "varchar(32)"},
		{Redact, text, "", "REDACTED", "varchar(9)"},
		{Redact, integer, "7", "0", "int"},
		{KeepLast(2), text, "äöüé", "**üé", "varchar(9)"},
		{KeepLast(4), text, "1234", "****", "varchar(9)"},
		{KeepLast(1), integer, "-42", "**2", "varchar(20)"},
	} {
		masker, err := For(c.mask, c.column, testKey)
		if err != nil {
			t.Fatal(err)
		}
		var answers collation.Answers
		var scratch Scratch
		if got := string(masker.Apply([]byte(c.value), &answers, &scratch)); got != c.want || masker.Column.Type != c.kind || !answers.Complete() {
			t.Errorf("%s of %q: got %q in %s", c.mask, c.value, got, masker.Column.Type)
		}
		if masker.Apply(nil, &answers, &scratch) != nil {
			t.Errorf("%s gives NULL a value", c.mask)
		}
	}
}

func TestOrderOfMasks(t *testing.T) {
	order := []Mask{Clear, KeepLast(MostKept), KeepLast(1), Hash, Redact, Nullify, Omit}
	for i := range order[1:] {
		if weak, strong := order[i], order[i+1]; Strongest(weak, strong) != strong || Weakest(strong, weak) != weak {
			t.Errorf("%q is not weaker than %q", weak, strong)
		}
	}
}

func TestAKeyIsNotPrinted(t *testing.T) {
	holder := struct{ Key Key }{testKey}
	if printed := fmt.Sprintf("%v %+v %#v %s", holder, holder, holder, testKey.CheckValue()); strings.Contains(printed, "kkk") {
		t.Errorf("got %s", printed)
	}
}

func TestNamesThatSuggestPersonalData(t *testing.T) {
	for name, want := range map[string]bool{"email": true, "billingEmail": true, "Last Name": true, "address2": true, "date_of_birth": true, "ip": true, "name": false, "zipper": false, "tip": false} {
		if SuggestsPersonalData(name) != want {
			t.Errorf("%s: want %t", name, want)
		}
	}
}
