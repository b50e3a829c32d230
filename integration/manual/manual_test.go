package manual

import (
	"database/sql"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

var (
	manualHeading = regexp.MustCompile(`(?m)^#{2,} `)
	manualBlock   = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```")
	// manualDatabase matches the names of the examples' databases.
	manualDatabase = regexp.MustCompile(`\b(shop|reports|audit|warehouse)\b`)
	// manualStatement matches the comment that names a server, or one statement.
	manualStatement = regexp.MustCompile(`(?m)^-- On the (source|target)\b.*|^([A-Z][^;]*);`)
	// serverWide statements are only prepared, since other tests share the servers.
	serverWide = regexp.MustCompile(`^(SET|GRANT) `)
)

// TestManualSQL follows each section of the manual that has SQL, on a new pipeline over the sample tables.
// A configuration starts the pipeline, and a block of text after a query is the result that it must give.
func TestManualSQL(t *testing.T) {
	t.Parallel()
	_, sample, _ := strings.Cut(harness.Read(t, "../../docs/mapping.md"), "\n## Sample tables\n")
	sample = manualBlock.FindStringSubmatch(sample)[2]
	pages, err := filepath.Glob("../../docs/*.md")
	harness.Must(t, err)
	for _, page := range append(pages, "../../README.md") {
		for _, section := range manualHeading.Split(harness.Read(t, page), -1) {
			title, _, _ := strings.Cut(section, "\n")
			if !strings.Contains(section, "```sql\n") || title == "Sample tables" {
				continue
			}
			t.Run(filepath.Base(page)+" "+strings.TrimPrefix(title, "# "), func(t *testing.T) {
				t.Parallel()
				(&manualExample{Fixture: harness.Usual(t)}).follow(sample, section)
			})
		}
	}
}

// manualExample is one section under way.
type manualExample struct {
	*harness.Fixture
	// follows is set once the section has configured a pipeline that follows the binlog.
	follows bool
	// behind is set while that pipeline has work to do.
	behind bool
	// result is that of the last statement, as lines of words.
	result string
}

func (e *manualExample) follow(sample, section string) {
	sample, section = e.renamed(sample), e.renamed(section)
	e.Write(sample)
	// Only a section that shows a result needs a pipeline. The others find the sample tables on the target too.
	replicates := strings.Contains(section, "```text\n")
	loads := strings.Contains(section, "\nreplicatord load ")
	if !replicates {
		e.Meddle(sample)
	}
	for _, block := range manualBlock.FindAllStringSubmatch(section, -1) {
		switch language, text := block[1], block[2]; {
		case language == "sql":
			e.statements(text)
		case language == "yaml" && replicates:
			e.Configure(text)
			e.follows, e.behind = !loads, true
		case language == "sh" && loads:
			e.Verb(0, "load", strings.Fields(strings.TrimPrefix(text, "replicatord load --config replicatord.yaml"))...)
		case language == "text":
			if want := regexp.MustCompile(" +").ReplaceAllString(text, " "); e.result != want {
				e.Errorf("the query gives\n%sand the manual shows\n%s", e.result, want)
			}
		}
	}
}

// renamed gives the databases names that no other test uses.
func (e *manualExample) renamed(text string) string {
	return manualDatabase.ReplaceAllStringFunc(text, func(name string) string {
		if name == "shop" {
			return e.Database
		}
		return e.Database + "_" + name
	})
}

func (e *manualExample) statements(text string) {
	var server *servers.Server
	for _, parts := range manualStatement.FindAllStringSubmatch(text, -1) {
		switch side, statement := parts[1], parts[2]; {
		case side != "":
			if e.follows && e.behind {
				e.CatchUp()
			}
			server, e.behind = e.Target, side == "source"
			if side == "source" {
				server = e.Source
			}
		case serverWide.MatchString(statement):
			prepared, err := server.Root.PrepareContext(e.Context(), statement)
			harness.Must(e.T, err)
			defer prepared.Close()
		default:
			e.result = e.query(server, statement)
		}
	}
	if rest := manualStatement.ReplaceAllString(text, ""); !regexp.MustCompile(`^(\s|--.*)*$`).MatchString(rest) {
		e.Errorf("a statement must start a line in capitals, and end with a semicolon: %s", rest)
	}
}

func (e *manualExample) query(s *servers.Server, statement string) string {
	rows, err := s.Root.QueryContext(e.Context(), statement)
	if err != nil {
		e.Fatalf("%s: %v", statement, err)
	}
	defer rows.Close()
	names, err := rows.Columns()
	harness.Must(e.T, err)
	result := strings.Join(names, " ") + "\n"
	for rows.Next() {
		cells, words := make([]any, len(names)), make([]string, len(names))
		for i := range cells {
			cells[i] = new(sql.NullString)
		}
		harness.Must(e.T, rows.Scan(cells...))
		for i, cell := range cells {
			if words[i] = "NULL"; cell.(*sql.NullString).Valid {
				words[i] = cell.(*sql.NullString).String
			}
		}
		result += strings.Join(words, " ") + "\n"
	}
	harness.Must(e.T, rows.Err())
	return result
}
