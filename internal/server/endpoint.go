// Package server connects to MySQL and MariaDB, quotes for them, and knows how
// their versions differ.
//
// Callers can rely on this:
//   - Every session speaks utf8mb4 in UTC with backslash escapes on, whatever
//     the server's defaults. The quoting functions rely on that.
//   - A session never reconnects, so its locks and variables last until it fails.
//   - A silent server fails a connection within twice the Patience; a slow statement or a slow link never does.
//   - No error holds a password, and none that has passed ExplainData a row's value.
package server

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/replicatord/replicatord/internal/fault"
)

// Endpoint says how to reach one server. Printing it shows no password.
type Endpoint struct {
	User         string
	Password     string
	PasswordFile string
	Host         string
	Port         string
	Socket       string
	Database     string
	SSLMode      SSLMode
	SSLCA        string
	SSLCert      string
	SSLKey       string
	// Timeout is a duration, or "" for the default. See Patience.
	Timeout string
	// Generation, unless it is 0, has a relay answer as the server whose binlog it keeps under that number. No URL sets it.
	Generation int
}

// GenerationPrefix and a number make the database by which a login asks a relay for a generation.
const GenerationPrefix = "generation_"

// DefaultPatience is the Patience of an Endpoint without a Timeout.
const DefaultPatience = 10 * time.Second

// Patience is how long a server may take to answer a login. It does not limit a
// statement that the server is at work on.
func (e Endpoint) Patience() time.Duration {
	d, _ := time.ParseDuration(e.Timeout)
	return cmp.Or(d, DefaultPatience)
}

func (e Endpoint) String() string { return e.User + "@" + e.Address() }

// Address is host:port, or the path of a socket.
func (e Endpoint) Address() string {
	_, address := e.address()
	return address
}

func (e Endpoint) address() (network, address string) {
	if e.Socket != "" {
		return "unix", e.Socket
	}
	return "tcp", net.JoinHostPort(e.Host, e.Port)
}

func (e Endpoint) local() bool { return e.Socket != "" || IsLoopback(e.Host) }

// IsLoopback reports whether a host is sure to be this machine.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

const maxPasswordBytes = 4 << 10

// CurrentPassword rereads the file, so that a rotated secret needs no restart. Its errors
// leave out the file's name, which may be a password in the wrong setting.
func (e Endpoint) CurrentPassword() (string, error) {
	if e.PasswordFile == "" {
		return e.Password, nil
	}
	return ReadSecret(e.PasswordFile, "password", "password_file")
}

// ReadSecret returns the one line of a file that a setting names. Its errors call that line by a noun, and never show it.
func ReadSecret(path, noun, setting string) (string, error) {
	form := fmt.Sprintf("give %s a file that holds the %s alone, in UTF-8", setting, noun)
	// A pipe would be empty when it is read again.
	if file, err := os.Stat(path); err == nil && (!file.Mode().IsRegular() || file.Size() > maxPasswordBytes) {
		return "", fault.New(fault.ConfigInvalid, "the "+noun+" file is not a regular file of at most 4 KiB", form)
	}
	text, err := os.ReadFile(path) //nolint:gosec // the user names the file
	if err != nil {
		return "", fault.New(fault.ConfigInvalid, "cannot read the "+noun+" file: "+errors.Unwrap(err).Error(), "correct "+setting+", or the file's permissions")
	}
	text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text) // it replaces what it cannot decode
	secret := TrimPassword(string(text))
	if strings.ContainsAny(secret, "\r\n\x00") {
		return "", fault.New(fault.ConfigInvalid, "the "+noun+" file holds more than one line of text", form)
	}
	return secret, nil
}

// TrimPassword drops the line break that editors and `echo` put at the end.
func TrimPassword(text string) string { return strings.TrimRight(text, "\r\n") }

// CheckFiles reads every file that connecting will need.
func (e Endpoint) CheckFiles() error {
	if _, err := e.CurrentPassword(); err != nil {
		return err
	}
	_, err := e.tlsConfig()
	return err
}
