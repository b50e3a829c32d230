package server

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"slices"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-sql-driver/mysql"
)

// driverSocket hands go-sql-driver a session that has logged in already, so that the server's
// packets pass through here after TLS. That is needed because the driver allocates for whatever count
// of columns a result declares, and Go cannot recover from running out of memory.
//
// The driver insists on a login of its own. It gets a greeting and an OK from here, and its answer is dropped.
type driverSocket struct {
	net.Conn
	socket *watchedConn
	in     *bufio.Reader
	// loginReply is what the driver has yet to read of the greeting, or of the OK once it has answered.
	loginReply []byte
	answered   bool
	// left counts the unread bytes of the present packet, and continues is set if its payload goes on in the next.
	left      int
	continues bool
	// readingRows is set while the driver reads rows. Only a row can start with a length of eight bytes.
	readingRows bool
	// refusal is why a packet was not passed on. The driver itself reports only an invalid connection.
	refusal     error
	lastOutcome Outcome
}

// handOver logs in on a socket, and returns the connection for the driver. It closes the socket if it fails.
func handOver(ctx context.Context, socket *watchedConn, e Endpoint, scripted bool) (*driverSocket, error) {
	capabilities := gomysql.CLIENT_LOCAL_FILES | gomysql.CLIENT_MULTI_RESULTS
	if scripted { // With FOUND_ROWS, the count of an UPDATE tells whether its row exists, even if no value has changed.
		capabilities |= gomysql.CLIENT_MULTI_STATEMENTS | gomysql.CLIENT_FOUND_ROWS
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	conn, _, err := logIn(ctx, socket, e, capabilities)
	if err != nil {
		_ = socket.Close()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, err
	}
	return &driverSocket{Conn: conn.socket, socket: socket, in: conn.in, loginReply: framed(0, driverGreeting(baseCapabilities|capabilities))}, nil
}

// driverGreeting offers the driver just the capabilities that the real login has asked for.
func driverGreeting(capabilities uint32) []byte {
	flags := binary.LittleEndian.AppendUint32(nil, capabilities)
	return slices.Concat(
		[]byte{gomysql.ClassicProtocolVersion}, []byte("8.0.0\x00"),
		make([]byte, 4+8+1), // the connection id, the scramble's first part and a filler
		flags[:2],
		make([]byte, 1+2), // the character set and the status
		flags[2:], []byte{scrambleSize + 1},
		make([]byte, 10+13), // reserved bytes, and the rest of the scramble
		[]byte(gomysql.AUTH_NATIVE_PASSWORD+"\x00"))
}

func (s *driverSocket) Write(p []byte) (int, error) {
	if s.answered {
		n, err := s.Conn.Write(p)
		if err != nil { // The driver passes this on, and TLS words it like a failed login.
			err = fmt.Errorf("%w: %w", errConnectionLost, err)
		}
		return n, err
	}
	s.answered = true
	s.loginReply = framed(2, []byte{gomysql.OK_HEADER, 0, 0, byte(gomysql.SERVER_STATUS_AUTOCOMMIT), 0, 0, 0})
	return len(p), nil
}

// Read never goes past the end of a packet, so each is checked at the moment when the driver asks for it.
func (s *driverSocket) Read(p []byte) (int, error) {
	if len(s.loginReply) > 0 {
		n := copy(p, s.loginReply)
		s.loginReply = s.loginReply[n:]
		return n, nil
	}
	if s.left == 0 {
		if err := s.beginPacket(); err != nil {
			return 0, err
		}
	}
	n, err := s.in.Read(p[:min(len(p), s.left)])
	s.left -= n
	return n, err
}

func (s *driverSocket) beginPacket() error {
	header, err := s.in.Peek(PacketHeaderSize)
	if err != nil {
		return err
	}
	size := int(binary.LittleEndian.Uint32(header) & FullPayload)
	// A shorter packet with this first byte is an EOF. A count of three bytes or fewer costs the driver only address space.
	const eightByteLength = 0xfe
	if !s.continues && !s.readingRows {
		start, err := s.in.Peek(PacketHeaderSize + min(size, longestOKStart))
		if err != nil {
			return err
		}
		if size > 8 && start[PacketHeaderSize] == eightByteLength {
			s.refusal = mysql.ErrMalformPkt
			return s.refusal
		}
		s.lastOutcome.note(start[PacketHeaderSize:])
	}
	s.left, s.continues = PacketHeaderSize+size, size == FullPayload
	return nil
}

// allowRows lets rows of any size through, until the function that it returns is called.
func (s *driverSocket) allowRows() (end func()) {
	s.readingRows = true
	return func() { s.readingRows = false }
}

// Close goes past TLS, whose farewell could wait for a silent server.
func (s *driverSocket) Close() error { return s.socket.Close() }
