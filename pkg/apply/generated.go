package apply

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// The target computes a stored generated column itself. The result can depend on
// the writer's time zone, locale, week format or precision, which no row event
// tells. So unless the expression is known to be safe, the results are compared.

var (
	call         = regexp.MustCompile(`\w+\(`)
	safeFunction = regexp.MustCompile(`^(abs|coalesce|concat|concat_ws|char_length|greatest|hex|if|ifnull|json_extract|json_unquote|` +
		`lcase|least|left|length|lower|md5|nullif|replace|right|sha|sha2|substr|trim|ucase|unhex|upper)\($`)
)

func dependsOnSession(t *schema.Table, c *schema.Column) bool {
	if c.Kind >= schema.Time && c.Kind <= schema.Timestamp || strings.Contains(c.Expression, "/") ||
		slices.ContainsFunc(call.FindAllString(strings.ToLower(c.Expression), -1), func(f string) bool { return !safeFunction.MatchString(f) }) {
		return true
	}
	return slices.ContainsFunc(t.Columns, func(other schema.Column) bool {
		return other.Name != c.Name && strings.Contains(c.Expression, server.Ident(other.Name)) &&
			(other.Kind == schema.Timestamp || other.Generation != schema.Written)
	})
}

// ComputesGenerated reports whether the writer ignores the values in the source's stored generated columns:
// the target computes each of them, the result is not compared, and no cascade follows one.
func (t *Target) ComputesGenerated() bool {
	stored := func(name string) bool {
		i := t.source.Column(name)
		return i >= 0 && t.source.Columns[i].Generation == schema.Stored
	}
	return len(t.checked) == 0 && t.source.Keyed() && // rows without a key cancel out only if all their cells are equal
		!slices.ContainsFunc(t.written, func(c column) bool { return c.Generation == schema.Stored }) &&
		!slices.ContainsFunc(t.Children, func(k schema.ForeignKey) bool { return slices.ContainsFunc(k.ParentColumns, stored) })
}

func (t *Target) newGeneratedCheck() *Target {
	naming := slices.DeleteFunc(slices.Clone(t.written), func(c column) bool {
		return t.source.Keyed() && !slices.ContainsFunc(t.source.Key.Parts, func(p schema.Part) bool { return p.Column == c.index })
	})
	return &Target{source: t.source, name: t.name, written: append(naming, t.checked...)}
}

// checkGenerated compares what the target computed with what the source did.
func (w *Writer) checkGenerated(ctx context.Context, t *Target, rows []change.Row) error {
	if t.generatedCheck == nil {
		return nil
	}
	if held, err := w.holds(ctx, t.generatedCheck, rows); held || err != nil {
		return err
	}
	return fault.New(fault.WriteRejected, "the source computed a generated column ("+
		server.List(t.checked, func(c column) string { return c.Name })+") differently, as a writer in another time zone or locale does",
		"make each a plain column on the target, by ALTER TABLE … MODIFY with its definition but for the expression; it then receives the source's values. "+
			"If the table is not live, then run `replicatord refresh` on it")
}

// holds reports whether the table has, for each of these rows, one with the same values in the written columns.
func (w *Writer) holds(ctx context.Context, t *Target, rows []change.Row) (bool, error) {
	for len(rows) > 0 {
		count, where := min(len(rows), w.maxPacket/(4*narrowingFields*shortString)), ""
		if t.source.Keyed() {
			w.sql = append(w.sql[:0], " WHERE "...)
			count = len(rows) - len(w.appendMatch(t, t.source.Key.Parts, rows))
			where = string(w.sql)
		}
		wanted := make([]copies, count)
		for i := range wanted {
			wanted[i].row = rows[i]
		}
		if err := w.fingerprint(ctx, t, wanted); err != nil {
			return false, err
		}
		if where == "" {
			where = t.whereAmong(w.server.MariaDB, wanted)
		}
		held, err := w.countCopies(ctx, t, where)
		if err != nil || slices.ContainsFunc(wanted, func(c copies) bool { return held[c.hash] == 0 }) {
			return false, err
		}
		rows = rows[count:]
	}
	return true, nil
}
