package integration

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/replicatord/replicatord/integration/proxy"
	"github.com/replicatord/replicatord/integration/servers"
)

type authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// issue adds name.pem and name-key.pem to files. The zero authority makes a CA.
func (a authority) issue(t *testing.T, files map[string][]byte, name string, hosts ...string) authority {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(int64(len(files) + 1)), Subject: pkix.Name{CommonName: name}, DNSNames: hosts,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: a.key == nil, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature,
	}
	if a.key == nil {
		template.KeyUsage |= x509.KeyUsageCertSign
		a = authority{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, &key.PublicKey, a.key)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	files[name+".pem"] = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	files[name+"-key.pem"] = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	certificate, err := x509.ParseCertificate(der)
	must(t, err)
	return authority{certificate, key}
}

// bothWays makes a fixture whose one server is source and target, so that a
// URL is tried on the control, snapshot, binlog and writing connections.
func bothWays(t *testing.T, s *servers.Server, account, address, parameters string) *fixture {
	t.Helper()
	f := newFixture(t, s, s)
	parameters = strings.ReplaceAll(parameters, "{dir}", url.QueryEscape(s.Dir))
	f.sourceURL = fmt.Sprintf("mysql://%s@%s/%s?%s", account, address, f.database, parameters)
	f.targetURL = fmt.Sprintf("mysql://%s@%s/%s_copy?%s", account, address, f.database, parameters)
	f.write("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	return f
}

func (f *fixture) connects() {
	f.Helper()
	f.catchUp()
	f.write("INSERT INTO t VALUES (2)")
	f.exec(f.source, "FLUSH PRIVILEGES") // empties the cache of caching_sha2_password
	f.catchUp()
	f.expect(f.target, "SELECT SUM(id) FROM {db}_copy.t", "3")
}

const bothGrants = "GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP ON *.* TO "

func TestConnections(t *testing.T) {
	t.Parallel()
	files := map[string][]byte{}
	ca, stranger := authority{}.issue(t, files, "ca"), authority{}.issue(t, files, "other-ca")
	ca.issue(t, files, "server", "localhost")
	ca.issue(t, files, "client")
	stranger.issue(t, files, "other-client")
	s := private(t, servers.Spec{Version: servers.MySQL84, Files: files, Flags: append(servers.GTIDFlags(),
		"--ssl-ca={dir}/ca.pem", "--ssl-cert={dir}/server.pem", "--ssl-key={dir}/server-key.pem", "--mysql-native-password=ON")})
	must(t, s.Script(t.Context(), "", "CREATE USER plain IDENTIFIED BY 'pw'; CREATE USER secure IDENTIFIED BY 'pw' REQUIRE SSL;"+
		"CREATE USER certified IDENTIFIED BY 'pw' REQUIRE X509; CREATE USER open;"+bothGrants+"plain, secure, certified, open"))
	named, numeric := fmt.Sprint("localhost:", s.Port), fmt.Sprint("127.0.0.1:", s.Port)

	const trusted, identity = "&ssl-ca={dir}/ca.pem", "&ssl-cert={dir}/client.pem&ssl-key={dir}/client-key.pem"
	for _, c := range []struct{ name, account, address, parameters, code, text string }{
		{"the default on loopback is TLS", "secure:pw", numeric, "", "", ""},
		{"disabled", "plain:pw", numeric, "ssl-mode=disabled", "", ""},
		{"disabled is plain", "secure:pw", numeric, "ssl-mode=disabled", "access_denied", "secure@"},
		{"required checks no certificate", "secure:pw", numeric, "ssl-mode=REQUIRED", "", ""},
		{"verify_ca checks no name", "secure:pw", numeric, "ssl-mode=verify_ca" + trusted, "", ""},
		{"verify_ca with the wrong CA", "secure:pw", named, "ssl-mode=verify_ca&ssl-ca={dir}/other-ca.pem", "tls_failed", "unknown authority"},
		{"a CA without a mode is used", "secure:pw", named, "ssl-ca={dir}/other-ca.pem", "tls_failed", "unknown authority"},
		{"verify_identity", "secure:pw", named, "ssl-mode=verify_identity" + trusted, "", ""},
		{"verify_identity with the wrong name", "secure:pw", numeric, "ssl-mode=verify_identity" + trusted, "tls_failed", "127.0.0.1"},
		{"verify_identity with the wrong CA", "secure:pw", named, "ssl-mode=verify_identity&ssl-ca={dir}/other-ca.pem", "tls_failed", "unknown authority"},
		{"verify_identity without the CA", "secure:pw", named, "ssl-mode=verify_identity", "tls_failed", "ssl-ca"},
		{"client certificate", "certified:pw", named, "ssl-mode=verify_identity" + trusted + identity, "", ""},
		{"no client certificate", "certified:pw", named, "ssl-mode=verify_identity" + trusted, "access_denied", "TLS"},
		{"a stranger's client certificate", "certified:pw", named, "ssl-mode=required&ssl-cert={dir}/other-client.pem&ssl-key={dir}/other-client-key.pem", "tls_failed", "ssl-cert"},
		{"empty password", "open", numeric, "", "", ""},
		{"IPv6", "plain:pw", newProxy(t, "[::1]:0", s.Address()).Address, "", "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := bothWays(t, s, c.account, c.address, c.parameters)
			if c.code == "" {
				f.connects()
				return
			}
			// Each side must refuse by itself, with the other one sound.
			target := f.targetURL
			f.targetURL = s.URL("apply", f.database+"_copy")
			f.refused(c.code, "source: ", c.text)
			f.sourceURL, f.targetURL = s.URL("repl", f.database), target
			f.refused(c.code, "target: ", c.text)
		})
	}

	const password = `p@/:#?%$ '&ü`
	for i, plugin := range []string{"caching_sha2_password", "sha256_password", "mysql_native_password"} {
		user := fmt.Sprint("user", i)
		_, err := s.Root.ExecContext(t.Context(), "CREATE USER "+user+" IDENTIFIED WITH "+plugin+" BY ?; "+bothGrants+user, password)
		must(t, err)
		for _, parameters := range []string{"ssl-mode=disabled", "ssl-mode=required", "socket={dir}/mysql.sock&ssl-mode=disabled", "socket={dir}/mysql.sock"} {
			t.Run(plugin+"/"+strings.ReplaceAll(parameters, "/", ""), func(t *testing.T) {
				address := numeric
				if strings.HasPrefix(parameters, "socket") {
					address = "localhost:1"
				}
				bothWays(t, s, url.UserPassword(user, password).String(), address, parameters).connects()
			})
		}
	}
}

func TestServerWithoutTLS(t *testing.T) {
	t.Parallel()
	s := private(t, servers.Spec{Version: servers.MySQL84, Flags: []string{"--tls-version="}})
	must(t, s.Script(t.Context(), "", "CREATE USER plain IDENTIFIED BY 'pw';"+bothGrants+"plain"))
	bothWays(t, s, "plain:pw", s.Address(), "ssl-mode=preferred").connects()
	bothWays(t, s, "plain:pw", s.Address(), "ssl-mode=required").refused("tls_failed")
}

func TestPasswordFileIsReread(t *testing.T) {
	t.Parallel()
	f := usual(t)
	user, file := f.database+"_user", filepath.Join(t.TempDir(), "password")
	f.write("CREATE TABLE t (id INT PRIMARY KEY); CREATE USER " + user + " IDENTIFIED BY 'first'; GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO " + user)
	must(t, os.WriteFile(file, []byte("first\r\n"), 0o600))
	link := newProxy(t, net.JoinHostPort("127.0.0.1", "0"), f.source.Address())
	f.sourceURL, f.env = "mysql://"+user+"@"+link.Address+"/"+f.database, []string{"REPLICATORD_SOURCE_PASSWORD_FILE=" + file}
	p := f.start()
	f.wait()
	f.write("ALTER USER " + user + " IDENTIFIED BY 'second'")
	must(t, os.WriteFile(file, []byte("second\n"), 0o600))
	link.CutAfter(proxy.ToClient, 1)
	f.await(p, "connection_failed")
	f.write("INSERT INTO t VALUES (1)")
	f.wait()
	f.equal()
}
