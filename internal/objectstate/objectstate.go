// Package objectstate holds what is configured and stored about a database's objects other than tables: which kinds are chosen,
// and a ledger of how each stands on the target. Package objects does the work. This one does no I/O.
package objectstate

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// Kind is a value of the setting `objects`.
type Kind string

// The kinds.
const (
	Views    Kind = "views"
	Routines Kind = "routines"
	Triggers Kind = "triggers"
	Events   Kind = "events"
	Accounts Kind = "accounts"
)

// Kinds lists them all.
func Kinds() []Kind { return []Kind{Views, Routines, Triggers, Events, Accounts} }

// Type is what an object is, in the server's word for it.
type Type string

// The types. MariaDB has the routines "package" and "package body" too. A role is an Account.
const (
	View      Type = "view"
	Function  Type = "function"
	Procedure Type = "procedure"
	Trigger   Type = "trigger"
	Event     Type = "event"
	Account   Type = "account"
)

// Kind returns the kind that chooses objects of this type.
func (t Type) Kind() Kind {
	return cmp.Or(map[Type]Kind{View: Views, Trigger: Triggers, Event: Events, Account: Accounts}[t], Routines)
}

// ID names an object on one server. An account has a Host, and all else a Database.
type ID struct {
	Type     Type   `json:"type"`
	Database string `json:"database,omitempty"`
	Name     string `json:"name"`
	Host     string `json:"host,omitempty"`
}

// FullName is the name that exclude or exclude_accounts takes.
func (id ID) FullName() string {
	if id.Type == Account {
		return id.Name + "@" + id.Host
	}
	return id.Database + "." + id.Name
}

func (id ID) String() string { return string(id.Type) + " " + id.FullName() }

// Compare orders by type, and then by name.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Type, other.Type), cmp.Compare(id.Database, other.Database), cmp.Compare(id.Name, other.Name), cmp.Compare(id.Host, other.Host))
}

// Choice is what the configuration asks for.
type Choice struct {
	// Kinds is in the order of Kinds(), without repeats.
	Kinds []Kind
	// ExcludedAccounts holds patterns of the form user or user@host, in which a star stands for any text.
	ExcludedAccounts []string
	// Unpaired is set for the way back of a cutover. It lists what the new primary had of its own before the switch.
	Unpaired []ID
}

// Has reports whether a kind is chosen.
func (c Choice) Has(k Kind) bool { return slices.Contains(c.Kinds, k) }

// The keys of a Choice in the fingerprint of the settings.
const (
	KindsKey            = "objects"
	ExcludedAccountsKey = "exclude_accounts"
)

// AddTo puts the choice into the fingerprint of the settings. An empty one adds nothing, so that earlier fingerprints stay valid.
func (c Choice) AddTo(settings map[string]string) {
	if len(c.Kinds) == 0 {
		return
	}
	words := make([]string, len(c.Kinds))
	for i, k := range c.Kinds {
		words[i] = string(k)
	}
	settings[KindsKey], settings[ExcludedAccountsKey] = strings.Join(words, ","), strings.Join(slices.Sorted(slices.Values(c.ExcludedAccounts)), ",")
}

// Selection returns a digest of those settings in a fingerprint that choose objects, or "" if none are chosen.
func Selection(settings map[string]string) string {
	if settings[KindsKey] == "" {
		return ""
	}
	parts := []string{settings[KindsKey], settings[ExcludedAccountsKey], settings["tables"], settings["exclude"], settings["databases"]}
	return fmt.Sprintf("%.12x", sha256.Sum256([]byte(strings.Join(parts, "\n"))))
}
