package source

import (
	"testing"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

func TestFactsDoNotGuess(t *testing.T) {
	f := Facts{Collations: map[uint16]Collation{28: {Name: "gbk_chinese_ci", Charset: "gbk"}}}
	_, unknownNumber := f.Collation(8)
	_, unknownName := f.Spelled("", "latin1_bin")
	_, unknownCharset := f.Spelled("latin1", "")
	_, multiByte := f.UTF8("\xb0\x5c", 28)
	for i, err := range []error{unknownNumber, unknownName, unknownCharset, multiByte} {
		if !fault.Is(err, fault.SourceNeeded) {
			t.Errorf("question %d gives %v", i, err)
		}
	}
}

func TestRememberedEncryption(t *testing.T) {
	some := map[string]bool{"plain": false, "vault": true}
	for i, c := range []struct {
		facts            Facts
		database, engine string
		want             bool
	}{
		{Facts{EncryptedDatabases: some}, "plain", "InnoDB", false},
		{Facts{EncryptedDatabases: some}, "vault", "InnoDB", true},
		{Facts{EncryptedDatabases: some}, "vault", "MyISAM", false},
		{Facts{EncryptedDatabases: some}, "unseen", "InnoDB", true},
		{Facts{Variables: server.Record{"default_table_encryption": "OFF"}}, "unseen", "InnoDB", false},
		{Facts{Variables: server.Record{"default_table_encryption": "ON"}}, "unseen", "InnoDB", true},
		{Facts{Variables: server.Record{"innodb_encrypt_tables": "FORCE"}}, "any", "InnoDB", true},
		{Facts{Variables: server.Record{"innodb_encrypt_tables": "ON"}}, "any", "Aria", false},
		{Facts{Variables: server.Record{"aria_encrypt_tables": "ON"}}, "any", "Aria", true},
	} {
		if got := c.facts.EncryptsByDefault(schema.Name{Database: c.database}, c.engine); got != c.want {
			t.Errorf("case %d gives %t", i, got)
		}
	}
}
