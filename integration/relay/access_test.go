package relay

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

func TestAccountsAndTLS(t *testing.T) {
	t.Parallel()
	f, dir := harness.Usual(t), t.TempDir()
	pems := map[string][]byte{"accounts": []byte("\ufeff# replicas\r\nreplica: pass:word \r\n")}
	harness.Authority{}.Issue(t, pems, "ca").Issue(t, pems, "relay", "localhost")
	for name, content := range pems {
		harness.Must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	r := harness.NewRelay(f, "--start", "latest", "--accounts", filepath.Join(dir, "accounts"))
	r.Flags = append(r.Flags, "--serve-cert", filepath.Join(dir, "relay.pem"), "--serve-key", filepath.Join(dir, "relay-key.pem"))
	r.Start()
	logIn := func(arguments ...string) string {
		output, _ := tool(f, servers.Client, r, append(arguments, "--execute=SHOW BINARY LOGS")...)
		return output
	}
	harness.Contains(t, logIn("--ssl-mode=VERIFY_CA", "--ssl-ca="+filepath.Join(dir, "ca.pem")), "Log_name")
	harness.Contains(t, logIn("--ssl-mode=DISABLED", "--user=replica", "--password=pass:word"), "Log_name")
	harness.Contains(t, logIn("--password=wrong"), "ERROR 1045")
	harness.Contains(t, logIn("--user=nobody"), "ERROR 1045")
	harness.Must(t, os.WriteFile(filepath.Join(dir, "accounts"), []byte("replica:changed\n"), 0o600))
	harness.Contains(t, logIn("--user=replica", "--password=pass:word"), "ERROR 1045")
	harness.Contains(t, logIn("--user=replica", "--password=changed"), "Log_name")

	harness.Must(t, filepath.Walk(r.Dir, func(path string, file fs.FileInfo, err error) error {
		if err == nil && file.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %s", path, file.Mode())
		}
		return nil // A temporary file may be gone by now.
	}))
}
