package failover

import (
	"flag"
	"net"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/proxy"
	"github.com/replicatord/replicatord/integration/servers"
)

var relayCount = flag.Int("relays", 2, "how many relays the chaos test's instances have")

// chaosRelay is a relay, and its way to the source.
type chaosRelay struct {
	*harness.Relay
	intake *proxy.Proxy
	// downUntil is the earliest time to start it again.
	downUntil time.Time
}

func (c *chaos) addRelays(count int) {
	var addresses []string
	for range count {
		r := &chaosRelay{Relay: harness.NewRelay(c.Fixture), intake: harness.NewProxy(c.T, "127.0.0.1:0", c.Source.Address())}
		r.SourceURL = servers.URLThrough(r.intake.Address, "repl", "")
		r.Start()
		c.relays, addresses = append(c.relays, r), append(addresses, r.Address())
		for i := range c.instances {
			in := &c.instances[i]
			in.toRelays = append(in.toRelays, harness.NewProxy(c.T, "127.0.0.1:0", r.Address()))
		}
	}
	c.Env = append(c.Env, relaySetting(addresses)) // A refresh may come to lead.
}

func (in *instance) relaySetting() string {
	var addresses []string
	for _, link := range in.toRelays {
		addresses = append(addresses, link.Address)
	}
	return relaySetting(addresses)
}

func relaySetting(addresses []string) string {
	if addresses == nil {
		return "REPLICATORD_RELAY="
	}
	return "REPLICATORD_RELAY=mysql://repl@" + strings.Join(addresses, ",")
}

func (c *chaos) replaceRelays() {
	for _, r := range c.relays {
		if harness.Exited(r.Process) && time.Now().After(r.downUntil) {
			r.Launch()
		}
	}
}

func (c *chaos) strikeRelays() {
	which, lasts := c.r.IntN(len(c.relays)), time.Duration(c.r.Int64N(int64(2*chaosLease)))
	r, way, name := c.relays[which], proxy.Direction(1+c.r.IntN(2)), ""
	until := func(heal func()) { c.healing.Go(func() { time.Sleep(lasts); heal() }) }
	link, side := r.intake, " between a relay and the source"
	if c.r.IntN(2) == 0 {
		link, side = c.victim().toRelays[which], " between an instance and a relay"
	}
	switch process, n := r.Process, c.r.IntN(100); {
	case n < 20:
		name, r.downUntil = "kill of a relay", time.Now().Add(lasts)
		process.Kill()
	case n < 30:
		name = "freeze of a relay"
		process.Signal(syscall.SIGSTOP)
		until(func() { process.Signal(syscall.SIGCONT) })
	case n < 50:
		name = "cut" + side
		link.Hold(way)
		until(func() { link.Hold(0) })
	case n < 65:
		name = "cut in mid-packet" + side
		link.CutAfter(way, 1+c.r.IntN(2000))
	case n < 75:
		name = "every instance cut off from the source"
		for i := range c.instances {
			link := c.instances[i].Source
			link.Redirect(c.closedAddress())
			until(func() { link.Redirect(c.Source.Address()) })
		}
	default:
		name = "purge of the source"
		c.purgeBehindRelays()
	}
	c.made[name]++
}

// purgeBehindRelays has the source begin a file, and purge the earlier ones if every relay gets past them in time. The pipeline may
// be anywhere.
func (c *chaos) purgeBehindRelays() {
	c.Write("FLUSH BINARY LOGS")
	newest, _, err := harness.EndOfBinlog(c.Fixture, c.Source.Root)
	harness.Must(c.T, err)
	deadline := time.Now().Add(chaosLease)
	for _, r := range c.relays {
		for file := ""; file != newest; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				return
			}
			file, _, _ = harness.EndOfBinlog(c.Fixture, r.DB) // It may be down.
		}
	}
	c.Write("PURGE BINARY LOGS TO '" + newest + "'")
	c.made["purge that was carried out"]++
}

// auditRelays demands that the relays have been read, and that each has followed the source to its end.
func (c *chaos) auditRelays() {
	if c.relays == nil {
		return
	}
	for _, r := range c.relays {
		r.downUntil = time.Time{}
	}
	c.replaceRelays()
	for _, r := range c.relays {
		r.Reach(c.Source)
	}
	var logs strings.Builder
	for _, p := range c.Started {
		logs.WriteString(p.Stderr.String())
	}
	count := func(text string) int { return strings.Count(logs.String(), text) }
	c.Logf("reading began %d times on a relay, %d times on the source, and %d times on a relay alone", count(`"from":"relay"`), count(`"from":"source"`), count("reading a relay alone;"))
	if count(`"from":"relay"`) == 0 || count(`"blocked;`) > 0 {
		c.Errorf("no relay was read, or one has asked for a person:\n%.4000s", harness.Captures(`(.*"blocked;.*)`, logs.String()))
	}
}

// closedAddress is one at which nothing listens.
func (c *chaos) closedAddress() string {
	port, err := servers.FreePort(c.Context())
	harness.Must(c.T, err)
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
}
