package config

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
)

// key is one setting.
type key struct {
	// path is the key's place in the file. name is its flag and, in capitals, its environment variable.
	path, name string
	list       bool
	// secret is set if the value may hold a password. No error quotes such a value.
	secret bool
}

var keys = []key{
	{path: "name", name: "name"},
	{path: "source.url", name: "source", secret: true},
	{path: "source.password", name: "source-password", secret: true},
	{path: "source.password_file", name: "source-password-file"},
	{path: "source.relay", name: "relay", secret: true},
	{path: "target.url", name: "target", secret: true},
	{path: "target.password", name: "target-password", secret: true},
	{path: "target.password_file", name: "target-password-file"},
	{path: "target.state_database", name: "state-database"},
	{path: "tables", name: "tables", list: true},
	{path: "exclude", name: "exclude", list: true},
	{path: "objects", name: "objects", list: true},
	{path: "exclude_accounts", name: "exclude-accounts", list: true},
	{path: "start", name: "start"},
	{path: "delay", name: "delay"},
	{path: "on_existing", name: "on-existing"},
	{path: "on_drift", name: "on-drift"},
	{path: "on_table_error", name: "on-table-error"},
	{path: "schema_changes", name: "schema-changes"},
	{path: "mode", name: "mode"},
	{path: "metadata", name: "metadata"},
	{path: "collapse", name: "collapse"},
	{path: "target_triggers", name: "target-triggers"},
	{path: "retry", name: "retry"},
	{path: "recopy", name: "recopy"},
	{path: "orphans", name: "orphans"},
	{path: "mask_key", name: "mask-key", secret: true},
	{path: "mask_key_file", name: "mask-key-file"},
	{path: "encryption", name: "encryption"},
	{path: "lease_timeout", name: "lease-timeout"},
	{path: "memory", name: "memory"},
	{path: "batch_bytes", name: "batch-bytes"},
	{path: "chunk_bytes", name: "chunk-bytes"},
	{path: "apply_workers", name: "apply-workers"},
	{path: "copy_workers", name: "copy-workers"},
	{path: "create_tables", name: "create-tables"},
	{path: "verify_every", name: "verify-every"},
	{path: "log_level", name: "log-level"},
	{path: "listen", name: "listen"},
	{path: "web_config_file", name: "web-config-file"},
	{path: "cutover.hook", name: "cutover-hook", secret: true},
	{path: "cutover.fence_command", name: "cutover-fence-command", secret: true},
	{path: "cutover.unfence_command", name: "cutover-unfence-command", secret: true},
	{path: "cutover.quiet", name: "cutover-quiet"},
	{path: "throttle.rows_per_second", name: "throttle-rows-per-second"},
	{path: "throttle.bytes_per_second", name: "throttle-bytes-per-second"},
	{path: "throttle.threads_running", name: "throttle-threads-running"},
	{path: "throttle.replicas", name: "throttle-replicas", list: true, secret: true},
	{path: "throttle.replica_lag", name: "throttle-replica-lag"},
}

// processKeys are the keys that apply to the whole process, and so to all of a file's pipelines.
var processKeys = []string{"memory", "listen", "web_config_file"}

func (k key) variable() string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(k.name, "-", "_"))
}

// rank orders the places that a value can come from. The higher rank wins.
type rank uint8

const (
	fromFile rank = iota + 1
	fromPipeline
	fromVariable
	fromFlag
)

// value is a setting's text, and where it came from.
type value struct {
	text, origin string
	rank         rank
	// own holds the other keys of an entry in tables or exclude.
	own values
}

// values holds settings by their keys' paths. Only a list has more than one.
type values map[string][]value

var listItem = regexp.MustCompile("(?:`[^`]*`|[^,])+")

// gather returns the settings of each pipeline. If a file lists several, a name selects one of them.
func gather(in Input) (all []*settings, err error) {
	f := &file{values: values{}}
	var referenced []string
	if in.File != "" {
		lookUp := func(name string) (string, bool) {
			referenced = append(referenced, name)
			return in.Env(name)
		}
		if in.Text == nil {
			if in.Text, err = ReadFile(in.File); err != nil {
				return nil, err
			}
		}
		if f, err = parseFile(in.File, in.Text, lookUp); err != nil {
			return nil, err
		}
	}
	if err := checkVariables(keys, in.Variables, referenced); err != nil {
		return nil, err
	}
	if f.pipelines == nil {
		s := &settings{values: f.values}
		return []*settings{s}, s.override(keys, in)
	}
	wanted, _ := in.Env("REPLICATORD_NAME")
	wanted = cmp.Or(in.Flags["name"], wanted)
	var names []string
	for _, own := range f.pipelines {
		s := &settings{values: maps.Clone(f.values), share: len(f.pipelines)}
		maps.Copy(s.values, own)
		name := own["name"][0]
		if slices.Contains(names, name.text) {
			return nil, fault.New(fault.ConfigInvalid, fmt.Sprintf("%s: two pipelines are named %q", name.origin, name.text), "give each its own name")
		}
		names = append(names, name.text)
		if wanted == name.text {
			s.share = 1
		} else if wanted != "" {
			continue
		}
		if err := s.override(keys, in); err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	if len(all) == 0 {
		return nil, fault.New(fault.ConfigInvalid, fmt.Sprintf("%s has no pipeline named %q", in.File, wanted), "use one of "+strings.Join(names, ", "))
	}
	return all, nil
}

// override puts variables and flags over the file's values.
func (s *settings) override(keys []key, in Input) error {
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
				return fault.New(fault.ConfigInvalid, v.origin+" is an empty list", "separate its items by commas, as in a.*,b.c")
			}
		default:
			s.values[k.path] = []value{v}
		}
		for _, v := range s.values[k.path] {
			if err := MisplacedURL(v.origin, v.text); err != nil && !k.secret {
				return err
			}
		}
	}
	return nil
}

// MisplacedURL refuses a server's URL in a place where none belongs. Otherwise an error, a log or the stored state could repeat
// it, with its password.
func MisplacedURL(origin, text string) error {
	if strings.Contains(strings.ToLower(text), "mysql://") {
		return fault.New(fault.ConfigInvalid, origin+": a URL does not belong here", "give it as the source or the target")
	}
	return nil
}
