package fault_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/replicatord/replicatord/internal/support/mysqltest"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/fault"
	"github.com/replicatord/replicatord/pkg/schema"
	"github.com/replicatord/replicatord/pkg/snapshot"
)

func Example() {
	keyless := &schema.Table{Name: schema.Name{Database: "shop", Table: "log"}}
	err := snapshot.Read(context.Background(), "mysql://repl@localhost", keyless, nil, nil)

	var failure *fault.Error
	if errors.As(err, &failure) {
		fmt.Println(failure.Code, failure.Code.Transient())
	}
	// Output: unsupported false
}

func TestEachPackageGivesCodes(t *testing.T) {
	ctx := t.Context()
	s := (&mysqltest.Server{
		Variables: map[string]string{"binlog_format": "STATEMENT", "binlog_row_image": "MINIMAL"},
		Answer: func(statement string) *mysqltest.Reply {
			return map[string]*mysqltest.Reply{
				"SHOW BINARY LOG STATUS":    mysqltest.Result("File", []string{"binlog.000001"}),
				"SHOW CREATE TABLE `d`.`t`": {Error: 1205, Message: "Lock wait timeout exceeded"},
			}[statement]
		},
	}).Start(t)
	writer, err := apply.NewWriter(ctx, s.Connect(t).Conn)
	if err != nil {
		t.Fatal(err)
	}
	_, badURL := binlog.Open(ctx, binlog.Config{URL: "postgres://"})
	_, twoFindings := binlog.Head(ctx, s.URL)
	_, locked := snapshot.Definition(ctx, s.URL, schema.Name{Database: "d", Table: "t"})
	for code, err := range map[fault.Code]error{
		fault.ConfigInvalid: badURL, fault.BinlogFormat: twoFindings, fault.ServerBusy: locked,
		fault.Unsupported: writer.Apply(ctx, &change.Batch{Statement: &change.Statement{}}),
	} {
		var failure *fault.Error
		if !errors.As(err, &failure) || failure.Code != code || failure.Code.Transient() != (code == fault.ServerBusy) || failure.Remedy == "" {
			t.Errorf("got %v, want %s", err, code)
		}
	}
}

func TestEveryCodeOfThePackagesIsExported(t *testing.T) {
	namesIn := func(expression string, patterns ...string) (names []string) {
		for _, pattern := range patterns {
			files, _ := filepath.Glob(pattern)
			for _, file := range files {
				text, err := os.ReadFile(file)
				if err != nil {
					t.Fatal(err)
				}
				for _, found := range regexp.MustCompile(expression).FindAllSubmatch(text, -1) {
					names = append(names, string(found[1]))
				}
			}
		}
		if len(names) == 0 {
			t.Fatalf("nothing in %s matches %s", patterns, expression)
		}
		return names
	}
	codes, exported := namesIn(`(\w+) +Code = "`, "../../internal/fault/*.go"), namesIn(`= fault\.(\w+)`, "fault.go")
	for _, name := range namesIn(`fault\.(\w+)`, "../*/*.go", "../../internal/server/*.go", "../../internal/encoding/jsondoc/*.go") {
		if slices.Contains(codes, name) && !slices.Contains(exported, name) {
			t.Errorf("the code %s is not exported", name)
		}
	}
}
