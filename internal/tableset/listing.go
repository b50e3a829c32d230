package tableset

import (
	"slices"

	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Listing keeps a target.Listing up to date, and has the next commit store each change. It never changes a list in place.
type Listing struct {
	target.Listing
	changed bool
}

// Renew notes what the source has just listed under some settings. A database that no longer encrypts by default may still do so
// at the position, so only a statement takes one off that list.
func (l *Listing) Renew(selection string, unadmitted, sequences []schema.Name, encrypting []string) {
	l.Complete = l.Complete && l.Selection == selection
	l.Selection, l.Unadmitted, l.NotTables, l.changed = selection, slices.Clone(unadmitted), slices.Clone(sequences), true
	for _, database := range encrypting {
		l.SetEncrypting(database, true)
	}
}

// NoteAdmitted notes that every chosen table has a record.
func (l *Listing) NoteAdmitted() { l.Complete, l.Unadmitted, l.changed = true, nil, true }

// NoteNotTable notes a chosen name that has turned out to be no table.
func (l *Listing) NoteNotTable(name schema.Name) {
	if !slices.Contains(l.NotTables, name) {
		l.NotTables, l.changed = append(slices.Clip(l.NotTables), name), true
	}
}

// SetEncrypting notes whether a database encrypts its new tables by default.
func (l *Listing) SetEncrypting(database string, encrypts bool) {
	switch at := slices.Index(l.Encrypting, database); {
	case encrypts && at < 0:
		l.Encrypting, l.changed = append(slices.Clip(l.Encrypting), database), true
	case !encrypts && at >= 0:
		l.Encrypting, l.changed = slices.Concat(l.Encrypting[:at], l.Encrypting[at+1:]), true
	}
}

// StampListing puts the listing into an update if that is due. It is stored together with the collations.
func (s *Set) StampListing(u *target.Update) {
	if s.OnRelayAlone() && len(u.Tables)+len(u.Forget) > 0 { // No admission will clear the list, and these tables may be dropped again.
		s.New.Names = slices.DeleteFunc(s.New.Names, s.Recorded)
		s.Listing.changed = s.Listing.changed || len(s.New.Names) != len(s.Listing.Unadmitted)
		s.Listing.Unadmitted = slices.Clone(s.New.Names)
	}
	if s.Listing.changed || u.Collations != nil {
		u.Collations, u.Listing, s.Listing.changed = s.Collations, s.Listing.Listing, false
	}
}

// AllAdmitted reports whether a chosen table can lack a record only if its creation was not logged. A session on a relay alone
// admits no listed table, and relies on the last one that did.
func (s *Set) AllAdmitted() bool { return s.New.Admitted || s.OnRelayAlone() && s.Listing.Complete }
