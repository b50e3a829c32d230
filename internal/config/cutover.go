package config

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
)

// Cutover holds the user's commands for a switch. Each is a line for the shell, or "".
type Cutover struct {
	Fence, Unfence, Hook string
	// Quiet is how long the old primary must take no write to prove that the Fence command has worked.
	Quiet time.Duration
}

// Digest tells whether two instances have the same.
func (c Cutover) Digest() string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d", c.Fence, c.Unfence, c.Hook, c.Quiet)))
}

func (s *settings) cutover() Cutover {
	c := Cutover{
		Fence: s.text("cutover.fence_command"), Unfence: s.text("cutover.unfence_command"), Hook: s.text("cutover.hook"),
		Quiet: s.duration("cutover.quiet", time.Second, 100*time.Millisecond, time.Minute),
	}
	switch {
	case c.Fence != "" && c.Unfence == "":
		s.contradict("cutover.fence_command", "a fence must be taken down again if the switch is undone", "add cutover.unfence_command")
	case c.Fence == "" && c.Unfence != "":
		s.contradict("cutover.unfence_command", "there is no command that puts the fence up", "add cutover.fence_command")
	}
	return c
}

// SourceAt returns the host of the source URL that has an address. A single host may have got another name.
func (c Config) SourceAt(address string) (server.Endpoint, error) {
	switch at := slices.IndexFunc(c.Sources, func(e server.Endpoint) bool { return e.Address() == address }); {
	case at >= 0:
		return c.Sources[at], nil
	case len(c.Sources) == 1:
		return c.Sources[0], nil
	case len(c.Sources) == 0:
		return server.Endpoint{}, fault.New(fault.CutOver, "this command has not been given that server", "give it --source too, or the pipeline's --config")
	}
	return server.Endpoint{}, fault.New(fault.ConfigInvalid, fmt.Sprintf("the source URL no longer has the host %s, from which the cutover was made", address), "put it back")
}

// Opposite returns the settings of the pipeline that replicates the other way, to the source's host with an address.
func (c Config) Opposite(address string, unpaired cutoverstate.Unpaired) (Config, error) {
	if c.File != nil {
		return *c.File, nil
	}
	old, err := c.SourceAt(address)
	if err != nil {
		return c, err
	}
	file := c
	file.LastSwitch = ""
	c.File, c.Sources, c.Target, c.Rules = &file, []server.Endpoint{c.Target}, old, c.Rules.Reversed(unpaired.Tables)
	c.Objects.Unpaired = unpaired.Objects
	if c.Sources[0].Database == "" { // Arguments that name a table go by it.
		c.Sources[0].Database, c.Target.Database = old.Database, ""
	}
	// These describe the configured source, or allow the loss of rows that the configured target had.
	c.Relays, c.Limits.Replicas, c.Start, c.Delay, c.OnExisting, c.DropEncryption = nil, nil, nil, 0, Fail, false
	return c, nil
}
