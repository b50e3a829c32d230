package admin

import (
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

func TestOnlyErrorsOfConcurrentDDLRepeatACheck(t *testing.T) {
	for err, want := range map[error]bool{
		fault.New(fault.ServerBusy, "its definition changed while it was read", ""): true,
		server.Explain(&mysql.MySQLError{Number: 1146}):                             true,
		server.Explain(&mysql.MySQLError{Number: 1205}):                             false,
		fault.New(fault.TargetMismatch, "it lacks a column", ""):                    false,
	} {
		if got := comesFromConcurrentDDL(fault.From(fault.About(schema.Name{Database: "d", Table: "t"}, err))); got != want {
			t.Errorf("%v gives %t", err, got)
		}
	}
}
