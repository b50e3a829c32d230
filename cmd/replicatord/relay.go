package main

import (
	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/monitoring/web"
	"github.com/replicatord/replicatord/internal/relay"
)

// relayVerb has flags of its own, since a relay is no pipeline. Package config reads their variables.
type relayVerb struct {
	Source           string `placeholder:"URL" help:"mysql://user[:password]@host[:port][,host…][?ssl-mode=…]. REPLICATORD_SOURCE_PASSWORD keeps the password off the command line."`
	Dir              string `placeholder:"DIR" help:"Where the files are kept. They hold all of the source's rows."`
	Start            string `placeholder:"POINT" help:"With which file an empty relay starts: that of 'latest', a time, a GTID set or file:offset. Default: the source's oldest."`
	Retention        string `placeholder:"7d" help:"How long a file is kept."`
	MaxSize          string `placeholder:"SIZE" help:"The most that the files may take, such as 200GiB. Default: nearly all of the disk."`
	AcceptPlainFiles bool   `help:"Keep the binlog of a source that encrypts it, in plain files or on an encrypted volume."`
	Serve            string `placeholder:"127.0.0.1:3307" help:"Serve the replication protocol here."`
	ServeCert        string `placeholder:"FILE" help:"The certificate for TLS, which is required on any address but loopback."`
	ServeKey         string `placeholder:"FILE" help:"The certificate's key."`
	ServeWithoutTLS  bool   `help:"Take connections without TLS on any address."`
	Accounts         string `placeholder:"FILE" help:"Accounts to admit beside the source's, one user:password on each line."`
	Listen           string `placeholder:"127.0.0.1:9470" help:"Serve /metrics, /healthz, /readyz and a status page here."`
	Verbose          bool   `short:"v" help:"Log more."`
}

func (relayVerb) Help() string {
	return `A relay is a binlog server. It keeps the source's files byte for byte, so that readers outlive a purge, an outage and the source itself. Each flag has a variable, such as REPLICATORD_MAX_SIZE.

The source's account needs:

    GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO repl;

Examples:

    replicatord relay --source mysql://repl@db1 --dir /var/lib/replicatord/relay
    replicatord run --source mysql://repl@db1/shop --relay mysql://repl@127.0.0.1:3307 --target mysql://apply@db2`
}

func (v relayVerb) Run(p *process) error {
	c, err := v.settings(p)
	if err != nil {
		return err
	}
	log := p.processLogger(c.LogLevel)
	r, err := relay.Open(c, log, testHook(p))
	if err != nil {
		return err
	}
	defer r.Close()
	if c.Listen != "" {
		listener, err := web.ListenForRelay(c.Listen, c.WebConfigFile, r, version(), log)
		if err != nil {
			return err
		}
		defer listener.Close()
	}
	return r.Run(p.ctx)
}

func (v relayVerb) settings(p *process) (config.Relay, error) {
	flags := map[string]string{
		"source": v.Source, "dir": v.Dir, "start": v.Start, "retention": v.Retention, "max-size": v.MaxSize,
		"serve": v.Serve, "serve-cert": v.ServeCert, "serve-key": v.ServeKey, "accounts": v.Accounts, "listen": v.Listen,
	}
	if v.AcceptPlainFiles {
		flags["accept-plain-files"] = "true"
	}
	if v.ServeWithoutTLS {
		flags["serve-without-tls"] = "true"
	}
	if v.Verbose {
		flags["log-level"] = "debug"
	}
	return config.LoadRelay(config.Input{Flags: flags, Env: p.env, Variables: p.variables})
}
