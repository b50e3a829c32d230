package connections

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/proxy"
	"github.com/replicatord/replicatord/integration/servers"
)

// bothWays makes a fixture whose one server is source and target, so that a
// URL is tried on the control, snapshot, binlog and writing connections.
func bothWays(t *testing.T, s *servers.Server, account, address, parameters string) *harness.Fixture {
	t.Helper()
	f := harness.NewFixture(t, s, s)
	parameters = strings.ReplaceAll(parameters, "{dir}", url.QueryEscape(s.Dir))
	f.SourceURL = fmt.Sprintf("mysql://%s@%s/%s?%s", account, address, f.Database, parameters)
	f.TargetURL = fmt.Sprintf("mysql://%s@%s/%s_copy?%s", account, address, f.Database, parameters)
	f.Write("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	return f
}

func connects(f *harness.Fixture) {
	f.Helper()
	f.CatchUp()
	f.Write("INSERT INTO t VALUES (2)")
	f.Exec(f.Source, "FLUSH PRIVILEGES") // empties the cache of caching_sha2_password
	f.CatchUp()
	f.Expect(f.Target, "SELECT SUM(id) FROM {db}_copy.t", "3")
}

func TestConnections(t *testing.T) {
	t.Parallel()
	files := map[string][]byte{}
	ca, stranger := harness.Authority{}.Issue(t, files, "ca"), harness.Authority{}.Issue(t, files, "other-ca")
	ca.Issue(t, files, "server", "localhost")
	ca.Issue(t, files, "client")
	stranger.Issue(t, files, "other-client")
	s := harness.Private(t, servers.Spec{Version: servers.MySQL84, Files: files, Flags: append(servers.GTIDFlags(),
		"--ssl-ca={dir}/ca.pem", "--ssl-cert={dir}/server.pem", "--ssl-key={dir}/server-key.pem", "--mysql-native-password=ON")})
	harness.Must(t, s.Script(t.Context(), "", "CREATE USER plain IDENTIFIED BY 'pw'; CREATE USER secure IDENTIFIED BY 'pw' REQUIRE SSL;"+
		"CREATE USER certified IDENTIFIED BY 'pw' REQUIRE X509; CREATE USER open;"+harness.BothGrants+"plain, secure, certified, open"))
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
		{"IPv6", "plain:pw", harness.NewProxy(t, "[::1]:0", s.Address()).Address, "", "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := bothWays(t, s, c.account, c.address, c.parameters)
			if c.code == "" {
				connects(f)
				return
			}
			// Each side must refuse by itself, with the other one sound.
			target := f.TargetURL
			f.TargetURL = s.URL("apply", f.Database+"_copy")
			f.Refused(c.code, "source: ", c.text)
			f.SourceURL, f.TargetURL = s.URL("repl", f.Database), target
			f.Refused(c.code, "target: ", c.text)
		})
	}

	const password = `p@/:#?%$ '&ü`
	for i, plugin := range []string{"caching_sha2_password", "sha256_password", "mysql_native_password"} {
		user := fmt.Sprint("user", i)
		_, err := s.Root.ExecContext(t.Context(), "CREATE USER "+user+" IDENTIFIED WITH "+plugin+" BY ?; "+harness.BothGrants+user, password)
		harness.Must(t, err)
		for _, parameters := range []string{"ssl-mode=disabled", "ssl-mode=required", "socket={dir}/mysql.sock&ssl-mode=disabled", "socket={dir}/mysql.sock"} {
			t.Run(plugin+"/"+strings.ReplaceAll(parameters, "/", ""), func(t *testing.T) {
				address := numeric
				if strings.HasPrefix(parameters, "socket") {
					address = "localhost:1"
				}
				connects(bothWays(t, s, url.UserPassword(user, password).String(), address, parameters))
			})
		}
	}
}

func TestServerWithoutTLS(t *testing.T) {
	t.Parallel()
	s := harness.Private(t, servers.Spec{Version: servers.MySQL84, Flags: []string{"--tls-version="}})
	harness.Must(t, s.Script(t.Context(), "", "CREATE USER plain IDENTIFIED BY 'pw';"+harness.BothGrants+"plain"))
	connects(bothWays(t, s, "plain:pw", s.Address(), "ssl-mode=preferred"))
	bothWays(t, s, "plain:pw", s.Address(), "ssl-mode=required").Refused("tls_failed")
}

func TestPasswordFileIsReread(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	user, file := f.Database+"_user", filepath.Join(t.TempDir(), "password")
	f.Write("CREATE TABLE t (id INT PRIMARY KEY); CREATE USER " + user + " IDENTIFIED BY 'first'; GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO " + user)
	harness.Must(t, os.WriteFile(file, []byte("first\r\n"), 0o600))
	link := harness.NewProxy(t, net.JoinHostPort("127.0.0.1", "0"), f.Source.Address())
	f.SourceURL, f.Env = "mysql://"+user+"@"+link.Address+"/"+f.Database, []string{"REPLICATORD_SOURCE_PASSWORD_FILE=" + file}
	p := f.Start()
	f.Wait()
	f.Write("ALTER USER " + user + " IDENTIFIED BY 'second'")
	harness.Must(t, os.WriteFile(file, []byte("second\n"), 0o600))
	link.CutAfter(proxy.ToClient, 1)
	f.Await(p, "connection_failed")
	f.Write("INSERT INTO t VALUES (1)")
	f.Wait()
	f.Equal()
}

func TestUserBeyondASCII(t *testing.T) {
	t.Parallel()
	s := harness.Private(t, servers.Spec{Version: servers.MariaDB, Flags: []string{"--character-set-server=latin1"}})
	harness.Must(t, s.Script(t.Context(), "", "CREATE USER zoë IDENTIFIED BY 'pw';"+harness.BothGrants+"zoë"))
	connects(bothWays(t, s, "zoë:pw", s.Address(), ""))
}
