package config

import (
	"regexp"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
)

// key is one setting.
type key struct {
	// path is its place in the file. name is its flag, and in capitals its variable.
	path, name string
	list       bool
}

var keys = []key{
	{path: "name", name: "name"},
	{path: "source.url", name: "source"},
	{path: "source.password", name: "source-password"},
	{path: "source.password_file", name: "source-password-file"},
	{path: "target.url", name: "target"},
	{path: "target.password", name: "target-password"},
	{path: "target.password_file", name: "target-password-file"},
	{path: "target.state_database", name: "state-database"},
	{path: "tables", name: "tables", list: true},
	{path: "exclude", name: "exclude", list: true},
	{path: "start", name: "start"},
	{path: "delay", name: "delay"},
	{path: "on_existing", name: "on-existing"},
	{path: "on_table_error", name: "on-table-error"},
	{path: "schema_changes", name: "schema-changes"},
	{path: "recopy", name: "recopy"},
	{path: "orphans", name: "orphans"},
	{path: "lease_timeout", name: "lease-timeout"},
	{path: "batch_bytes", name: "batch-bytes"},
	{path: "chunk_bytes", name: "chunk-bytes"},
	{path: "copy_workers", name: "copy-workers"},
	{path: "create_tables", name: "create-tables"},
	{path: "verify_every", name: "verify-every"},
	{path: "listen", name: "listen"},
	{path: "web_config_file", name: "web-config-file"},
	{path: "throttle.rows_per_second", name: "throttle-rows-per-second"},
	{path: "throttle.bytes_per_second", name: "throttle-bytes-per-second"},
	{path: "throttle.threads_running", name: "throttle-threads-running"},
	{path: "throttle.replicas", name: "throttle-replicas", list: true},
	{path: "throttle.replica_lag", name: "throttle-replica-lag"},
}

func (k key) variable() string {
	return "REPLICATORD_" + strings.ToUpper(strings.ReplaceAll(k.name, "-", "_"))
}

type rank uint8

const (
	fromFile rank = iota + 1
	fromVariable
	fromFlag
)

// value is a setting's text, and where it came from.
type value struct {
	text, origin string
	rank         rank
	// policy is the schema_changes of an entry in tables.
	policy *value
}

var listItem = regexp.MustCompile("(?:`[^`]*`|[^,])+")

func gather(in Input) (s *settings, err error) {
	s = &settings{values: map[string][]value{}}
	if in.File != "" {
		if s.values, err = readFile(in.File, in.Env); err != nil {
			return nil, err
		}
	}
	for _, k := range keys {
		v := value{text: in.Flags[k.name], origin: "--" + k.name, rank: fromFlag}
		if v.text == "" {
			v = value{origin: k.variable(), rank: fromVariable}
			v.text, _ = in.Env(v.origin)
		}
		switch {
		case v.text == "":
		case k.list:
			s.values[k.path] = nil
			for _, v.text = range listItem.FindAllString(v.text, -1) {
				s.values[k.path] = append(s.values[k.path], v)
			}
			if s.values[k.path] == nil {
				return nil, fault.New(fault.ConfigInvalid, v.origin+" holds no pattern", "write it as a.*,b.c")
			}
		default:
			s.values[k.path] = []value{v}
		}
	}
	return s, nil
}
