package server

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-sql-driver/mysql"
)

// The numbers of the client/server protocol that both of its sides need.
const (
	PacketHeaderSize = 4
	// FullPayload is the size of a payload that goes on in the next packet.
	FullPayload = 1<<24 - 1
	// UTF8MB4GeneralCI is the number of a collation that every server and client knows.
	UTF8MB4GeneralCI = 45
)

// packetConn frames the packets of the client/server protocol.
type packetConn struct {
	socket   net.Conn
	in       *bufio.Reader
	sequence uint8
}

func newPacketConn(socket net.Conn, sequence uint8) *packetConn {
	return &packetConn{socket: socket, in: bufio.NewReaderSize(socket, 64<<10), sequence: sequence}
}

// readTo copies the next payload to dst, a piece at a time.
func (c *packetConn) readTo(dst io.Writer) error {
	for size := FullPayload; size == FullPayload; {
		header, err := c.take(PacketHeaderSize)
		if err != nil {
			return err
		}
		if header[3] != c.sequence {
			return mysql.ErrPktSync
		}
		c.sequence++
		size = int(binary.LittleEndian.Uint32(header) & FullPayload)
		for left := size; left > 0; {
			const pieceSize = 16 << 10
			piece, err := c.take(min(left, pieceSize))
			if err != nil {
				return err
			}
			if _, err := dst.Write(piece); err != nil {
				return err
			}
			left -= len(piece)
		}
	}
	return nil
}

// take returns the next n bytes, which are valid until the next read.
func (c *packetConn) take(n int) ([]byte, error) {
	piece, err := c.in.Peek(n)
	if err == nil {
		_, err = c.in.Discard(n)
	}
	return piece, err
}

func (c *packetConn) write(payload []byte) error {
	for size := FullPayload; size == FullPayload; payload = payload[size:] {
		size = min(len(payload), FullPayload)
		packet := framed(c.sequence, payload[:size])
		c.sequence++
		if _, err := c.socket.Write(packet); err != nil {
			return err
		}
	}
	return nil
}

// framed puts a packet's header before a payload that fits into one.
func framed(sequence uint8, payload []byte) []byte {
	header := binary.LittleEndian.AppendUint32(make([]byte, 0, PacketHeaderSize+len(payload)), uint32(len(payload))|uint32(sequence)<<24)
	return append(header, payload...)
}

// payloadReader takes fields from a payload. Past its end it gives zeros and sets short.
type payloadReader struct {
	rest  []byte
	short bool
}

func (r *payloadReader) bytes(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.rest, r.short = nil, true
		return nil
	}
	field := r.rest[:n:n]
	r.rest = r.rest[n:]
	return field
}

func (r *payloadReader) uint(size uint64) (n uint64) {
	for i, b := range r.bytes(size) {
		n |= uint64(b) << (8 * i)
	}
	return n
}

// length reads a length-encoded integer. NULL reads as 0.
func (r *payloadReader) length() uint64 {
	switch first := r.uint(1); first {
	case 0xfb:
		return 0
	case 0xfc:
		return r.uint(2)
	case 0xfd:
		return r.uint(3)
	case 0xfe:
		return r.uint(8)
	default:
		return first
	}
}

// text reads up to a NUL, or to the end.
func (r *payloadReader) text() string {
	text, rest, _ := bytes.Cut(r.rest, []byte{0})
	r.rest = rest
	return string(text)
}

// PacketError returns the error that a packet holds, or nil.
func PacketError(packet []byte) error {
	if len(packet) == 0 {
		return mysql.ErrMalformPkt
	}
	if packet[0] != gomysql.ERR_HEADER {
		return nil
	}
	r := payloadReader{rest: packet[1:]}
	number := r.uint(2)
	if bytes.HasPrefix(r.rest, []byte("#")) { // an error in place of the greeting has no SQL state
		r.bytes(6)
	}
	if r.short {
		return mysql.ErrMalformPkt
	}
	return &mysql.MySQLError{Number: uint16(number), Message: string(r.rest)}
}
