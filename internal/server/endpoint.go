// Package server connects to MySQL and MariaDB, quotes for them, and knows how
// their versions differ.
//
// Every connection speaks utf8mb4 in UTC with backslash escapes on, whatever
// the server's defaults; the quoting functions rely on that.
package server

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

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
}

// DefaultPatience is the Patience of an Endpoint without a Timeout.
const DefaultPatience = 10 * time.Second

// Patience is how long a server may take to answer a login. It does not limit a
// statement that the server is at work on.
func (e Endpoint) Patience() time.Duration {
	d, _ := time.ParseDuration(e.Timeout)
	return cmp.Or(d, DefaultPatience)
}

var hostList = regexp.MustCompile(`^([^@]*@)([^/?@]*,[^/?@]*)([/?].*)?$`)

// ParseURLs reads a URL that may have several hosts, separated by commas.
func ParseURLs(raw string) (endpoints []Endpoint, err error) {
	urls := []string{raw}
	if parts := hostList.FindStringSubmatch(strings.TrimSpace(raw)); parts != nil {
		urls = nil
		for host := range strings.SplitSeq(parts[2], ",") {
			urls = append(urls, parts[1]+strings.TrimSpace(host)+parts[3])
		}
	}
	for _, u := range urls {
		e, err := ParseURL(u)
		if err != nil {
			return nil, err
		}
		endpoints = append(endpoints, e)
	}
	return endpoints, nil
}

const urlForm = "write it as mysql://user[:password]@host[:port][/database], " +
	"and percent-encode @ : / ? # % in the user, password and database"

// ParseURL reads a mysql:// URL. Its errors never quote the URL, because in a
// malformed one any part may be the password.
func ParseURL(raw string) (Endpoint, error) {
	bad := func(what string) (Endpoint, error) {
		return Endpoint{}, fault.New(fault.ConfigInvalid, "the URL "+what, urlForm)
	}
	raw = strings.TrimSpace(raw)
	u, err := url.Parse(raw)
	switch {
	case err != nil || strings.Contains(raw, "#") || strings.Contains(u.EscapedPath()+u.RawQuery, "@"):
		return bad("is malformed")
	case u.Scheme != "mysql":
		return bad("does not start with mysql://")
	case u.User.Username() == "":
		return bad("names no user")
	case strings.Count(u.EscapedPath(), "/") > 1:
		return bad("has more than a database in its path")
	}
	e := Endpoint{
		User:     u.User.Username(),
		Host:     u.Hostname(),
		Port:     cmp.Or(u.Port(), "3306"),
		Database: strings.TrimPrefix(u.Path, "/"),
	}
	e.Password, _ = u.User.Password()
	if n, err := strconv.ParseUint(e.Port, 10, 16); err != nil || n == 0 {
		return bad("has a port outside 1 to 65535")
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return bad("has malformed parameters")
	}
	if err := e.setParameters(query); err != nil {
		return Endpoint{}, err
	}
	if e.Host == "" && e.Socket == "" {
		return bad("names no host")
	}
	return e, e.settleTLS()
}

func (e *Endpoint) parameters() map[string]*string {
	return map[string]*string{
		"socket": &e.Socket, "password-file": &e.PasswordFile, "ssl-mode": (*string)(&e.SSLMode),
		"ssl-ca": &e.SSLCA, "ssl-cert": &e.SSLCert, "ssl-key": &e.SSLKey, "timeout": &e.Timeout,
	}
}

func (e *Endpoint) setParameters(query url.Values) error {
	fields := e.parameters()
	for key, values := range query {
		field, ok := fields[key]
		if !ok || len(values) > 1 {
			return fault.New(fault.ConfigInvalid, fmt.Sprintf("the URL parameter %q is unknown or repeated", key),
				"use ssl-mode, ssl-ca, ssl-cert, ssl-key, socket, password-file or timeout, once each")
		}
		*field = values[0]
	}
	if d, _ := time.ParseDuration(e.Timeout); e.Timeout != "" && (d < time.Second || d > time.Hour) {
		return fault.New(fault.ConfigInvalid, "the URL parameter timeout is not a duration from 1s to 1h", "write it as timeout=5s")
	}
	return nil
}

// SecretURL is the inverse of ParseURL. It holds the password.
func (e Endpoint) SecretURL() string { return e.url(url.UserPassword(e.User, e.Password)).String() }

// PublicURL is the inverse of ParseURLs, but for the password.
func PublicURL(hosts ...Endpoint) string {
	first := hosts[0]
	u := first.url(url.User(first.User))
	for _, e := range hosts[1:] {
		u.Host += "," + net.JoinHostPort(e.Host, e.Port)
	}
	return u.String()
}

func (e Endpoint) url(user *url.Userinfo) *url.URL {
	query := url.Values{}
	for key, field := range e.parameters() {
		if *field != "" {
			query.Set(key, *field)
		}
	}
	return &url.URL{
		Scheme: "mysql", User: user, Host: net.JoinHostPort(e.Host, e.Port), RawQuery: query.Encode(),
		Path: "/" + e.Database, RawPath: "/" + strings.ReplaceAll(url.QueryEscape(e.Database), "+", "%20"),
	}
}

func (e Endpoint) String() string {
	_, address := e.address()
	return e.User + "@" + address
}

func (e Endpoint) address() (network, address string) {
	if e.Socket != "" {
		return "unix", e.Socket
	}
	return "tcp", net.JoinHostPort(e.Host, e.Port)
}

func (e Endpoint) local() bool {
	ip, err := netip.ParseAddr(e.Host)
	return e.Socket != "" || strings.EqualFold(e.Host, "localhost") || err == nil && ip.IsLoopback()
}

// password rereads the file, so that a rotated secret needs no restart.
func (e Endpoint) password() (string, error) {
	if e.PasswordFile == "" {
		return e.Password, nil
	}
	text, err := os.ReadFile(e.PasswordFile)
	if err != nil {
		return "", fault.New(fault.ConfigInvalid, "cannot read the password file: "+err.Error(),
			"correct password_file, or the file's permissions")
	}
	return strings.TrimRight(strings.TrimPrefix(string(text), "\ufeff"), "\r\n"), nil
}

// CheckFiles reads every file that connecting will need.
func (e Endpoint) CheckFiles() error {
	if _, err := e.password(); err != nil {
		return err
	}
	_, err := e.tlsConfig()
	return err
}
