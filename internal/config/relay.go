package config

import (
	"cmp"
	"net"
	"slices"
	"time"

	"go.uber.org/zap/zapcore"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
)

// Relay is the settings of the command `relay`.
type Relay struct {
	// Sources are the hosts of the source URL.
	Sources []server.Endpoint
	// Start is the point whose file an empty relay begins with. With nil that is the source's oldest.
	Start     *source.Point
	Directory string
	Retention time.Duration
	// MaxSize is in bytes, and 0 if none is given.
	MaxSize uint64
	// AcceptsPlainFiles lets it keep a binlog that the source keeps encrypted.
	AcceptsPlainFiles bool

	// Serve is the address for replicas. Certificate and Key name its files for TLS, or are both "".
	Serve, Certificate, Key string
	RequiresTLS             bool
	// AccountsFile names accounts beside the source's. It may be "".
	AccountsFile string
	// AdmitsSourceAccount is off if that account has no password, and has been kept safe by other means on the source.
	AdmitsSourceAccount bool

	LogLevel zapcore.Level
	// Listen is the HTTP address, or "" for no listener. WebConfigFile holds the listener's TLS settings and users.
	Listen, WebConfigFile string
}

// relayKeys are a relay's own settings. They have a flag and a variable, and no place in a pipeline's file.
var relayKeys = []key{
	{path: "dir", name: "dir"},
	{path: "retention", name: "retention"},
	{path: "max_size", name: "max-size"},
	{path: "accept_plain_files", name: "accept-plain-files"},
	{path: "serve", name: "serve"},
	{path: "serve_cert", name: "serve-cert"},
	{path: "serve_key", name: "serve-key"},
	{path: "serve_without_tls", name: "serve-without-tls"},
	{path: "accounts", name: "accounts"},
}

// LoadRelay reads and checks a relay's settings, from flags and variables.
func LoadRelay(in Input) (Relay, error) {
	known := slices.Concat(keys, relayKeys)
	s := &settings{values: values{}}
	if err := cmp.Or(checkVariables(known, in.Variables, nil), s.override(known, in)); err != nil {
		return Relay{}, err
	}
	if !s.has("source.url") {
		return Relay{}, fault.New(fault.ConfigInvalid, "no source is given", "pass --source mysql://user@host, or set REPLICATORD_SOURCE")
	}
	r := Relay{
		Sources: s.endpoints("source", server.DefaultPatience), Start: s.start(), Directory: s.text("dir"),
		Retention: s.days("retention", 7*day, time.Second, 10*year), MaxSize: uint64(s.size("max_size", 0, 1<<20, 1<<60)),
		AcceptsPlainFiles: s.flag("accept_plain_files", false),
		Serve:             cmp.Or(s.address("serve", "3307"), "127.0.0.1:3307"), Certificate: s.text("serve_cert"), Key: s.text("serve_key"), AccountsFile: s.text("accounts"),
		Listen: s.address("listen", "9470"), WebConfigFile: s.text("web_config_file"),
	}
	r.LogLevel, _ = zapcore.ParseLevel(s.choice("log_level", "info", "debug", "warn", "error")) // choice reports a wrong one
	withoutTLS := s.flag("serve_without_tls", false)
	if s.err != nil {
		return Relay{}, s.err
	}
	host, _, _ := net.SplitHostPort(r.Serve)
	loopback := server.IsLoopback(host)
	r.RequiresTLS = !loopback && !withoutTLS
	account := r.Sources[0]
	password, _ := account.CurrentPassword() // endpoints has read it once.
	r.AdmitsSourceAccount = password != "" || loopback && account.Socket == "" && account.SSLCert == ""
	return r, r.check()
}

func (r Relay) check() error {
	invalid := func(what, remedy string) error { return fault.New(fault.ConfigInvalid, what, remedy) }
	switch {
	case r.Directory == "":
		return invalid("no directory is given", "pass --dir /var/lib/replicatord/relay, or set REPLICATORD_DIR")
	case (r.Certificate == "") != (r.Key == ""):
		return invalid("only one of --serve-cert and --serve-key is given", "give both")
	case r.RequiresTLS && r.Certificate == "":
		return invalid("--serve is not a loopback address, and there is no certificate for TLS",
			"pass --serve-cert and --serve-key; or, where the network is trusted with all of the source's rows, --serve-without-tls")
	case !r.AdmitsSourceAccount && r.AccountsFile == "":
		return invalid("the source's account has no password, so anyone could log in to the relay with it", "name the relay's own accounts in a file, and pass it as --accounts")
	}
	return nil
}
