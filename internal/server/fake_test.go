package server

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"io"
	"math/big"
	"net"
	"slices"
	"testing"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
)

const fakePassword = "a-password-of-ours"

var (
	okPacket  = []byte{0, 0, 0, 2, 0, 0, 0}
	eofPacket = []byte{gomysql.EOF_HEADER, 0, 0, 2, 0}
)

// turn is what a fake server says after a packet of the client's. Its first turn is the greeting.
type turn [][]byte

func greetingOf(plugin string, more uint32) turn {
	capabilities := gomysql.CLIENT_LONG_PASSWORD | gomysql.CLIENT_PROTOCOL_41 | gomysql.CLIENT_SECURE_CONNECTION | gomysql.CLIENT_LOCAL_FILES | more
	start := binary.LittleEndian.AppendUint16([]byte("\x0a8.4.0\x00\x01\x00\x00\x0012345678\x00"), uint16(capabilities))
	return turn{append(start, "\x2d\x02\x00\x08\x00\x15\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00123456789012\x00"+plugin+"\x00"...)}
}

func switchTo(plugin string) turn {
	return turn{[]byte("\xfe" + plugin + "\x0012345678901234567890\x00")}
}

// resultOf is a result with one row of text columns. Each pair is a name and a value.
func resultOf(pairs ...string) turn {
	counted := func(text string) []byte { return gomysql.PutLengthEncodedString([]byte(text)) }
	result, row := turn{{byte(len(pairs) / 2)}}, []byte{}
	for pair := range slices.Chunk(pairs, 2) {
		result = append(result, slices.Concat([]byte("\x03def\x00\x00\x00"), counted(pair[0]), []byte("\x00\x0c\x2d\x00\x10\x00\x00\x00\xfd\x00\x00\x00\x00\x00")))
		row = append(row, counted(pair[1])...)
	}
	return append(result, eofPacket, row, eofPacket)
}

// fakeServer listens on loopback, and takes its turns on one connection, whatever the client says.
type fakeServer struct {
	turns []turn
	// damage, if set, changes each TLS record that the last turn is sent in.
	damage func(record []byte)
}

// meet has a client talk to the server. It returns the packets that the server
// got, as it reads them within TLS too, and the client's error.
func (f fakeServer) meet(t *testing.T, mode SSLMode, client func(Endpoint) error) (heard [][]byte, err error) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	served := make(chan [][]byte)
	go func() { served <- f.serve(listener) }()
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	err = client(Endpoint{User: "u", Password: fakePassword, Host: host, Port: port, SSLMode: mode})
	listener.Close()
	return <-served, err
}

func (f fakeServer) serve(listener net.Listener) (heard [][]byte) {
	socket, err := listener.Accept()
	listener.Close()
	if err != nil {
		return nil
	}
	defer socket.Close()
	wire := &damagingConn{Conn: socket}
	var conn net.Conn = wire
	var sequence byte
	hear := func() (ok bool) {
		var header [4]byte
		if _, err := io.ReadFull(conn, header[:]); err != nil {
			return false
		}
		packet := make([]byte, binary.LittleEndian.Uint32(header[:])&FullPayload)
		_, err := io.ReadFull(conn, packet)
		heard, sequence = append(heard, packet), header[3]+1
		return err == nil
	}
	for i, turn := range f.turns {
		if i == len(f.turns)-1 {
			wire.damage = f.damage
		}
		for _, packet := range turn {
			header := binary.LittleEndian.AppendUint32(nil, uint32(len(packet))|uint32(sequence)<<24)
			sequence++
			_, _ = conn.Write(append(header, packet...)) // the client may have hung up
		}
		if len(f.turns) == i+1 {
			break
		}
		if !hear() {
			return heard
		}
		if i == 0 && binary.LittleEndian.Uint32(heard[0])&gomysql.CLIENT_SSL != 0 {
			if conn = tls.Server(wire, selfSigned()); !hear() {
				return heard
			}
		}
	}
	_ = socket.(*net.TCPConn).CloseWrite()
	for hear() { // it notes the client's last words
	}
	return heard
}

type damagingConn struct {
	net.Conn
	damage func([]byte)
}

func (c *damagingConn) Write(p []byte) (int, error) {
	if c.damage != nil {
		p = bytes.Clone(p)
		c.damage(p)
	}
	return c.Conn.Write(p)
}

func selfSigned() *tls.Config {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, _ := x509.CreateCertificate(rand.Reader, template, template, public, private)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}
}

// clients log in and send a first query, each through its own code.
func clients(t *testing.T) map[string]func(Endpoint) error {
	session := func(c *Conn, err error) error {
		if err == nil {
			c.Close()
		}
		return err
	}
	return map[string]func(Endpoint) error{
		"session":  func(e Endpoint) error { return session(Connect(t.Context(), e)) },
		"scripted": func(e Endpoint) error { return session(ConnectScripted(t.Context(), e)) },
		"wire": func(e Endpoint) error {
			w, err := openWire(t.Context(), e)
			if err != nil {
				return Explain(err)
			}
			defer w.Close()
			return w.Exec("SELECT 1")
		},
	}
}

func holds(packets [][]byte, text string) bool {
	return slices.ContainsFunc(packets, func(p []byte) bool { return bytes.Contains(p, []byte(text)) })
}
