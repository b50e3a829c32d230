package connections

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// The mark stands in each part of the password that a parser could cut off, and no quoting changes it.
const (
	passwordMark    = "zq7Xw"
	awkwardPassword = `#zq7Xw@zq7Xw/zq7Xw$zq7Xw%41:zq7Xw?zq7Xw "zq7Xw' ${zq7Xw},zq7Xw\ü𝄞 `
)

// login gives both servers a user with a password, and the fixture a table with a key and one without.
func login(f *harness.Fixture, password string) (user string) {
	f.Helper()
	user = f.Database + "_user"
	for _, s := range []*servers.Server{f.Source, f.Target} {
		_, err := s.Root.ExecContext(f.Context(), "CREATE USER "+user+" IDENTIFIED BY ?; "+harness.BothGrants+user, password)
		harness.Must(f.T, err)
	}
	f.Write("CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a'); CREATE TABLE keyless (n INT); INSERT INTO keyless VALUES (1)")
	return user
}

func TestPasswordsByEveryWayIn(t *testing.T) {
	t.Parallel()
	// A way is for one side. In it, {url} has no password and {full} has it.
	type way struct{ password, file, env, flag string }
	for name, w := range map[string]way{
		"flag":              {password: awkwardPassword, flag: "--{side}={full}"},
		"URL variable":      {password: awkwardPassword, env: "REPLICATORD_{SIDE}={full}"},
		"URL in the file":   {password: awkwardPassword, file: "url: '{full}'"},
		"password":          {password: awkwardPassword, file: "url: '{url}', password: '{quoted}'"},
		"digits":            {password: "00123", file: "url: '{url}', password: 00123"},
		"reference":         {password: awkwardPassword, file: "url: '{url}', password: '${PW}'", env: "PW={password}"},
		"password variable": {password: awkwardPassword, flag: "--{side}={url}", env: "REPLICATORD_{SIDE}_PASSWORD={password}\n"},
		"password_file":     {password: awkwardPassword, file: "url: '{url}', password_file: '{path}'"},
		"file variable":     {password: awkwardPassword, flag: "--{side}={url}", env: "REPLICATORD_{SIDE}_PASSWORD_FILE={path}"},
		"file parameter":    {password: awkwardPassword, flag: "--{side}={url}?password-file={path}"},
	} {
		t.Run(name, func(t *testing.T) {
			f := harness.Usual(t)
			user, path := login(f, w.password), filepath.Join(t.TempDir(), "password")
			harness.Must(t, os.WriteFile(path, []byte(w.password+"\r\n"), 0o600))
			// No copy runs until the throttle has logged in too. It takes the source for a replica without lag.
			file := "name: '{db}'\nthrottle: {threads_running: 1000, replicas: ['mysql://" + user + "@" + f.Source.Address() + "']}\n"
			var env, flags []string
			for side, place := range map[string]string{"source": f.Source.Address() + "/" + f.Database, "target": f.Target.Address()} {
				fill := strings.NewReplacer("{side}", side, "{SIDE}", strings.ToUpper(side), "{path}", path, "{password}", w.password,
					"{quoted}", strings.NewReplacer("'", "''", "${", "$${").Replace(w.password),
					"{url}", "mysql://"+user+"@"+place, "{full}", "mysql://"+url.UserPassword(user, w.password).String()+"@"+place).Replace
				file += side + ": {" + fill(w.file) + "}\n"
				env, flags = append(env, fill(w.env)), append(flags, strings.Fields(fill(w.flag))...)
			}
			flags = append(flags, "--config", f.File(file))

			s := f.Serving(f.Command(env, append([]string{"run", "--listen", "127.0.0.1:0"}, flags...)...))
			f.Await(s.Process, "table is live")
			f.Write("INSERT INTO t VALUES (2, 'b')")
			f.Exits(f.Command(env, append([]string{"wait"}, flags...)...), 0)
			f.Exits(f.Command(env, append([]string{"verify"}, flags...)...), 0)
			f.Equal()
			f.Eventually("the page's own sessions have logged in", func() bool {
				_, status := s.Get("/status.json")
				return strings.Count(status, ", MySQL 8.4") == 2
			})
			if output := s.Stderr.String(); strings.Contains(output, "denied") || strings.Contains(output, passwordMark) {
				t.Error("a login has failed, or the log holds the password")
			}
		})
	}
}

// MariaDB logs CREATE USER with the password as it was typed, and its GROUP_CONCAT takes a megabyte.
func TestNoPasswordShows(t *testing.T) {
	t.Parallel()
	f := harness.On(t, servers.MariaDB)
	user, state := login(f, awkwardPassword), f.Database+"_state"
	f.Write("GRANT SLAVE MONITOR ON *.* TO " + user) // for the throttle
	as := func(password string, s *servers.Server) string {
		return "mysql://" + url.UserPassword(user, password).String() + "@" + s.Address()
	}
	f.SourceURL, f.TargetURL = as(awkwardPassword, f.Source)+"/"+f.Database, as(awkwardPassword, f.Target)
	f.Env = []string{"REPLICATORD_SOURCE=" + f.SourceURL, "REPLICATORD_TARGET_PASSWORD=" + awkwardPassword}
	f.Configure("target: {state_database: '" + state + "'}\nthrottle: {replicas: ['" + f.SourceURL + "']}")
	f.Flags = append(f.Flags, "--verbose")
	seen := map[string]string{}
	look := func(when string, s harness.Site) {
		for _, path := range []string{"/", "/status.json", "/metrics", "/readyz", "/healthz"} {
			code, body := s.Get(path)
			if seen[path+" "+when] = body; code != http.StatusOK && path != "/readyz" {
				t.Errorf("%s gives %d", path, code)
			}
		}
		seen["the state "+when] = f.ValuesIn(state)
		f.Verb(0, "status")
		f.Verb(0, "status", "--json")
	}

	for _, line := range []string{"run --help", "scan", "check", "check --json", "plan", "prepare"} {
		f.Verb(0, strings.Fields(line)[0], strings.Fields(line)[1:]...)
	}
	s := f.Listen()
	f.Wait()
	f.Write("CREATE USER " + user + "2 IDENTIFIED BY '" + passwordMark + "'; ALTER USER " + user + "2 IDENTIFIED BY '" + passwordMark + "2'")
	f.Verb(0, "verify", "--json")
	f.Verb(0, "refresh", "t")
	look("while it follows", s)

	// A refused login is logged, stored and served.
	_, err := f.Source.Root.ExecContext(t.Context(), "ALTER USER "+user+" IDENTIFIED BY 'other'; KILL USER "+user)
	harness.Must(t, err)
	f.Blocked("access_denied")
	s.Reaches(1, "state", `"blocked"`)
	look("while it is blocked", s)
	harness.Contains(t, seen["the state while it is blocked"], "replicatord_tables.definition: {", "access_denied")
	f.Verb(1, "check")
	f.Verb(1, "load", "--name", f.Database+"_load")
	f.Verb(0, "pause")
	f.Stop(s.Process)
	f.Verb(0, "reset", "--yes")

	for _, mistake := range [][]string{
		{"run", "--source", "mysql://" + user + ":" + awkwardPassword + "@localhost"},
		{"run", "--source-password=" + awkwardPassword},
		{"run", "--sorce=" + f.SourceURL},
		{"run", f.SourceURL},
		{"run", "--config", f.SourceURL},
		{"run", "--config", f.File("source:\n  password: " + awkwardPassword)},
		{"run", "--config", f.File("source:\n  password: *" + passwordMark)},
		{"run", "--config", f.File(awkwardPassword[1:])},
		{"run", "--name", f.SourceURL},
		{"run", "--tables", f.SourceURL},
		{"run", "--until", f.SourceURL},
		{"run", "--listen", "127.0.0.1:0", "--config", f.File("web_config_file: " + f.File("basic_auth_users: s:"+passwordMark))},
		{"refresh", f.SourceURL},
	} {
		f.Verb(2, mistake[0], mistake[1:]...)
	}

	for i, p := range f.Started {
		seen[fmt.Sprint("the output of command ", i)] = p.Stdout.String() + p.Stderr.String()
	}
	forms := []string{passwordMark, hex.EncodeToString([]byte(passwordMark)), base64.StdEncoding.EncodeToString([]byte(awkwardPassword[:9]))}
	for where, text := range seen {
		for _, form := range forms {
			if at := strings.Index(strings.ToLower(text), strings.ToLower(form)); at >= 0 {
				t.Errorf("%s holds the password: %.200s", where, text[max(0, at-100):])
			}
		}
	}
}
