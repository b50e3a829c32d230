package serve

import (
	"bytes"
	"crypto/subtle"
	"fmt"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	library "github.com/go-mysql-org/go-mysql/server"

	"github.com/replicatord/replicatord/internal/server"
)

// login answers the library's questions during one login. The password never crosses the network, not even inside TLS: the
// relay knows it, and so can check the client's proof at once, where a server would have to ask for the password itself.
type login struct {
	library.EmptyHandler
	server   *Server
	guard    guard
	database string
	// counted is set once the connection counts among the server's sessions.
	counted bool
	session *session
}

func (l *login) run() (_ *session, err error) {
	defer func() {
		if cause := recover(); cause != nil { // The library indexes past the end of some malformed packets.
			err = fmt.Errorf("%w: %v", errLoginPacket, cause)
		}
	}()
	if err := l.guard.SetDeadline(time.Now().Add(loginTimeout)); err != nil {
		return nil, err
	}
	g := l.server.Store.View().Current()
	if g == nil {
		refusal := errInterrupted("it has yet to reach its source")
		return nil, fmt.Errorf("%w: %w", refusal, l.guard.send(errorPayload(refusal)))
	}
	version := g.Facts.Variables["version"]
	l.guard.tls = l.server.TLS(version)
	greeter := library.NewServerWithAuth(version, server.UTF8MB4GeneralCI, gomysql.AUTH_NATIVE_PASSWORD, nil, l.guard.tls, l)
	if _, err := greeter.NewCustomizedConn(&l.guard, l, l); err != nil {
		return nil, err
	}
	return l.session, nil
}

// UseDB comes before the password is checked, and so tells the client nothing.
func (l *login) UseDB(name string) error {
	l.database = name
	return nil
}

// GetCredential finds every account, so that no error tells the names apart. No client begins with the method that it names,
// and so the library always asks for another, which the guard replaces with its challenge.
func (*login) GetCredential(string) (library.Credential, bool, error) {
	return library.Credential{Passwords: []string{""}, AuthPluginName: "\x00"}, true, nil
}

func (*login) Validate(string) bool { return true }

func (l *login) Authenticate(c *library.Conn, _ string, proof []byte) error {
	g := &l.guard
	if l.server.RequiresTLS && !g.secure {
		const secureTransportRequired = 3159
		return gomysql.NewError(secureTransportRequired, "This relay takes only connections that use TLS")
	}
	password, known := l.server.Password(c.GetUser())
	expected := gomysql.CalcNativePassword(g.salt, []byte(password))
	if g.method == gomysql.AUTH_CACHING_SHA2_PASSWORD {
		expected = gomysql.CalcCachingSha2Password(g.salt, []byte(password))
	}
	if bytes.Equal(proof, []byte{0}) { // This stands for an empty password too.
		proof = nil
	}
	switch matches := subtle.ConstantTimeCompare(proof, expected) == 1 && known && g.salt != nil; {
	case !matches && len(proof) == 0:
		return library.ErrAccessDeniedNoPassword
	case !matches:
		return library.ErrAccessDenied
	case g.method == gomysql.AUTH_CACHING_SHA2_PASSWORD && password != "":
		return c.WritePacket(append(make([]byte, server.PacketHeaderSize), gomysql.MORE_DATE_HEADER, gomysql.CACHE_SHA2_FAST_AUTH))
	}
	return nil
}

func (l *login) OnAuthSuccess(c *library.Conn) error {
	l.counted = true
	if l.server.Sessions.Add(1) > MaxSessions {
		return gomysql.NewDefaultError(gomysql.ER_CON_COUNT_ERROR)
	}
	l.session = newSession(l.server, l.guard.Conn, c.ConnectionID(), c.GetUser())
	return l.session.use(l.database)
}

func (*login) OnAuthFailure(*library.Conn, error) {}

// errInterrupted is for what passes. A native replica connects again after it, as it does not after error 1236.
func errInterrupted(why string) *gomysql.MyError {
	return gomysql.NewError(gomysql.ER_UNKNOWN_ERROR, server.RelayInterrupts+": "+why)
}
