package ddl

import "strings"

// ConcernsObject reports whether the statement is about a view, a routine, a trigger, an event, an account, a role or a grant.
// Its text may then hold a password's hash.
func (s *Statement) ConcernsObject() bool {
	return s.ConcernsAccount() || s.Kind == Passive && s.definedObject() != ""
}

// ConcernsAccount reports whether the statement is about an account, a role or a grant.
func (s *Statement) ConcernsAccount() bool {
	switch {
	case s.Kind != Passive:
		return false
	case s.Verb == "GRANT", s.Verb == "REVOKE", s.Verb == "SET", s.Verb == "RENAME":
		return true
	case s.Verb == "FLUSH": // It puts in force what was written to the grant tables.
		return s.Has("PRIVILEGES")
	}
	object := s.definedObject()
	return object == "USER" || object == "ROLE"
}

// DefinesViewOrTrigger returns "VIEW" or "TRIGGER" for a statement that creates, alters or drops such an object, and otherwise "".
func (s *Statement) DefinesViewOrTrigger() string {
	if object := s.definedObject(); object == "VIEW" || object == "TRIGGER" {
		return object
	}
	return ""
}

// definedObject returns the keyword of the kind of object that a statement creates, alters or drops, or "" if it is about something else.
func (s *Statement) definedObject() string {
	if s.Verb != "CREATE" && s.Verb != "ALTER" && s.Verb != "DROP" {
		return ""
	}
	for i, t := range s.Tokens {
		switch {
		case i > 0 && s.Tokens[i-1].Is("=", "@"): // a definer's name
		case t.Is("VIEW", "TRIGGER", "PROCEDURE", "FUNCTION", "PACKAGE", "LIBRARY", "EVENT", "USER", "ROLE"):
			return strings.ToUpper(t.Text)
		case t.Is("TABLE", "INDEX", "DATABASE", "SCHEMA", "SEQUENCE", "SERVER", "TABLESPACE", "GROUP", "INSTANCE", "SPATIAL"):
			return ""
		}
	}
	return ""
}
