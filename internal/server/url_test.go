package server

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/replicatord/replicatord/internal/fault"
)

func TestOnlyDelimitersNeedEncoding(t *testing.T) {
	for written, want := range map[string]string{
		`a b"c'd`: `a b"c'd`, "pä𝄞": "pä𝄞", "${x}[y]^|\\<>`": "${x}[y]^|\\<>`", "a+b": "a+b", "007": "007",
		"p@s,s:w@": "p@s,s:w@", "%40%2F%23%3f%25%3A": "@/#?%:", "%2541": "%41", "": "",
	} {
		hosts, err := ParseURLs("mysql://u:" + written + "@one,two:7/d")
		if err != nil || len(hosts) != 2 || hosts[0].Password != want || hosts[1].Password != want || hosts[1].String() != "u@two:7" {
			t.Errorf("%s: got %#v, %v", written, hosts, err)
		}
	}
}

func TestURLRefusals(t *testing.T) {
	for url, want := range map[string]string{
		"mysql://u:100%hunter2@h":              "%25",
		"mysql://u:a@b,c/hunter2@h":            "is malformed",
		"mysql://u:hunter2":                    "names no user",
		"u:hunter2@tcp(h)/d":                   "does not start with mysql://",
		"mysql://u@h?password=hunter2":         `"password" is unknown`,
		"mysql://u:hunter2@h?password-file=/p": "both a password and password-file",
		"mysql://u:hunter2@a,b":                "several hosts",
	} {
		if _, err := ParseURL(url); !fault.Is(err, fault.ConfigInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", url, err, want)
		}
	}
}

func TestPasswordFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hunter2")
	read := func(content string) (string, error) {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return Endpoint{PasswordFile: path}.CurrentPassword()
	}
	for content, want := range map[string]string{
		"pä": "pä", "pä\n": "pä", "pä\r\n": "pä", "pä\n\n": "pä", "\ufeffpä\r\n": "pä", " p \n": " p ", //nolint:gocritic // the spaces are meant
		"p\xe4": "p\xe4", "\n": "", "7": "7",
		"\xff\xfep\x00\xe4\x00\r\x00\n\x00": "pä", "\xfe\xff\x00p\x00\xe4": "pä",
	} {
		if got, err := read(content); got != want || err != nil {
			t.Errorf("%q: got %q, %v", content, got, err)
		}
	}

	refused := func(err error, want string) {
		t.Helper()
		if !fault.Is(err, fault.ConfigInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for content, want := range map[string]string{
		"[client]\npassword=hunter2\n": "more than one line", "p\x00w\x00": "in UTF-8", strings.Repeat("x", maxPasswordBytes+1): "4 KiB",
	} {
		_, err := read(content)
		refused(err, want)
	}
	refused(Endpoint{PasswordFile: path + ".gone"}.CheckFiles(), "no such file")
	if err := syscall.Mkfifo(path+".pipe", 0o600); err != nil {
		t.Fatal(err)
	}
	refused(Endpoint{PasswordFile: path + ".pipe"}.CheckFiles(), "not a regular file")
}
