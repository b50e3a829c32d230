package relay

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"go.uber.org/zap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/support/logfield"
)

// accounts knows who may log in. It reads its files for each login, so that a changed password counts at once.
type accounts struct {
	config config.Relay
	log    *zap.Logger
}

// password prefers the file's, so that the source's account can have another password here.
func (a *accounts) password(user string) (string, bool) {
	listed, err := a.listed()
	if err != nil {
		a.log.Error("refusing logins", logfield.Fault(fault.From(err))...)
		return "", false
	}
	if password, found := listed[user]; found {
		return password, true
	}
	own := a.config.Sources[0]
	password, err := own.CurrentPassword()
	emptied := password == "" && own.PasswordFile != "" // as it may be while someone writes it
	return password, a.config.AdmitsSourceAccount && user == own.User && err == nil && !emptied
}

const (
	maxAccountsBytes = 64 << 10
	accountsForm     = "give --accounts a file with user:password on each line; a line that begins with # is a comment"
)

// listed reads the file of accounts. Its errors quote no line, since any may hold a password.
func (a *accounts) listed() (map[string]string, error) {
	path := a.config.AccountsFile
	if path == "" {
		return nil, nil
	}
	if file, err := os.Stat(path); err == nil && (!file.Mode().IsRegular() || file.Size() > maxAccountsBytes) {
		return nil, fault.New(fault.ConfigInvalid, "the file of accounts is not a regular file of at most 64 KiB", accountsForm)
	}
	text, err := os.ReadFile(path) //nolint:gosec // the operator names it
	if err != nil {
		return nil, fault.New(fault.ConfigInvalid, "cannot read the file of accounts: "+errors.Unwrap(err).Error(), "correct --accounts, or the file's permissions")
	}
	text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text) // it replaces what it cannot decode
	return parseAccounts(string(text))
}

func parseAccounts(text string) (map[string]string, error) {
	listed, number := map[string]string{}, 0
	for line := range strings.Lines(text) {
		number++
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		user, password, _ := strings.Cut(line, ":")
		user, password = strings.TrimSpace(user), strings.TrimSpace(password)
		if _, repeated := listed[user]; repeated || user == "" || password == "" {
			return nil, fault.New(fault.ConfigInvalid, fmt.Sprintf("line %d of the file of accounts lacks a user or a password, or repeats a user", number), accountsForm)
		}
		listed[user] = password
	}
	return listed, nil
}
