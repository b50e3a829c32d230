package collation

import (
	"context"
	"strconv"
	"strings"
	"testing"
)

// countingSource answers 1 to each question, and counts its queries.
type countingSource struct{ queries int }

func (s *countingSource) Evaluate(_ context.Context, query string, visit func(first, second []byte)) error {
	s.queries++
	for n := range strings.Count(query, " UNION ALL ") + 1 {
		visit([]byte(strconv.Itoa(n)), []byte("1"))
	}
	return nil
}

func TestABatchIsOneQueryAndItsAnswersAreRemembered(t *testing.T) {
	var answers Answers
	var source countingSource
	answered := 0
	look := func() {
		answered = 0
		for n := range 1000 {
			answered += len(answers.Lookup("v0 = 'é'", []byte(strconv.Itoa(n%700))))
		}
	}
	for range 2 {
		if err := answers.Settle(t.Context(), &source, look); err != nil || answered != 1000 || source.queries != 1 {
			t.Fatalf("got %v, %d answers and %d queries", err, answered, source.queries)
		}
	}
	if answers.Lookup("v0 = 'é'", []byte("new")) != nil || answers.Complete() {
		t.Error("a value that was not asked about has an answer")
	}
}

func TestOnlyKnownCollationsDecide(t *testing.T) {
	for name, decides := range map[string]bool{"utf8mb4_0900_ai_ci": true, "latin1_swedish_ci": true, "utf8mb4_bin": true, "utf8mb4_turkish_ci": false, "utf8mb4_0900_as_cs": false, "utf16_bin": false} {
		charset, _, _ := strings.Cut(name, "_")
		if c := Of(charset, name); c.Decides([]byte("Il")) != decides || c.Decides([]byte("é")) || c.Decides([]byte("a\t")) {
			t.Errorf("%s: got %+v", name, c)
		}
	}
}
