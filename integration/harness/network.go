package harness

import (
	"testing"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/proxy"
	"github.com/replicatord/replicatord/integration/servers"
)

// Network is one instance's ways to the two servers.
type Network struct{ Source, Target *proxy.Proxy }

// Network starts a proxy to each server.
func (f *Fixture) Network() Network {
	f.Helper()
	return Network{NewProxy(f.T, "127.0.0.1:0", f.Source.Address()), NewProxy(f.T, "127.0.0.1:0", f.Target.Address())}
}

// Behind has launch start a process that reaches the servers through a network.
func (f *Fixture) Behind(n Network, launch func() *daemon.Process) *daemon.Process {
	defer func(source, target string) { f.SourceURL, f.TargetURL = source, target }(f.SourceURL, f.TargetURL)
	f.SourceURL, f.TargetURL = servers.URLThrough(n.Source.Address, "repl", f.Database), servers.URLThrough(n.Target.Address, "apply", "")
	return launch()
}

// NewProxy starts a proxy that ends with the test.
func NewProxy(t *testing.T, listen, server string) *proxy.Proxy {
	t.Helper()
	p, err := proxy.Start(t.Context(), listen, server)
	Must(t, err)
	t.Cleanup(p.Close)
	return p
}
