package filter

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/replicatord/replicatord/pkg/schema"
)

func TestAnIndexChangesNoAnswer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	word := func(letters string) (text string) {
		for range 1 + random.IntN(3) {
			text += string([]rune(letters)[random.IntN(len([]rune(letters)))])
		}
		return text
	}
	const letters = "aAbİ"
	for round := range 100 {
		plain := Rules{SourceFoldsNames: round%2 == 0}
		for n := range 30 {
			p := entry(t, word(letters+"*")+"."+word(letters+"*"), nil)
			if random.IntN(20) == 0 {
				p.Settings, p.Policy = &TableSettings{ToTable: fmt.Sprint("to", n), Triggers: n%3 == 0}, []Policy{Keep, Strict}[n%2]
				p.Settings.Metadata = n%4 == 0
			}
			plain.Tables = append(plain.Tables, p)
			plain.Exclude = append(plain.Exclude, entry(t, word(letters)+"."+word(letters+"*"), nil))
		}
		answers := func(r Rules, n schema.Name) string {
			return fmt.Sprint(r.Excludes(n), r.ExcludesByName(n), r.ChoosesByName(n), r.Policy(n), r.CoversDatabase(n.Database),
				r.HasMappings(), r.NeedsDetails(), r.AllowsTriggers(), r.Unmatched([]string{n.Database}, []schema.Name{n}))
		}
		indexed := plain.Indexed()
		for range 30 {
			n := schema.Name{Database: word(letters), Table: word(letters)}
			if got, want := answers(indexed, n), answers(plain, n); got != want || !reflect.DeepEqual(indexed.Destinations(n), plain.Destinations(n)) {
				t.Fatalf("%s under %v:\ngot  %s %v\nwant %s %v", n, plain.Tables, got, indexed.Destinations(n), want, plain.Destinations(n))
			}
		}
	}
}

func TestAnIndexTriesFewPatterns(t *testing.T) {
	var r Rules
	for n := range 2000 {
		for _, form := range []string{"shop.t%d", "tenant%d.*", "*.log%d_*", "shop.*_%d"} {
			r.Tables = append(r.Tables, entry(t, fmt.Sprintf(form, n), nil))
		}
	}
	r = r.Indexed()
	if got := r.entriesFor(schema.Name{Database: "shop", Table: "t1234"}); len(got) > 4 {
		t.Errorf("it tries %d patterns", len(got))
	}
	r.Tables = append(r.Tables, entry(t, "later.t", nil))
	if !r.Chooses(schema.Name{Database: "later", Table: "t"}) {
		t.Error("a pattern that came after the index is ignored")
	}
}
