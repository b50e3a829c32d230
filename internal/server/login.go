package server

import (
	"bytes"
	"context"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"net"
	"slices"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-sql-driver/mysql"
)

// login is the connection phase of every session. It is not go-mysql's, which sends the
// password in the clear to any server that asks, and panics on a short reply.
//
// The password itself leaves only inside TLS or under the server's RSA key. The one
// exception is caching_sha2_password on a Unix socket, where the server takes no other form.
type login struct {
	conn      *packetConn
	password  string
	transport transport
	plugin    string
	scramble  []byte
	// askedForKey is set while the server's RSA key is due.
	askedForKey bool
}

type transport uint8

const (
	plainTCP transport = iota
	plainSocket
	encrypted
)

const scrambleSize = 20

// greeting is a server's first packet.
type greeting struct {
	connectionID uint32
	capabilities uint32
	scramble     []byte
	plugin       string
}

func parseGreeting(packet []byte) (g greeting, err error) {
	r := payloadReader{rest: packet}
	protocol := r.uint(1)
	r.text() // the version
	g.connectionID = uint32(r.uint(4))
	first := r.bytes(8)
	r.bytes(1)
	g.capabilities = uint32(r.uint(2))
	r.bytes(3) // the character set and the status
	g.capabilities |= uint32(r.uint(2)) << 16
	size := max(r.uint(1), scrambleSize+1) // it counts a NUL
	r.bytes(10)
	g.scramble = slices.Concat(first, r.bytes(size-8))
	g.plugin = r.text()
	if r.short || protocol != uint64(gomysql.ClassicProtocolVersion) || g.capabilities&gomysql.CLIENT_PROTOCOL_41 == 0 {
		return g, mysql.ErrMalformPkt
	}
	return g, nil
}

// baseCapabilities leave out CLIENT_DEPRECATE_EOF and CLIENT_QUERY_ATTRIBUTES, so that all servers speak one form.
const baseCapabilities = gomysql.CLIENT_LONG_PASSWORD | gomysql.CLIENT_LONG_FLAG | gomysql.CLIENT_PROTOCOL_41 |
	gomysql.CLIENT_TRANSACTIONS | gomysql.CLIENT_SECURE_CONNECTION | gomysql.CLIENT_PLUGIN_AUTH

// logIn returns a connection that takes commands, and the number of its session.
func logIn(ctx context.Context, socket net.Conn, e Endpoint, moreCapabilities uint32) (*packetConn, uint32, error) {
	l := &login{conn: newPacketConn(socket, 0)}
	if e.Socket != "" {
		l.transport = plainSocket
	}
	var err error
	if l.password, err = e.CurrentPassword(); err != nil {
		return nil, 0, err
	}
	packet, err := l.read()
	if err != nil {
		return nil, 0, err
	}
	g, err := parseGreeting(packet)
	if err != nil {
		return nil, 0, err
	}
	capabilities := baseCapabilities | moreCapabilities | g.capabilities&gomysql.CLIENT_CONNECT_ATTRS
	var database string
	if e.Generation != 0 {
		capabilities, database = capabilities|gomysql.CLIENT_CONNECT_WITH_DB, fmt.Sprintf("%s%d\x00", GenerationPrefix, e.Generation)
	}
	switch offered := g.capabilities&gomysql.CLIENT_SSL != 0; {
	case e.SSLMode == Disabled, e.SSLMode == Preferred && !offered:
	case !offered:
		err = errNoTLS()
	default:
		capabilities |= gomysql.CLIENT_SSL
		err = l.startTLS(ctx, e, capabilities)
	}
	if err == nil {
		err = l.introduce(e.User, database, capabilities, g)
	}
	if err == nil {
		err = l.authenticate()
	}
	return l.conn, g.connectionID, err
}

// responseHeader starts the answer to the greeting, and by itself asks for TLS.
func responseHeader(capabilities uint32) []byte {
	header := make([]byte, 32)
	binary.LittleEndian.PutUint32(header, capabilities)
	header[8] = UTF8MB4GeneralCI // the server reads the user's name in it
	return header
}

func (l *login) startTLS(ctx context.Context, e Endpoint, capabilities uint32) error {
	config, err := e.tlsConfig()
	if err != nil {
		return err
	}
	if err := l.conn.write(responseHeader(capabilities)); err != nil {
		return err
	}
	secure := tls.Client(l.conn.socket, config)
	l.conn, l.transport = newPacketConn(secure, l.conn.sequence), encrypted
	return e.explainCertificate(secure.HandshakeContext(ctx), config.RootCAs)
}

// introduce answers the greeting. The database is empty, or ends with its NUL. The server switches to the account's plugin if that is another.
func (l *login) introduce(user, database string, capabilities uint32, g greeting) error {
	plugin := gomysql.AUTH_NATIVE_PASSWORD
	if g.plugin == gomysql.AUTH_CACHING_SHA2_PASSWORD {
		plugin = g.plugin
	}
	proof, err := l.begin(plugin, g.scramble)
	if err != nil {
		return err
	}
	counted := gomysql.PutLengthEncodedString
	response := slices.Concat(responseHeader(capabilities), []byte(user+"\x00"), counted(proof), []byte(database+plugin+"\x00"))
	if capabilities&gomysql.CLIENT_CONNECT_ATTRS != 0 {
		response = append(response, counted(slices.Concat(counted([]byte("program_name")), counted([]byte("replicatord"))))...)
	}
	return l.conn.write(response)
}

// authenticate answers the server until it lets us in.
func (l *login) authenticate() error {
	const maxRounds = 8 // the longest real login takes four
	for range maxRounds {
		packet, err := l.read()
		if err != nil {
			return err
		}
		var answer []byte
		switch data := packet[1:]; {
		case packet[0] == gomysql.OK_HEADER:
			return nil
		case packet[0] == gomysql.EOF_HEADER:
			plugin, scramble, _ := bytes.Cut(data, []byte{0})
			answer, err = l.begin(string(plugin), scramble)
		case packet[0] != gomysql.MORE_DATE_HEADER:
			err = mysql.ErrMalformPkt
		case l.askedForKey:
			answer, err = l.encryptPassword(data)
		case l.asks(data, gomysql.CACHE_SHA2_FAST_AUTH):
			continue
		case l.asks(data, gomysql.CACHE_SHA2_FULL_AUTH) && l.transport == plainTCP:
			answer, l.askedForKey = []byte{2}, true
		case l.asks(data, gomysql.CACHE_SHA2_FULL_AUTH):
			answer = []byte(l.password + "\x00")
		default:
			err = mysql.ErrMalformPkt
		}
		if err == nil {
			err = l.conn.write(answer)
		}
		if err != nil {
			return err
		}
	}
	return mysql.ErrMalformPkt
}

// asks reports whether data is this step of caching_sha2_password.
func (l *login) asks(data []byte, step byte) bool {
	return l.plugin == gomysql.AUTH_CACHING_SHA2_PASSWORD && len(data) == 1 && data[0] == step
}

// begin returns a plugin's first answer.
func (l *login) begin(plugin string, scramble []byte) ([]byte, error) {
	size := scrambleSize
	switch plugin {
	case gomysql.AUTH_NATIVE_PASSWORD, gomysql.AUTH_CACHING_SHA2_PASSWORD, gomysql.AUTH_SHA256_PASSWORD:
	case gomysql.AUTH_MARIADB_ED25519:
		size = 32
	default: // also mysql_clear_password
		return nil, mysql.ErrUnknownPlugin
	}
	if len(scramble) < size {
		return nil, mysql.ErrMalformPkt
	}
	l.plugin, l.scramble, l.askedForKey = plugin, scramble[:size], false
	switch {
	case plugin == gomysql.AUTH_NATIVE_PASSWORD:
		return gomysql.CalcNativePassword(l.scramble, []byte(l.password)), nil
	case plugin == gomysql.AUTH_CACHING_SHA2_PASSWORD:
		return gomysql.CalcCachingSha2Password(l.scramble, []byte(l.password)), nil
	case plugin == gomysql.AUTH_MARIADB_ED25519:
		return gomysql.CalcEd25519Password(l.scramble, l.password)
	case l.password == "" || l.transport == encrypted:
		return []byte(l.password + "\x00"), nil
	default:
		l.askedForKey = true
		return []byte{1}, nil
	}
}

func (l *login) encryptPassword(keyText []byte) ([]byte, error) {
	l.askedForKey = false
	if block, _ := pem.Decode(keyText); block != nil {
		key, _ := x509.ParsePKIXPublicKey(block.Bytes)
		if rsaKey, ok := key.(*rsa.PublicKey); ok {
			return gomysql.EncryptPassword(l.password, l.scramble, rsaKey)
		}
	}
	return nil, fmt.Errorf("%w: the server sent no RSA key", mysql.ErrMalformPkt)
}

// read returns the next packet, which is not empty and not an error.
func (l *login) read() ([]byte, error) {
	var packet loginPacket
	if err := l.conn.readTo(&packet); err != nil {
		return nil, err
	}
	return packet, PacketError(packet)
}

// loginPacket refuses to grow past what any login needs.
type loginPacket []byte

func (p *loginPacket) Write(piece []byte) (int, error) {
	if len(*p)+len(piece) > 64<<10 {
		return 0, mysql.ErrMalformPkt
	}
	*p = append(*p, piece...)
	return len(piece), nil
}
