package translate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/pkg/schema"
)

func typeOf(c schema.Column) string {
	c.Nullable, c.Generation = true, schema.Written
	return describe(c)
}

// holdsAllValues reports whether the column wide can store every value of c's type unchanged. The collations may differ.
func holdsAllValues(wide, c schema.Column) bool {
	if typeOf(wide) == typeOf(c) {
		return true
	}
	if !warnsOfLoss(wide, c) {
		return false
	}
	switch c.Kind {
	case schema.Integer:
		sizes := []string{"tinyint", "smallint", "mediumint", "int", "bigint"}
		by := slices.Index(sizes, wide.Base) - slices.Index(sizes, c.Base)
		return by >= 0 && wide.Unsigned == c.Unsigned || by > 0 && !wide.Unsigned
	case schema.Decimal:
		return wide.Size-int64(wide.Scale) >= c.Size-int64(c.Scale) && (c.Unsigned || !wide.Unsigned)
	case schema.Text:
		return wide.Size >= c.Size && characters(wide) >= characters(c)
	case schema.Bytes, schema.Bit:
		return wide.Size >= c.Size
	default:
		return true
	}
}

// characters returns how many characters a text column can hold at most. CHAR and VARCHAR count characters, and the other types
// count bytes.
func characters(c schema.Column) (n int64) {
	if _, err := fmt.Sscanf(c.Type, c.Base+"(%d)", &n); err != nil {
		return c.Size
	}
	return n
}

// warnsOfLoss reports whether the server warns of every value of c's type that the column theirs cannot store exactly.
func warnsOfLoss(theirs, c schema.Column) bool {
	if strings.Contains(theirs.Type, "zerofill") {
		return false
	}
	if c.Kind == schema.Float && theirs.Kind == schema.Double {
		return theirs.Scale < 0 && !theirs.Unsigned
	}
	switch c.Kind {
	case schema.Integer, schema.Bit:
		return theirs.Kind == c.Kind
	case schema.Decimal, schema.Time, schema.DateTime, schema.Timestamp:
		return theirs.Kind == c.Kind && theirs.Scale >= c.Scale
	case schema.Text: // values are sent as bytes, and a CHAR drops trailing spaces
		ours := strings.TrimSuffix(c.Charset, "mb3")
		return theirs.Kind == c.Kind && (theirs.Base != "char" || c.Base == "char") &&
			(strings.TrimSuffix(theirs.Charset, "mb3") == ours || theirs.Charset == "utf8mb4" && (ours == "utf8" || ours == "ascii"))
	case schema.Bytes:
		return theirs.Kind == c.Kind && theirs.Base != "binary" && theirs.Base != "vector"
	case schema.Enum, schema.Set:
		return theirs.Type == c.Type || strings.HasPrefix(theirs.Type, strings.TrimSuffix(c.Type, ")")+",")
	default:
		return false
	}
}

// SameColumns reports whether rows of one definition are rows of the other.
func SameColumns(a, b *schema.Table) bool {
	return slices.EqualFunc(a.Columns, b.Columns, func(x, y schema.Column) bool { return x.Name == y.Name && typeOf(x) == typeOf(y) })
}
