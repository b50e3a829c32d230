// Package lineage lets pipelines find out that they form a loop. It does no I/O.
//
// Each transaction that a pipeline commits carries a marker: the tables that it writes, and every table on any
// server that those changes have been in. A pipeline that reads the marker in the binlog passes the latter on in
// its own. If the table that it would write is among them, the change is coming back.
//
// The marker is the name of a savepoint. That needs no privilege, changes no data, and passes
// through binlog filters and native replicas.
package lineage

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/pkg/schema"
)

// Token stands for a table. It is a hash, which keeps markers short and upstream names private.
type Token string

const tokenLength = 12

// Table is the token for a table of the server whose binlog holds the marker.
func Table(name schema.Name) Token { return Place("", name) }

// Place is the token for a table on one server. Letter case is ignored, as some servers do.
func Place(server string, name schema.Name) Token {
	sum := sha256.Sum256([]byte(server + "\x00" + strings.ToLower(name.SQL())))
	return Token(hex.EncodeToString(sum[:tokenLength/2]))
}

// Writer is the token for a pipeline, among those that write to the server whose binlog holds the marker.
func Writer(stateDatabase, pipeline string) Token {
	return Place("pipeline", schema.Name{Database: stateDatabase, Table: pipeline})
}

// Set is a set of tokens.
type Set map[Token]bool

// Marker describes one transaction.
type Marker struct {
	// Written holds Table tokens and the Writer's, and Visited holds Place tokens.
	Written, Visited Set
}

const prefix = "replicatord_lineage_"

// Tag begins the DDL that replicatord runs on a server which a cutover has fenced. DDL commits by itself, and so can hold no marker.
const Tag = "/* replicatord */ "

// IsTagged reports whether a logged statement has the Tag.
func IsTagged(statement string) bool { return strings.HasPrefix(statement, Tag) }

// IsMarker reports whether a savepoint's name is a marker.
func IsMarker(savepoint string) bool { return strings.HasPrefix(savepoint, prefix) }

// String is the savepoint's name, or "" for a transaction that writes no table.
func (m Marker) String() string {
	if len(m.Written) == 0 {
		return ""
	}
	return prefix + m.Written.text() + "_" + m.Visited.text()
}

func (s Set) text() string {
	var text strings.Builder
	for _, token := range slices.Sorted(maps.Keys(s)) {
		text.WriteString(string(token))
	}
	return text.String()
}

// Parse reads a savepoint's name for which IsMarker holds.
func Parse(savepoint string) Marker {
	written, visited, _ := strings.Cut(strings.TrimPrefix(savepoint, prefix), "_")
	return Marker{Written: parseSet(written), Visited: parseSet(visited)}
}

func parseSet(text string) Set {
	set := Set{}
	for ; len(text) >= tokenLength; text = text[tokenLength:] {
		set[Token(text[:tokenLength])] = true
	}
	return set
}
