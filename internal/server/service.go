package server

import (
	"fmt"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
)

// Service is a managed one, whose settings no account may change by SQL; "" is none.
type Service string

// The services that are known.
const (
	RDS      Service = "Amazon RDS"
	Aurora   Service = "Amazon Aurora"
	Azure    Service = "Azure Database for MySQL"
	CloudSQL Service = "Google Cloud SQL"
)

func serviceOf(variables Record) Service {
	has := func(name string) bool {
		_, found := variables[name]
		return found
	}
	switch version := variables["version"]; {
	case has("aurora_version"):
		return Aurora
	case strings.HasPrefix(variables["basedir"], "/rdsdbbin/"):
		return RDS
	case has("aad_auth_only"), strings.Contains(version, "-azure"):
		return Azure
	case has("cloudsql_iam_authentication"), strings.Contains(version, "-google"):
		return CloudSQL
	}
	return ""
}

// Setting is a global variable's wanted value.
type Setting struct {
	// Server is source or target.
	Server, Variable, Value string
	// Restart is set if the server reads it only as it starts.
	Restart bool
}

// Wanting returns a fault whose remedy is a setting, made the way that the service takes it.
func (s Service) Wanting(code fault.Code, message string, want Setting) *fault.Error {
	setting := want.Variable + "=" + want.Value
	place := map[Service]string{
		RDS: "the instance's DB parameter group", Aurora: "the DB cluster parameter group", Azure: "the server parameters", CloudSQL: "the instance's database flags",
	}[s]
	switch {
	case place != "":
		return fault.New(code, message, fmt.Sprintf("set %s in %s of %s", setting, place, s))
	case want.Restart:
		return fault.New(code, message, "restart the "+want.Server+" with "+setting).With(fault.Fix{Server: want.Server, Setting: setting})
	}
	return fault.New(code, message, "set "+setting+" on the "+want.Server+", and save it in the server's configuration").
		With(fault.Fix{Server: want.Server, SQL: "SET GLOBAL " + setting})
}

// NoBinlog is the fault of a source that writes none.
func (s Service) NoBinlog() *fault.Error {
	const message = "the source writes no binlog"
	remedy := map[Service]string{
		RDS:      "turn on automated backups, with a retention period of a day or more: Amazon RDS writes a binlog only with them",
		Aurora:   "use the cluster's writer endpoint, since readers have no binlog; if this is the writer, set binlog_format=ROW in the DB cluster parameter group and reboot it",
		Azure:    "use a Flexible Server, whose binlog is always on",
		CloudSQL: "turn on point-in-time recovery: gcloud sql instances patch INSTANCE --enable-bin-log",
	}[s]
	if remedy != "" {
		return fault.New(fault.BinlogDisabled, message, remedy)
	}
	return fault.New(fault.BinlogDisabled, message, "restart it with log_bin set, and a server_id").With(fault.Fix{Server: "source", Setting: "log_bin=binlog"})
}
