package mysqltest

import (
	"encoding/binary"
	"io"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
)

// session is one connection. No packet may reach 16 MiB.
type session struct {
	server   *Server
	socket   net.Conn
	sequence byte
	unsent   []byte
	// last is the reply to the last statement that could change rows.
	last Reply
}

func (s *session) write(packet []byte) {
	s.unsent = binary.LittleEndian.AppendUint32(s.unsent, uint32(len(packet))|uint32(s.sequence)<<24)
	s.unsent = append(s.unsent, packet...)
	s.sequence++
}

// read sends what was written, and returns the next packet. It returns nil once the client has gone.
func (s *session) read() []byte {
	_, _ = s.socket.Write(s.unsent) // if that fails, so does the read
	s.unsent = s.unsent[:0]
	var header [4]byte
	if _, err := io.ReadFull(s.socket, header[:]); err != nil {
		return nil
	}
	s.sequence = header[3] + 1
	packet := make([]byte, binary.LittleEndian.Uint32(header[:])&(1<<24-1))
	if _, err := io.ReadFull(s.socket, packet); err != nil {
		return nil
	}
	return packet
}

func (s *session) writeOK(status byte)  { s.write([]byte{gomysql.OK_HEADER, 0, 0, status, 0, 0, 0}) }
func (s *session) writeEOF(status byte) { s.write([]byte{gomysql.EOF_HEADER, 0, 0, status, 0}) }

func (s *session) serve() {
	defer s.socket.Close()
	const capabilities = gomysql.CLIENT_LONG_PASSWORD | gomysql.CLIENT_PROTOCOL_41 | gomysql.CLIENT_SECURE_CONNECTION | gomysql.CLIENT_PLUGIN_AUTH
	flags := binary.LittleEndian.AppendUint32(nil, capabilities)
	s.write(slices.Concat([]byte("\x0a8.4.2\x00\x01\x00\x00\x0012345678\x00"), flags[:2], make([]byte, 3), flags[2:],
		[]byte{21}, make([]byte, 10), []byte("123456789012\x00"+gomysql.AUTH_NATIVE_PASSWORD+"\x00")))
	s.read()
	s.writeOK(0)
	for packet := s.read(); len(packet) > 0 && packet[0] != gomysql.COM_QUIT; packet = s.read() {
		switch packet[0] {
		case gomysql.COM_QUERY:
			s.query(string(packet[1:]))
		case gomysql.COM_BINLOG_DUMP, gomysql.COM_BINLOG_DUMP_GTID:
			s.dump(packet)
		default:
			s.writeOK(0)
		}
	}
}

func (s *session) dump(command []byte) {
	for _, event := range s.server.Binlog(command) {
		if event == nil {
			s.writeEOF(0)
			return
		}
		s.write(append([]byte{gomysql.OK_HEADER}, event...))
	}
}

var (
	oneStatement = regexp.MustCompile(`(?s)(?:'(?:\\.|[^'\\])*'|[^;'])+`)
	localFile    = regexp.MustCompile(`^LOAD DATA LOCAL INFILE '([^']*)'`)
	changesRows  = regexp.MustCompile(`^(INSERT|REPLACE|UPDATE|DELETE|LOAD) `)
)

func (s *session) query(text string) {
	statements := oneStatement.FindAllString(text, -1)
	for i, statement := range statements {
		statement = strings.TrimSpace(statement)
		if name := localFile.FindStringSubmatch(statement); name != nil {
			statement = strings.Replace(statement, name[1], "file", 1) + "\n" + s.readFile(name[1])
		}
		r := s.server.reply(statement, &s.last)
		if changesRows.MatchString(statement) {
			s.last = *r
		}
		if r.Error != 0 {
			s.write(append(binary.LittleEndian.AppendUint16([]byte{gomysql.ERR_HEADER}, r.Error), "#HY000"+r.Message...))
			return
		}
		var status byte
		if i < len(statements)-1 {
			status = byte(gomysql.SERVER_MORE_RESULTS_EXISTS)
		}
		s.writeReply(r, status)
	}
}

func (s *session) readFile(name string) string {
	s.write(append([]byte{gomysql.LocalInFile_HEADER}, name...))
	var file []byte
	for piece := s.read(); len(piece) > 0; piece = s.read() {
		file = append(file, piece...)
	}
	return string(file)
}

func (s *session) writeReply(r *Reply, status byte) {
	if len(r.Columns) == 0 {
		s.writeOK(status)
		return
	}
	s.write(gomysql.PutLengthEncodedInt(uint64(len(r.Columns))))
	for _, name := range r.Columns {
		const varcharType = "\x00\x0c\x2d\x00\x10\x00\x00\x00\xfd\x00\x00\x00\x00\x00"
		s.write(slices.Concat([]byte("\x03def\x00\x00\x00"), gomysql.PutLengthEncodedString([]byte(name)), []byte(varcharType)))
	}
	s.writeEOF(status)
	for _, cells := range r.Rows {
		var row []byte
		for _, cell := range cells {
			if cell == Null {
				row = append(row, 0xfb)
			} else {
				row = append(row, gomysql.PutLengthEncodedString([]byte(cell))...)
			}
		}
		s.write(row)
	}
	s.writeEOF(status)
}

// diagnostics answers the statements that ask what an earlier one did.
func diagnostics(statement string, last *Reply) *Reply {
	switch statement {
	case "SELECT ROW_COUNT()":
		return Value(strconv.Itoa(last.Affected))
	case "SELECT @rows, @@warning_count":
		return Value(strconv.Itoa(last.Affected), strconv.Itoa(len(last.Warnings)))
	case "SHOW WARNINGS":
		return Result("Code Message", last.Warnings...)
	}
	return nil
}
