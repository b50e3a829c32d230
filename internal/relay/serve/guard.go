package serve

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/replicatord/replicatord/internal/server"
)

// guard stands between a client and go-mysql's login, and passes on whole packets.
//
// It limits their size, also inside TLS, which it therefore ends itself. And it puts its own challenge in the place of the
// library's, whose salt is not fit for secrets, and which would ask every client for one and the same method.
type guard struct {
	net.Conn
	tls *tls.Config

	// heard is set once the client has sent something, and secure once it has done so in TLS.
	heard, secure bool
	capabilities  uint32
	// unread is what the library has yet to read of a packet.
	unread []byte
	// sequence is the number of the next packet as the client counts them. The library does not see the request for TLS.
	sequence byte

	method string
	salt   []byte
}

var errLoginPacket = errors.New("a packet of the login is too large, malformed or out of turn")

func (g *guard) Read(p []byte) (int, error) {
	if len(g.unread) == 0 {
		if err := g.receive(); err != nil {
			return 0, err
		}
	}
	n := copy(p, g.unread)
	g.unread = g.unread[n:]
	return n, nil
}

func (g *guard) receive() error {
	const tlsRequestSize = 32
	first := !g.heard
	packet, err := g.readPacket()
	if err != nil {
		return err
	}
	if first && len(packet) < server.PacketHeaderSize+tlsRequestSize {
		return errLoginPacket
	}
	if first {
		g.capabilities = binary.LittleEndian.Uint32(packet[server.PacketHeaderSize:])
	}
	if first && len(packet) == server.PacketHeaderSize+tlsRequestSize && g.tls != nil {
		g.Conn, g.secure = tls.Server(g.Conn, g.tls), true
		return g.receive()
	}
	if len(packet) == server.PacketHeaderSize+tlsRequestSize && g.salt == nil { // The library would take it for another request for TLS.
		return errLoginPacket
	}
	if g.secure {
		packet[3]--
	}
	g.unread = packet
	return nil
}

func (g *guard) readPacket() ([]byte, error) {
	packet := make([]byte, server.PacketHeaderSize)
	n, err := io.ReadFull(g.Conn, packet)
	g.heard = g.heard || n > 0
	if err != nil {
		return nil, err
	}
	size := payloadSize(packet)
	if size > maxLoginPacket || packet[3] != g.sequence {
		return nil, errLoginPacket
	}
	g.sequence++
	packet = append(packet, make([]byte, size)...)
	_, err = io.ReadFull(g.Conn, packet[server.PacketHeaderSize:])
	return packet, err
}

// Write takes one whole packet, as the library writes them.
func (g *guard) Write(packet []byte) (int, error) {
	payload := packet[server.PacketHeaderSize:]
	if bytes.HasPrefix(payload, []byte{gomysql.EOF_HEADER}) {
		payload = g.challenge()
	}
	return len(packet), g.send(payload)
}

func (g *guard) send(payload []byte) error {
	_, err := g.Conn.Write(append(packetHeader(len(payload), g.sequence), payload...))
	g.sequence++
	return err
}

// challenge asks for a proof of the password that the client can give. MySQL 9's library lacks the native method, and MySQL 5.7's
// and MariaDB's may lack the other. Only MySQL's, from 8.0.23, announces query attributes.
func (g *guard) challenge() []byte {
	const saltSize = 20
	g.method = gomysql.AUTH_NATIVE_PASSWORD
	if g.capabilities&gomysql.CLIENT_QUERY_ATTRIBUTES != 0 {
		g.method = gomysql.AUTH_CACHING_SHA2_PASSWORD
	}
	g.salt = []byte(rand.Text()[:saltSize])
	return slices.Concat([]byte{gomysql.EOF_HEADER}, []byte(g.method+"\x00"), g.salt, []byte{0})
}
