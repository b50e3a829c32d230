package ddl

// CreatedSequence returns the name in MariaDB's CREATE SEQUENCE. It is false for any other statement.
func (s *Statement) CreatedSequence() (Ref, bool) {
	c := &cursor{tokens: s.Tokens}
	if !c.accept("CREATE", "SEQUENCE") && !c.accept("CREATE", "OR", "REPLACE", "SEQUENCE") {
		return Ref{}, false
	}
	c.accept("IF", "NOT", "EXISTS")
	return c.ref()
}
