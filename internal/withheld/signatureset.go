package withheld

import (
	"slices"

	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// signatureSet keeps a ledger's signatures: one for all tables that are alike, and for as long as any of them may need it.
type signatureSet struct {
	list *[]Signature
	// changed is the ledger's own flag, so that no caller can change a signature and forget to have it stored.
	changed *bool
}

func (l *Ledger) signatures() signatureSet {
	return signatureSet{list: &l.Signatures, changed: &l.changed}
}

// note stores the signature of a table, if it withholds anything. An equal one that is stored already stands for this table too.
func (s signatureSet) note(name schema.Name, columns []string, w transform.Withholding, byTarget ByTarget) {
	o, found := signatureOf(name, columns, w, byTarget)
	if !found {
		return
	}
	at := slices.IndexFunc(*s.list, func(other Signature) bool {
		return slices.Equal(other.Columns, o.Columns) && slices.Equal(other.Withheld, o.Withheld) && slices.Equal(other.Partly, o.Partly)
	})
	switch {
	case at < 0:
		s.forget(name)
		*s.list = append(*s.list, o)
		*s.changed = true
	case (*s.list)[at].Name != name && !(*s.list)[at].Shared:
		(*s.list)[at].Shared, *s.changed = true, true
	}
}

// forget drops the signature of a table, unless that has stood for others too.
func (s signatureSet) forget(name schema.Name) {
	s.forgetIf(func(o Signature) bool { return o.Name == name && !o.Shared })
}

func (s signatureSet) forgetIf(outdated func(Signature) bool) {
	before := len(*s.list)
	*s.list = slices.DeleteFunc(*s.list, outdated)
	*s.changed = *s.changed || len(*s.list) < before
}

// columnsOf returns the columns of the signature that is stored under a name, or nil if there is none.
func (s signatureSet) columnsOf(name schema.Name) []string {
	for _, o := range slices.Backward(*s.list) {
		if o.Name == name {
			return o.Columns
		}
	}
	return nil
}

// keepOutdated keeps a table's old signature when its present columns are about to replace those that the ledger knows. The
// source is ahead of the position, so the columns that the table has lost may have moved to another table name with their data.
// If the binlog of that move is purged, only the old signature can reveal it. Marking the signature as shared keeps it.
func (s signatureSet) keepOutdated(name schema.Name, present []string) {
	for i, o := range *s.list {
		if o.Name == name && !o.Shared && o.hasLostWithheld(present) {
			(*s.list)[i].Shared, *s.changed = true, true
		}
	}
}
