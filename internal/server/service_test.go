package server

import (
	"strings"
	"testing"

	"github.com/replicatord/replicatord/internal/fault"
)

func TestServicesGetTheirOwnRemedies(t *testing.T) {
	for _, c := range []struct {
		variables       Record
		binlog, setting string
	}{
		{Record{"basedir": "/usr/", "version": "8.4.2"}, "restart it", "save it"},
		{Record{"basedir": "/rdsdbbin/mysql-8.0.35.R2/"}, "automated backups", "DB parameter group"},
		{Record{"basedir": "/rdsdbbin/oscar/", "aurora_version": "3.05.2"}, "readers have no binlog", "cluster parameter group"},
		{Record{"aad_auth_only": "OFF"}, "Flexible Server", "server parameters"},
		{Record{"version": "8.0.31-google"}, "--enable-bin-log", "database flags"},
	} {
		s := serviceOf(c.variables)
		setting := s.Wanting(fault.BinlogFormat, "", Setting{Server: "source", Variable: "binlog_format", Value: "ROW"})
		if !strings.Contains(s.NoBinlog().Remedy, c.binlog) || !strings.Contains(setting.Remedy, c.setting) || (setting.Fix == nil) != (s != "") {
			t.Errorf("%v is %q, with the remedies %q and %q", c.variables, s, s.NoBinlog().Remedy, setting.Remedy)
		}
	}
}
