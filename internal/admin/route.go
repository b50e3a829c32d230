package admin

import (
	"context"

	"github.com/replicatord/replicatord/internal/backend"
	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/cutover"
)

// Routed returns the pipeline in the direction that its servers record, and has Current give those settings from now on. If no
// record can be read, that is the direction of the configuration, and the command meets the cause by itself.
func (p *Pipeline) Routed(ctx context.Context) (*Pipeline, error) {
	file := p.file()
	route, err := cutover.Locate(ctx, backend.RecordReader{Config: &file})
	if err != nil && route.Record.Last != nil {
		return nil, err
	}
	c, err := onRoute(file, route)
	if err != nil {
		return nil, err
	}
	p.reloaded.Store(&c)
	return &Pipeline{Config: c, Log: p.Log, Level: p.Level, Meter: p.Meter, Hook: p.Hook, route: route}, nil
}

// file returns the settings as they were given.
func (p *Pipeline) file() config.Config {
	c := p.Config
	if c.File != nil {
		c = *c.File
	}
	c.LastSwitch = ""
	return c
}

// onRoute returns the settings of a file for the direction of a route.
func onRoute(file config.Config, route cutover.Route) (c config.Config, err error) {
	c = file
	if route.ReversedTo != "" {
		last := route.Record.Last
		if route.Record.HasCommitted() {
			last = route.Record.Pending
		}
		c, err = file.Opposite(route.ReversedTo, last.Unpaired)
	}
	c.LastSwitch = route.Record.LastID()
	return c, err
}
