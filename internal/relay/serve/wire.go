package serve

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/replicatord/replicatord/internal/server"
)

func payloadSize(header []byte) int {
	return int(binary.LittleEndian.Uint32(header) & server.FullPayload)
}

func packetHeader(size int, sequence byte) []byte {
	return []byte{byte(size), byte(size >> 8), byte(size >> 16), sequence}
}

// errOverLimit ends a session whose client has exceeded a limit, or is not speaking the protocol.
var errOverLimit = errors.New("a command is too large, or malformed")

// wire frames a session's packets. Its writes keep their first error, which flush returns.
type wire struct {
	socket                    net.Conn
	out                       *bufio.Writer
	sequence                  byte
	idleTimeout, writeTimeout time.Duration
	// owed counts the bytes of a payload that are still to be written, and room those of them that fit into the present packet.
	owed, room int
	// continues is set if another packet of this payload must follow, even an empty one.
	continues bool
}

func newWire(socket net.Conn) *wire {
	w := &wire{socket: socket, idleTimeout: idleTimeout, writeTimeout: writeTimeout}
	w.out = bufio.NewWriterSize(timedWriter{w}, 64<<10)
	return w
}

type timedWriter struct{ *wire }

func (t timedWriter) Write(p []byte) (int, error) {
	if err := t.socket.SetWriteDeadline(time.Now().Add(t.writeTimeout)); err != nil {
		return 0, err
	}
	return t.socket.Write(p)
}

// readCommand returns a payload that is not empty. It allocates only for bytes that have arrived.
func (w *wire) readCommand() ([]byte, error) {
	header := make([]byte, server.PacketHeaderSize)
	if err := w.socket.SetReadDeadline(time.Now().Add(w.idleTimeout)); err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(w.socket, header[:1]); err != nil {
		return nil, err
	}
	if err := w.socket.SetReadDeadline(time.Now().Add(commandTimeout)); err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(w.socket, header[1:]); err != nil {
		return nil, err
	}
	size := payloadSize(header)
	w.sequence = header[3] + 1
	if size == 0 || size > maxCommand || header[3] != 0 {
		number := uint16(gomysql.ER_MALFORMED_PACKET)
		if size > maxCommand {
			number = gomysql.ER_NET_PACKET_TOO_LARGE
		}
		w.send(errorPayload(gomysql.NewDefaultError(number)))
		return nil, errors.Join(errOverLimit, w.flush())
	}
	var payload bytes.Buffer
	_, err := io.CopyN(&payload, w.socket, int64(size))
	return payload.Bytes(), err
}

func (w *wire) flush() error { return w.out.Flush() }

// failure returns the error of an earlier write.
func (w *wire) failure() error {
	_, err := w.out.Write(nil)
	return err
}

func (w *wire) send(payload []byte) {
	w.begin(len(payload))
	_, _ = w.Write(payload)
}

// begin announces a payload of so many bytes, which Write then takes in any pieces.
func (w *wire) begin(size int) {
	w.owed = size
	w.nextPacket()
}

func (w *wire) nextPacket() {
	w.room = min(w.owed, server.FullPayload)
	w.continues = w.room == server.FullPayload
	_, _ = w.out.Write(append(w.out.AvailableBuffer(), byte(w.room), byte(w.room>>8), byte(w.room>>16), w.sequence))
	w.sequence++
}

func (w *wire) Write(p []byte) (written int, err error) {
	for len(p) > 0 && w.room > 0 && err == nil {
		var n int
		n, err = w.out.Write(p[:min(len(p), w.room)])
		p, written, w.owed, w.room = p[n:], written+n, w.owed-n, w.room-n
		if w.room == 0 && w.continues {
			w.nextPacket()
		}
	}
	return written, err
}

// insidePayload reports whether a payload has been begun and not finished. No error packet can follow then.
func (w *wire) insidePayload() bool { return w.owed > 0 }

func (w *wire) sendOK() {
	w.send([]byte{gomysql.OK_HEADER, 0, 0, byte(gomysql.SERVER_STATUS_AUTOCOMMIT), 0, 0, 0})
}

func (w *wire) sendEOF() {
	w.send([]byte{gomysql.EOF_HEADER, 0, 0, byte(gomysql.SERVER_STATUS_AUTOCOMMIT), 0})
}

func errorPayload(e *gomysql.MyError) []byte {
	return append(binary.LittleEndian.AppendUint16([]byte{gomysql.ERR_HEADER}, e.Code), "#"+e.State+e.Message...)
}

// value is a cell of a result. The zero value is NULL.
type value struct {
	text  string
	known bool
}

func text(s string) value { return value{text: s, known: true} }

// beginResult describes columns of text. Rows and an EOF, or an error, must follow.
func (w *wire) beginResult(columns ...string) {
	const shownLength = 1024
	w.send(gomysql.PutLengthEncodedInt(uint64(len(columns))))
	for _, name := range columns {
		field := gomysql.Field{Name: []byte(name), Charset: server.UTF8MB4GeneralCI, ColumnLength: shownLength, Type: gomysql.MYSQL_TYPE_VAR_STRING}
		w.send(field.Dump())
	}
	w.sendEOF()
}

func (w *wire) sendValues(cells ...value) {
	const null = 0xfb
	var row []byte
	for _, cell := range cells {
		if cell.known {
			row = append(row, gomysql.PutLengthEncodedString([]byte(cell.text))...)
		} else {
			row = append(row, null)
		}
	}
	w.send(row)
}

func (w *wire) sendRow(cells ...string) {
	values := make([]value, len(cells))
	for i, cell := range cells {
		values[i] = text(cell)
	}
	w.sendValues(values...)
}

// sendTable sends a whole result.
func (w *wire) sendTable(columns []string, rows ...[]string) {
	w.beginResult(columns...)
	for _, row := range rows {
		w.sendRow(row...)
	}
	w.sendEOF()
}
