package backend

import (
	"context"
	"fmt"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/relayed"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/schema"
)

// DialRelay connects to a relay as itself.
func (s *Servers) DialRelay(ctx context.Context, relay server.Endpoint) (relayed.Relay, error) {
	src, err := source.Connect(ctx, relay)
	if err != nil {
		return nil, err
	}
	if !src.Info.Relay {
		src.Close()
		return nil, fault.New(fault.ConfigInvalid, fmt.Sprintf("it is %s, and no relay", src.Info), "give --relay the address on which `replicatord relay` serves")
	}
	return source.AsRelay(src), nil
}

// DialGeneration connects to a relay as the server of one of its generations.
func (s *Servers) DialGeneration(ctx context.Context, g source.Generation) (session.Source, error) {
	src, err := source.Connect(ctx, g.Endpoint)
	if err != nil {
		return nil, err
	}
	return &generationConn{sourceConn: newSource(src, s)}, nil
}

// generationConn answers the questions about character sets and encryption from what the relay remembers.
type generationConn struct {
	*sourceConn
	// facts is nil until the first question. Its character sets do not change while a server runs.
	facts *source.Facts
}

func (g *generationConn) remembered(ctx context.Context) (*source.Facts, error) {
	if g.facts == nil {
		facts, err := g.Facts(ctx)
		if err != nil {
			return nil, err
		}
		g.facts = &facts
	}
	return g.facts, nil
}

func (g *generationConn) Collation(ctx context.Context, id uint16) (source.Collation, error) {
	facts, err := g.remembered(ctx)
	if err != nil {
		return source.Collation{}, err
	}
	return facts.Collation(id)
}

func (g *generationConn) Spelled(ctx context.Context, charset, collation string) (string, error) {
	facts, err := g.remembered(ctx)
	if err != nil {
		return "", err
	}
	return facts.Spelled(charset, collation)
}

func (g *generationConn) UTF8(ctx context.Context, text string, collation uint16) (string, error) {
	facts, err := g.remembered(ctx)
	if err != nil {
		return "", err
	}
	return facts.UTF8(text, collation)
}

// EncryptsByDefault asks anew, since the relay may still reach a source that this instance does not.
func (g *generationConn) EncryptsByDefault(ctx context.Context, name schema.Name, engine string) (bool, error) {
	facts, err := g.Facts(ctx)
	return facts.EncryptsByDefault(name, engine), err
}
