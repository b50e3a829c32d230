package translate

import (
	"fmt"
	"testing"

	"github.com/replicatord/replicatord/internal/transform/schematest"
)

func TestAsPrimary(t *testing.T) {
	const id, key = "`id` int NOT NULL", "PRIMARY KEY (`id`)"
	for _, c := range []struct {
		original, copied []string
		want             string
	}{
		{[]string{"`v` int DEFAULT NULL", "KEY `a` (`v`)"}, []string{"`v` int", "KEY `b` (`v`)"}, "{[] []}"},
		{[]string{"`v` int", "UNIQUE KEY `a` (`v`)"}, []string{"`v` int", "KEY `a` (`v`)"}, "{[lacks the index a] []}"},
		{[]string{"`v` int DEFAULT '3'"}, []string{"`v` int DEFAULT NULL"}, "{[lacks the default of column v] []}"},
		{[]string{"`v` datetime ON UPDATE CURRENT_TIMESTAMP"}, []string{"`v` datetime"}, "{[lacks the ON UPDATE of column v] []}"},
		{[]string{"`v` int NOT NULL AUTO_INCREMENT"}, []string{"`v` int NOT NULL"}, "{[lacks the AUTO_INCREMENT of column v] []}"},
		{[]string{"`v` int CHECK (`v` > 0)"}, []string{"`v` bigint"}, "{[] [has bigint in place of int lacks CHECK constraints]}"},
	} {
		original, copied := schematest.Table(append([]string{id}, append(c.original, key)...)...), schematest.Table(append([]string{id}, append(c.copied, key)...)...)
		if got := fmt.Sprint(AsPrimary(original, copied)); got != c.want {
			t.Errorf("%q as %q gives %s, want %s", c.original, c.copied, got, c.want)
		}
	}
}
