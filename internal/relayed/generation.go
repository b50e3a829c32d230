package relayed

import (
	"context"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/position"
)

// generation is a connection to a relay that is answered as one of the servers whose files it keeps.
type generation struct {
	session.Source
	relay    *relay
	endpoint server.Endpoint
	// head is its end when it was last opened, and grows is set for the relay's newest.
	head  position.Position
	grows bool
	// provenTo is the last of its files that is known to be the source's own.
	provenTo string
	// outdated is set if the connection has another gtid_mode than the source. A new one may have the same.
	outdated bool
}

// open returns a generation with its present end. It keeps the connection for the next time.
func (r *relay) open(ctx context.Context, listed source.Generation, grows bool) (*generation, error) {
	number := listed.Endpoint.Generation
	if r.lost != nil && !r.latest.Load().askedAt.After(r.lostAt) {
		r.failed[number] = r.lost
		return nil, r.lost
	}
	g := r.opened[number]
	if g != nil {
		asked := time.Now()
		if err := g.refresh(ctx); err != nil || g.outdated { // The relay may have restarted.
			g.Close()
			delete(r.opened, number)
			if err != nil && time.Since(asked) >= r.endpoint.Patience() {
				return nil, r.noteFailure(number, err)
			}
			g = nil
		}
	}
	if g == nil {
		conn, err := r.dialer.DialGeneration(ctx, listed)
		if err == nil {
			g = &generation{Source: conn, relay: r, endpoint: listed.Endpoint}
			if err = g.refresh(ctx); err != nil {
				g.Close()
			}
		}
		if err != nil {
			return nil, r.noteFailure(number, err)
		}
	}
	g.grows, r.opened[number] = grows, g
	delete(r.failed, number)
	return g, nil
}

// noteFailure keeps the error of a question to a generation, and returns it with the relay's name.
func (r *relay) noteFailure(number int, err error) error {
	err = r.blame(err)
	if r.failed[number] = err; fault.Is(err, fault.ConnectionFailed) {
		r.lost, r.lostAt = err, time.Now()
	}
	return err
}

func (g *generation) refresh(ctx context.Context) (err error) {
	g.head, err = g.Head(ctx)
	return err
}

// hasMoreAfter reports whether it has a transaction that a position lacks.
func (g *generation) hasMoreAfter(p position.Position) bool {
	if p.Mode == position.File || p.Mode != g.head.Mode {
		// No reader stops after the event that ends a file.
		p.Offset += uint64(logevent.HeaderSize + 8 + len(p.File) + logevent.ChecksumSize)
		return p.Server == g.head.Server && !p.Passed(g.head)
	}
	return !p.Covers(g.head)
}

// serves reports whether it has the history that led to a position, and has purged nothing after it.
func (g *generation) serves(ctx context.Context, p position.Position) bool {
	_, ok := g.locate(ctx, p)
	return ok
}

// servesUnaided is serves for a generation that has not been compared with the source. MariaDB servers that were set up together can
// agree in their server_id, their GTIDs and the age of their files. So one that has another host name or port than the server which
// was read last must show the very event before the position.
func (g *generation) servesUnaided(ctx context.Context, p position.Position) bool {
	atOffset, ok := g.locate(ctx, p)
	return ok && (atOffset || !mayBeTwin(g.Profile().Info, p))
}

// mayBeTwin reports whether a server has the identity of the one that was read last, and is not known to be that one.
func mayBeTwin(theirs server.Info, p position.Position) bool {
	// State format 1 has no instance.
	return p.Mode == position.MariaDBGTID && wasReadLast(theirs.Identity, p) && p.Provenance.Instance != theirs.Instance
}

// locate is serves, and also reports whether the position was found at its offset.
func (g *generation) locate(ctx context.Context, p position.Position) (atOffset, ok bool) {
	sameServer := p.Server == g.head.Server
	if sameServer && p.Mode == position.MariaDBGTID && !source.NamedAlike(p.File, g.head.File) { // Unrelated servers often share an id.
		return false, false
	}
	if keeps, err := g.Keeps(ctx, p); !keeps || !g.answered(err) {
		return false, false
	}
	atOffset, err := g.CheckHistory(ctx, p)
	if p.Mode != position.File || err != nil {
		return atOffset, g.answered(err)
	}
	found, err := g.Probe(ctx, p) // Without GTIDs, nothing else tells the files from before a reset until they are read.
	return atOffset, g.answered(err) && (p.Fingerprint.Created == 0 || p.Fingerprint.Created == found.Fingerprint.Created)
}

// answered reports whether a question has succeeded. It notes a failure as blame does.
func (g *generation) answered(err error) bool { return g.blame(err) == nil }

// blame makes the error of a question name the relay. It notes one that says nothing of the relay's files.
func (g *generation) blame(err error) error {
	if fault.IsTransient(err) {
		return g.relay.noteFailure(g.endpoint.Generation, err)
	}
	return g.relay.blame(err)
}

func fileNamed(files []source.File, name string) (source.File, bool) {
	at := slices.IndexFunc(files, func(f source.File) bool { return f.Name == name })
	if at < 0 {
		return source.File{}, false
	}
	return files[at], true
}

// lists reports whether a server or a generation has a file.
func lists(ctx context.Context, s session.Source, file string) (bool, error) {
	files, err := s.Files(ctx)
	_, found := fileNamed(files, file)
	return found, err
}
