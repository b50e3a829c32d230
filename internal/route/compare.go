package route

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Fits fails unless the target table holds every source row exactly, and
// collides on just the keys that the source does.
func (r Rules) Fits(source, target *schema.Table) error {
	var differences []string
	note := func(difference string) { differences = append(differences, difference) }
	if target.Engine != "InnoDB" {
		note("its engine is " + target.Engine + ", not InnoDB")
	}
	for _, c := range source.Columns {
		at := target.Column(c.Name)
		if at < 0 {
			note("it lacks column " + c.Name)
			continue
		}
		theirs := target.Columns[at]
		if c.Generation == schema.Stored && theirs.Generation == schema.Written {
			c.Generation = schema.Written // a plain column receives the source's values
		}
		if describe(c) != describe(theirs) {
			note(fmt.Sprintf("column %s is %s, not %s", c.Name, describe(theirs), describe(c)))
		}
	}
	for _, c := range target.Columns {
		if source.Column(c.Name) < 0 {
			note("it has the extra column " + c.Name)
		}
	}
	if ours, theirs := uniqueKeys(source), uniqueKeys(target); !slices.Equal(ours, theirs) {
		note(fmt.Sprintf("its unique keys are %v, not %v", theirs, ours))
	}
	if len(differences) == 0 {
		return nil
	}
	return fault.New(fault.TargetMismatch,
		fmt.Sprintf("%s on the target does not match %s: %s", target.Name, source.Name, strings.Join(differences, "; ")),
		"alter it to match, or drop it before the first start so that replicatord creates it")
}

// What servers print differently about one type.
var (
	displayWidth = regexp.MustCompile(`^(\w*int|year)\(\d+\)`)
	typeComment  = regexp.MustCompile(` /\*.*\*/$`)
)

func describe(c schema.Column) string {
	text := typeComment.ReplaceAllString(displayWidth.ReplaceAllString(c.Type, "$1"), "")
	text = strings.Replace(text, "geomcollection", "geometrycollection", 1)
	if c.Collation != "" {
		text += " " + strings.Replace(c.Collation, "utf8_", "utf8mb3_", 1)
	}
	if !c.Nullable {
		text += " not null"
	}
	return text + [...]string{"", " virtual", " stored"}[c.Generation]
}

func uniqueKeys(t *schema.Table) (keys []string) {
	for _, index := range t.Indexes {
		if !index.Unique {
			continue
		}
		keys = append(keys, "("+server.List(index.Parts, func(p schema.Part) string {
			switch {
			case p.Column < 0:
				return "an expression"
			case p.Prefix > 0:
				return fmt.Sprintf("%s(%d)", strings.ToLower(t.Columns[p.Column].Name), p.Prefix)
			}
			return strings.ToLower(t.Columns[p.Column].Name)
		})+")")
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Supported fails for a table that this version cannot copy exactly.
func Supported(t *schema.Table) error {
	what := ""
	switch {
	case !t.Keyed():
		what = "has no primary key and no unique key on NOT NULL columns"
	case slices.ContainsFunc(t.ForeignKeys, schema.ForeignKey.Cascades):
		what = "has a foreign key that cascades or sets NULL"
	case t.Versioned:
		what = "is system-versioned"
	default:
		return nil
	}
	return fault.New(fault.Unsupported, fmt.Sprintf("%s %s, and support for such tables is not built yet", t.Name, what),
		"leave it out with exclude")
}
